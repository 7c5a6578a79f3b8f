//! `certificates.bin`: each sample's findings with their certificates. `docs/certificates.md`
//! specifies it.
//!
//! The points that the run's matrix holds are left out, and are read back from there. So what gets
//! checked is the matrix that users read.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::path::Path;

use prost::Message;
use svmcert_common::{
    Attempt, Counterexample, Findings, Job, PROOF_VERSION, Progress, StoredPoint, Verdict,
};
use svmcert_proto::v1;
use svmcert_store::StoreError;
use svmcert_store::atomic::{Draft, Readers};

use crate::file_names::{self, CERTIFICATES};
use crate::matrix_reader::MatrixReader;
use crate::matrix_values::MatrixValues;
use crate::{Metadata, Question};

const MAGIC: &[u8; 20] = b"svmcert-certificates";
const VERSION: u32 = 1;
const MAX_RECORD_BYTES: usize = 1 << 30;
/// Decoding makes much more than the bytes of an empty attempt, so they are counted first.
const MAX_PARTS: usize = 20_000;

#[derive(Debug)]
pub(crate) struct CertificateFile {
    draft: Draft,
    writer: BufWriter<File>,
    radii: Vec<f64>,
    question: Question,
}

impl CertificateFile {
    pub fn create(folder: &Path, question: Question, job: &Job) -> Result<Self, StoreError> {
        let (draft, file) = Draft::create(folder.join(CERTIFICATES), Readers::Anyone)?;
        let mut writer = BufWriter::with_capacity(1 << 18, file);
        let header = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        writer.write_all(&header).map_err(StoreError::io(&draft.destination))?;
        Ok(Self { draft, writer, radii: job.radii.to_vec(), question })
    }

    pub fn push(&mut self, sample: u32, findings: &Findings) -> Result<(), StoreError> {
        let mut write = || {
            let mut findings = findings.clone();
            let nothing = || Ok(StoredPoint::Dense(Vec::new()));
            replace_points(&mut findings, &self.radii, self.question, nothing)?;
            let mut message = v1::Progress::new(sample, &findings, Vec::new());
            drop_spare_certificates(&mut message, &findings, &self.radii);
            let bytes = message.encode_to_vec();
            if bytes.len() > MAX_RECORD_BYTES {
                return Err(io::Error::other("one sample's certificates take over 1 GiB"));
            }
            let head = [bytes.len() as u32, checksum(&bytes)].map(u32::to_le_bytes);
            self.writer.write_all(head.as_flattened())?;
            self.writer.write_all(&bytes)
        };
        write().map_err(StoreError::io(&self.draft.destination))
    }

    pub fn finish(mut self) -> Result<Draft, StoreError> {
        self.writer.flush().map_err(StoreError::io(&self.draft.destination))?;
        Ok(self.draft)
    }
}

/// A proof at a larger radius makes the others needless.
fn drop_spare_certificates(message: &mut v1::Progress, findings: &Findings, radii: &[f64]) {
    let needed: Vec<f64> = findings.decisive(radii).map(|attempt| attempt.eps).collect();
    let spare = message.attempts.iter_mut().filter(|attempt| !needed.contains(&attempt.eps));
    spare.for_each(|attempt| attempt.certificate = None);
    if let Some((message, findings)) = message.on_target.as_mut().zip(findings.on_target.as_ref()) {
        drop_spare_certificates(message, findings, radii);
    }
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// Calls `next` for each row that the sample has in the run's matrix, and puts in that point.
fn replace_points(
    findings: &mut Findings,
    radii: &[f64],
    question: Question,
    mut next: impl FnMut() -> io::Result<StoredPoint>,
) -> io::Result<()> {
    let mut changed = Vec::new();
    if let Some(attempt @ Attempt { verdict: Verdict::Vulnerable(_), .. }) =
        radii.last().and_then(|&largest| findings.answer(largest))
    {
        let verdict = Verdict::Vulnerable(Counterexample::unchecked(next()?));
        changed.push(Attempt { verdict, ..attempt.clone() });
    }
    for &eps in if question == Question::Bounds { radii } else { &[] } {
        let (points, mut answer) = ([next()?, next()?], findings.answer(eps).cloned());
        if let Some(Attempt { verdict: Verdict::Bounded(range), .. }) = &mut answer {
            for (attained, point) in range.attained.iter_mut().zip(points) {
                if let Some(attained) = attained {
                    attained.point = point;
                }
            }
            changed.extend(answer);
        }
    }
    changed.into_iter().for_each(|attempt| findings.record(attempt));
    Ok(())
}

/// The repeated messages of a `Progress`, which take no memory here.
#[derive(Clone, PartialEq, Message)]
struct Parts {
    #[prost(message, repeated, tag = 6)]
    attempts: Vec<()>,
    #[prost(message, repeated, tag = 7)]
    saved: Vec<()>,
    #[prost(message, optional, boxed, tag = 10)]
    on_target: Option<Box<Parts>>,
}

impl Parts {
    fn count(&self) -> usize {
        self.attempts.len() + self.saved.len() + self.on_target.as_deref().map_or(0, Self::count)
    }
}

/// Reads back a run's findings, in the order that they were written. Nothing in them is confirmed.
/// Each error starts with the name of the file at fault.
pub struct CertificateReader<'a> {
    file: BufReader<File>,
    points: MatrixReader,
    values: MatrixValues,
    points_name: &'static str,
    radii: &'a [f64],
    question: Question,
}

