//! One classifier's results: a log of findings, and a checkpoint for some samples.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;
use svmcert_common::{Findings, Method, Progress};
use svmcert_proto::{Digest, v1};

use crate::{Store, StoreError};

const RESULTS: u8 = b's';
const LOG: u8 = b'l';
const CHECKPOINT: u8 = b'c';
/// The protobuf key of a `ProgressList`'s only field. Writing it directly saves building a list.
const LIST_ENTRY: u8 = 1 << 3 | 2;
/// How much of the hash is in each key.
const KEY_BYTES: usize = 16;
/// A log record is ended at this size, which bounds the memory to read it.
const RECORD_BYTES: usize = 1 << 20;
/// Finished samples keep their state, for a larger budget, until checkpoints take this much.
const KEPT_STATE_BYTES: u64 = 1 << 30;

/// The records under one key, which must name everything that the verdicts depend on.
#[derive(Debug)]
pub struct ResultLog {
    store: Store,
    key: Digest,
    log: Vec<u8>,
    /// Each method has its own checkpoints, so trying another does not discard them.
    slots: Vec<u8>,
    next_record: u64,
    unwritten: Vec<u8>,
    checkpoints: BTreeMap<u32, u64>,
    checkpoint_bytes: u64,
}

fn prefix(key: Digest, rest: &[u8]) -> Vec<u8> {
    [&[RESULTS], &key.0[..KEY_BYTES], rest].concat()
}

impl ResultLog {
    /// Opens the log named `key`, which may be empty.
    pub fn open(store: &Store, key: Digest, method: Method) -> Result<Self, StoreError> {
        let log = prefix(key, &[LOG]);
        let slots = prefix(key, &[CHECKPOINT, v1::Method::from(method) as u8]);
        let last = store.list(&log)?.last().map(|(_, manifest)| manifest.generation);
        let sample =
            |(name, size): (Vec<u8>, _)| Some((u32::from_be_bytes(*name.as_array()?), size));
        let checkpoints: BTreeMap<_, _> =
            store.slots(&slots)?.into_iter().filter_map(sample).collect();
        Ok(Self {
            store: store.clone(),
            key,
            log,
            slots,
            next_record: last.map_or(0, |last| last + 1),
            unwritten: Vec::new(),
            checkpoint_bytes: checkpoints.values().sum(),
            checkpoints,
        })
    }

    /// Deletes the log named `key`.
    pub fn delete(store: &Store, key: Digest) -> Result<(), StoreError> {
        store.remove(&prefix(key, &[]))
    }

    /// Removes some samples' entries and checkpoints from the log named `key`, which must not be open.
    /// Returns how many had an entry. A record that a crash tears is only work to do again.
    pub fn forget(
        store: &Store,
        key: Digest,
        goes: impl Fn(u32) -> bool,
    ) -> Result<u64, StoreError> {
        let mut gone = BTreeSet::new();
        for (name, manifest) in store.list(&prefix(key, &[LOG]))? {
            let bytes = store.read(&name)?.unwrap_or_default();
            let mut list = v1::ProgressList::decode(&bytes[..]).unwrap_or_default();
            let before = list.samples.len();
            gone.extend(list.samples.extract_if(.., |own| goes(own.sample)).map(|own| own.sample));
            if list.samples.len() < before {
                store.write(&name, manifest.generation, &list.encode_to_vec())?;
            }
        }
        let checkpoints = prefix(key, &[CHECKPOINT]);
        for (name, _) in store.slots(&checkpoints)? {
            if name.last_chunk().is_some_and(|&sample| goes(u32::from_be_bytes(sample))) {
                store.remove(&[&checkpoints[..], &name].concat())?;
            }
        }
        Ok(gone.len() as u64)
    }

    /// Every intact entry of the log, oldest first.
    pub fn history(
        &self,
    ) -> Result<impl Iterator<Item = Result<Vec<(u32, Findings)>, StoreError>>, StoreError> {
        let entry = |message: v1::Progress| {
            Some((message.sample, Progress::try_from(message).ok()?.findings))
        };
        Ok(self.store.list(&self.log)?.into_iter().map(move |(name, _)| {
            let bytes = self.store.read(&name)?.unwrap_or_default();
            let list = v1::ProgressList::decode(&bytes[..]).unwrap_or_default();
            Ok(list.samples.into_iter().filter_map(entry).collect())
        }))
    }

    /// The same log, without the samples that [`Self::forget`] removes.
    pub fn without(self, method: Method, goes: impl Fn(u32) -> bool) -> Result<Self, StoreError> {
        Self::forget(&self.store, self.key, goes)?;
        Self::open(&self.store, self.key, method)
    }

    /// Whether the sample has saved state.
    pub fn has_checkpoint(&self, sample: u32) -> bool {
        self.checkpoints.contains_key(&sample)
    }

    /// The sample's newest intact checkpoint, unless other proofs made it.
    pub fn checkpoint(&self, sample: u32) -> Result<Option<Progress>, StoreError> {
        if !self.has_checkpoint(sample) {
            return Ok(None);
        }
        let bytes = self.store.load(&self.slot(sample))?;
        let saved = bytes.and_then(|bytes| v1::Progress::decode(&bytes[..]).ok()?.try_into().ok());
        Ok(saved.filter(|saved: &Progress| saved.findings.is_current()))
    }

    fn slot(&self, sample: u32) -> Vec<u8> {
        [&self.slots[..], &sample.to_be_bytes()].concat()
    }

    /// Stores a sample's progress, and takes its saved state. Call [`Self::flush`] after a group.
    pub fn put(
        &mut self,
        sample: u32,
        progress: &mut Progress,
        finished: bool,
    ) -> Result<(), StoreError> {
        let saved = std::mem::take(&mut progress.saved);
        let room = self.has_checkpoint(sample) || self.checkpoint_bytes < KEPT_STATE_BYTES;
        if !saved.is_empty() && (room || !finished) {
            let bytes = v1::Progress::new(sample, &progress.findings, saved).encode_to_vec();
            self.store.save(&self.slot(sample), &bytes)?;
            self.checkpoint_bytes += bytes.len() as u64;
            self.checkpoint_bytes -=
                self.checkpoints.insert(sample, bytes.len() as u64).unwrap_or(0);
            if !finished {
                // Leaving checkpoints out of the log keeps a long task from growing the store.
                return Ok(());
            }
        } else if finished
            // A failed task is tried again, from its checkpoint.
            && progress.findings.failure().is_none()
            && let Some(size) = self.checkpoints.remove(&sample)
        {
            self.checkpoint_bytes -= size;
            self.store.remove(&self.slot(sample))?;
        }
        self.unwritten.push(LIST_ENTRY);
        v1::Progress::new(sample, &progress.findings, Vec::new())
            .encode_length_delimited(&mut self.unwritten)
            .expect("a vector grows as needed");
        if self.unwritten.len() >= RECORD_BYTES { self.flush() } else { Ok(()) }
    }

    /// Writes the findings put since the last call, as one record.
    pub fn flush(&mut self) -> Result<(), StoreError> {
        if !self.unwritten.is_empty() {
            let name = [&self.log[..], &self.next_record.to_be_bytes()].concat();
            self.store.write(&name, self.next_record, &std::mem::take(&mut self.unwritten))?;
            self.next_record += 1;
        }
        Ok(())
    }
}
