//! One store for many runs, in which results go by content and not by name.

use std::collections::HashMap;
use std::path::Path;

use svmcert_common::{Job, Settings};
use svmcert_proto::{Digest, Digests};
use svmcert_store::{JobResults, Store};

use crate::Error;

/// The results and checkpoints of every run that is given it. It is locked until it is dropped.
#[derive(Debug, Clone)]
pub struct Cache(Store);

impl Cache {
    /// Opens or creates the store in a folder.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        Ok(Self(Store::open(folder)?))
    }

    pub(crate) fn results(
        &self,
        job: &Job,
        digests: &Digests,
    ) -> Result<(Store, JobResults), Error> {
        // With the settings in the key, a figure does not depend on what was tried in other runs.
        // Certificates are left out, so that asking for them keeps the counterexamples.
        let settings = Settings { certificates: false, ..job.settings };
        let effort = serde_json::json!([env!("CARGO_PKG_VERSION"), settings]).to_string();
        let shared = digests.joined_after(&[Digest::of(effort.as_bytes())]);
        // Equal models in one job need a log each.
        let mut copies = HashMap::<Digest, u64>::new();
        let key = |&model: &Digest| {
            let copy = copies.entry(model).and_modify(|copy| *copy += 1).or_default();
            Digest::join(&[Digest::of(&copy.to_be_bytes()), model, shared])
        };
        let keys: Vec<_> = digests.models.iter().map(key).collect();
        Ok((self.0.clone(), JobResults::stored(job.into(), &self.0, &keys)?))
    }
}