fn in_file(name: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| match error.kind() {
        ErrorKind::UnexpectedEof => io::Error::other(format!("{name} ends too soon")),
        _ => io::Error::other(format!("{name}: {error}")),
    }
}

/// Refuses a pipe or a device, which might never end.
pub(crate) fn open_plain(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() { File::open(path) } else { Err(io::Error::other("not a file")) }
}

impl<'a> CertificateReader<'a> {
    /// Opens the files that a run of `job` wrote in `folder`.
    pub fn open(folder: &Path, metadata: &Metadata, job: &'a Job) -> io::Result<Self> {
        let (question, values) = (metadata.question, MatrixValues::new(&metadata.fields));
        let open = || {
            let mut file = BufReader::new(open_plain(&folder.join(CERTIFICATES))?);
            let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
            file.read_exact(&mut magic).and_then(|()| file.read_exact(&mut version))?;
            match (&magic, u32::from_le_bytes(version)) {
                (MAGIC, VERSION) => Ok(file),
                (MAGIC, other) => Err(io::Error::other(format!(
                    "its version is {other}, and this svmcert reads version {VERSION}"
                ))),
                _ => Err(io::Error::other("not a file of certificates")),
            }
        };
        let file = open().map_err(in_file(CERTIFICATES))?;
        let points_name = file_names::points(question, &job.data);
        let points = MatrixReader::open(&folder.join(points_name), &job.data);
        let points = points.map_err(in_file(points_name))?;
        Ok(Self { file, points, values, points_name, radii: &job.radii, question })
    }

    /// The next findings, which must be those of `sample`, and about how many bytes they take.
    pub fn read(&mut self, sample: u32) -> io::Result<(Findings, usize)> {
        let (mut findings, mut size) = self.record(sample).map_err(in_file(CERTIFICATES))?;
        let next = || {
            self.points
                .row()
                .map(|row| self.values.point(row))
                .inspect(|point| size += point.size())
        };
        replace_points(&mut findings, self.radii, self.question, next)
            .map_err(in_file(self.points_name))?;
        Ok((findings, size))
    }

    fn record(&mut self, sample: u32) -> io::Result<(Findings, usize)> {
        let damaged = || io::Error::other("the record is damaged");
        let mut head = [[0; 4]; 2];
        self.file.read_exact(head.as_flattened_mut())?;
        let [length, expected] = head.map(u32::from_le_bytes);
        if length as usize > MAX_RECORD_BYTES {
            return Err(damaged());
        }
        // This grows with what the file really holds, whatever the length says.
        let mut bytes = Vec::new();
        (&mut self.file).take(length.into()).read_to_end(&mut bytes)?;
        let parts = Parts::decode(&bytes[..]).map_or(usize::MAX, |parts| parts.count());
        if bytes.len() < length as usize || checksum(&bytes) != expected || parts > MAX_PARTS {
            return Err(damaged());
        }
        let message = v1::Progress::decode(&bytes[..]).map_err(|_| damaged())?;
        if message.sample != sample {
            return Err(io::Error::other(format!("the record is of sample {}", message.sample)));
        }
        let mut findings = Progress::try_from(message).map_err(io::Error::other)?.findings;
        // What a checker confirms is true whichever solver found it.
        findings.proof_version = PROOF_VERSION;
        Ok((findings, bytes.len() + parts * size_of::<Attempt>()))
    }

    /// Checks that nothing is left.
    pub fn finish(mut self) -> io::Result<()> {
        let more = |name| io::Error::other(format!("{name} holds more than the run's samples"));
        if self.file.read(&mut [0]).map_err(in_file(CERTIFICATES))? > 0 {
            return Err(more(CERTIFICATES));
        }
        if self.points.rows_left() > 0 { Err(more(self.points_name)) } else { Ok(()) }
    }
}
