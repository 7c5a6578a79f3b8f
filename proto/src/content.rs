//! Inputs that are named by the hash of their encoding.

use std::fmt;
use std::io::{self, Write};

use prost::Message;
use rayon::prelude::*;
use svmcert_common::Job;

use crate::{Malformed, v1};

/// A BLAKE3 hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// The hash of some bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// One hash that names several, in order.
    pub fn join(parts: &[Self]) -> Self {
        Self::of(&parts.iter().flat_map(|part| part.0).collect::<Vec<_>>())
    }
}

impl TryFrom<&[u8]> for Digest {
    type Error = Malformed;

    fn try_from(bytes: &[u8]) -> Result<Self, Malformed> {
        bytes.try_into().map(Self).map_err(|_| Malformed::Field("a content hash"))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}

/// A value with one encoding, as a protobuf message.
pub trait Content: Sized {
    /// Writes the message a piece at a time, so that a large value is never held twice.
    fn write(&self, out: &mut dyn Write) -> io::Result<()>;

    /// Decodes and validates the message.
    fn read(bytes: &[u8]) -> Result<Self, Malformed>;

    /// The hash of the encoding.
    fn digest(&self) -> Digest {
        let mut hasher = blake3::Hasher::new();
        self.write(&mut hasher).expect("a hasher accepts every write");
        Digest(hasher.finalize().into())
    }
}

/// The content hashes of a job's inputs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Digests {
    /// Each classifier's model.
    pub models: Vec<Digest>,
    /// The data set.
    pub data: Digest,
    /// The region.
    pub region: Digest,
    /// The property, unless that is the label.
    pub property: Option<Digest>,
}

impl Digests {
    /// Hashes a job's inputs on the current rayon pool.
    pub fn of(job: &Job) -> Self {
        let (models, (data, region)) = rayon::join(
            || job.classifiers.par_iter().map(|classifier| classifier.model.digest()).collect(),
            || (job.data.digest(), job.region.digest()),
        );
        let property = v1::Property::new(job.property).map(|own| Digest::of(&own.encode_to_vec()));
        Self { models, data, region, property }
    }

    /// One hash that names `parts`, and then what every classifier of the job is asked.
    pub fn joined_after(&self, parts: &[Digest]) -> Digest {
        Digest::join(&[parts, &[self.data, self.region], self.property.as_slice()].concat())
    }

    /// For each classifier, a hash of its name and of everything that its verdicts depend on.
    pub fn keys(&self, job: &Job) -> Vec<Digest> {
        let names = job.classifiers.iter().map(|classifier| Digest::of(classifier.name.as_bytes()));
        let key = |(name, &model)| self.joined_after(&[name, model]);
        names.zip(&self.models).map(key).collect()
    }
}
