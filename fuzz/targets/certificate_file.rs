//! Reads `certificates.bin` and the matrix of points beside it.
//!
//! An input is a byte of choices, a record's length, that record, and then the matrix. Unless the choices
//! say otherwise, the record gets its checksum and the matrix its header, which a fuzzer cannot guess.
#![no_main]

use std::fs;
use std::sync::Arc;

use svmcert_common::{Dataset, Job, Radii, SparseRows};
use svmcert_report::{CertificateReader, Metadata, Question, file_names};
use tempfile::TempDir;

const HEADER: &[u8] = b"\x93NUMPY\x01\0\x34\0{'descr':'<f8','fortran_order':False,'shape':(4,2),}";

thread_local! {
    static FOLDER: TempDir = TempDir::new().unwrap();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, length, rest @ ..] = bytes else { return };
    let Some((record, matrix)) = rest.split_at_checked(usize::from(*length)) else { return };
    let [is_range, is_sparse, has_frame, has_header] = [1, 2, 4, 8].map(|bit| choice & bit != 0);
    let points = SparseRows::from_dense([[0.6, 0.4]]).unwrap();
    let job = Job {
        classifiers: Vec::new(),
        data: Arc::new(Dataset::unlabelled(if is_sparse { 5000 } else { 2 }, points).unwrap()),
        property: Default::default(),
        region: Arc::default(),
        radii: Radii::new(vec![0.0, 0.5]).unwrap(),
        settings: Default::default(),
    };
    let question = if is_range { Question::Bounds } else { Question::Verify };
    let frame = [record.len() as u32, crc32fast::hash(record)].map(u32::to_le_bytes);
    let frame = if has_frame { &[] } else { frame.as_flattened() };
    let file = [&b"svmcert-certificates\x01\0\0\0"[..], frame, record].concat();
    let matrix = [if has_header || is_sparse { &[] } else { HEADER }, matrix].concat();
    FOLDER.with(|folder| {
        let folder = folder.path();
        fs::write(folder.join(file_names::CERTIFICATES), file).unwrap();
        fs::write(folder.join(file_names::points(question, &job.data)), matrix).unwrap();
        let metadata = Metadata { question, ..Metadata::default() };
        let read = |mut reader: CertificateReader<'_>| reader.read(0).and_then(|_| reader.finish());
        drop(CertificateReader::open(folder, &metadata, &job).and_then(read));
    });
});
