//! What the store keeps about workers: the samples that each has held, which workers failed a check,
//! and whose results have yet to be withdrawn.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;
use svmcert_proto::v1::lease_reply::Batch;
use svmcert_proto::{JobId, Unit, WorkerId};
use svmcert_store::{Store, StoreError};

use crate::scheduler::Lease;

/// The prefixes of the slots. A lease's is followed by its job, worker and id.
const LEASES: u8 = b'a';
/// Followed by the job and the worker.
const WITHDRAWALS: u8 = b'w';
/// Followed by the worker. It holds the job, classifier and sample that failed.
const DISTRUSTED: u8 = b'x';

/// Each distrusted worker, and the result that failed.
pub(super) type Distrusted = BTreeMap<WorkerId, (JobId, Unit)>;

#[derive(Debug, Clone)]
pub(super) struct Ledger(pub Store);

fn bytes(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_be_bytes()).collect()
}

fn numbers<const N: usize>(bytes: &[u8]) -> Option<[u64; N]> {
    Some(bytes.as_chunks().0.as_array()?.map(u64::from_be_bytes))
}

fn slot(kind: u8, ids: &[u64]) -> Vec<u8> {
    [vec![kind], bytes(ids)].concat()
}

impl Ledger {
    /// The sync that makes any of the lease's results durable does so for this too.
    pub fn record_lease(&self, grant: &Lease, worker: WorkerId) -> Result<(), StoreError> {
        let (classifier, samples) = (grant.classifier, grant.samples.clone());
        let batch = Batch { classifier, samples, ..Batch::default() }.encode_to_vec();
        self.0.save(&slot(LEASES, &[grant.job.0, worker.0, grant.lease.0]), &batch)
    }

    pub fn has_worked(&self, job: JobId, worker: WorkerId) -> Result<bool, StoreError> {
        Ok(!self.0.slots(&slot(LEASES, &[job.0, worker.0]))?.is_empty())
    }

    /// Each classifier's samples that the worker has held. Others may have continued from its
    /// checkpoints, so it does not matter who finished them. None if a record is damaged.
    pub fn held(
        &self,
        job: JobId,
        worker: WorkerId,
    ) -> Result<Option<BTreeMap<u32, BTreeSet<u32>>>, StoreError> {
        let (prefix, mut held) = (slot(LEASES, &[job.0, worker.0]), BTreeMap::new());
        for (lease, _) in self.0.slots(&prefix)? {
            let record = self.0.load(&[&prefix[..], &lease].concat())?;
            let Some(Ok(batch)) = record.as_deref().map(Batch::decode) else { return Ok(None) };
            held.entry(batch.classifier).or_insert_with(BTreeSet::new).extend(batch.samples);
        }
        Ok(Some(held))
    }

    /// Notes that the worker's results in the job must go, even if the coordinator dies first.
    pub fn begin_withdrawal(&self, job: JobId, worker: WorkerId) -> Result<(), StoreError> {
        self.0.save(&slot(WITHDRAWALS, &[job.0, worker.0]), &[])
    }

    pub fn withdrawals(&self, job: JobId) -> Result<Vec<WorkerId>, StoreError> {
        let slots = self.0.slots(&slot(WITHDRAWALS, &[job.0]))?;
        Ok(slots.iter().filter_map(|(name, _)| numbers(name)).map(|[id]| WorkerId(id)).collect())
    }

    pub fn end_withdrawal(&self, job: JobId, worker: WorkerId) -> Result<(), StoreError> {
        self.remove(&[job.0, worker.0])
    }

    pub fn delete_job(&self, job: JobId) -> Result<(), StoreError> {
        self.remove(&[job.0])
    }

    fn remove(&self, ids: &[u64]) -> Result<(), StoreError> {
        [WITHDRAWALS, LEASES].into_iter().try_for_each(|kind| self.0.remove(&slot(kind, ids)))
    }

    pub fn distrust(&self, worker: WorkerId, job: JobId, unit: Unit) -> Result<(), StoreError> {
        let cause = bytes(&[job.0, unit.classifier.into(), unit.sample.into()]);
        self.0.save(&slot(DISTRUSTED, &[worker.0]), &cause)
    }

    pub fn trust(&self, worker: WorkerId) -> Result<(), StoreError> {
        self.0.remove(&slot(DISTRUSTED, &[worker.0]))
    }

    pub fn distrusted(&self) -> Result<Distrusted, StoreError> {
        let mut all = Distrusted::new();
        for (name, _) in self.0.slots(&[DISTRUSTED])? {
            let Some([worker]) = numbers(&name) else { continue };
            let cause = self.0.load(&slot(DISTRUSTED, &[worker]))?.unwrap_or_default();
            let [job, classifier, sample] = numbers(&cause).unwrap_or_default();
            let unit = Unit { classifier: classifier as u32, sample: sample as u32 };
            all.insert(WorkerId(worker), (JobId(job), unit));
        }
        Ok(all)
    }
}
