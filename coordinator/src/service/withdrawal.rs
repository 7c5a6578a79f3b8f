//! Removing a worker's results from its jobs, so that they are solved again. Like opening a job,
//! this is slow, and runs on the caller's thread.

use std::collections::BTreeSet;

use svmcert_proto::v1::JobStatus;
use svmcert_proto::v1::job_status::State;
use svmcert_proto::{Digest, JobId};
use svmcert_store::{ResultLog, StoreError, Undecided};
use tonic::Status;

use super::catalog::{Catalog, keys};
use super::input_files::LACKING;
use super::trust::{Fault, note_withdrawal};

impl Catalog {
    /// Shows a fault in its job's status. If it `blames` the worker, its results are solved again.
    pub fn note_fault(&self, fault: Fault, blames: bool) -> Result<(), Status> {
        let locks = blames.then(|| (self.input_cache.lock(), self.withdrawing.lock()));
        let suspended = self.ask(move |actor| {
            if let Some(status) = actor.jobs.get_mut(&fault.job) {
                let checks = status.checks.get_or_insert_default();
                let Fault { worker, unit, cause, .. } = &fault;
                checks.failed += 1;
                checks.fault = format!("worker {worker}, sample {}: {cause}", unit.sample);
            }
            if blames { actor.blame(&fault) } else { Ok(Vec::new()) }
        })?;
        let Some((mut input_cache, _withdrawing)) = locks else { return Ok(()) };
        for id in suspended {
            let mut status = self.ask(move |actor| Ok(actor.jobs[&id].clone()))?;
            let (_job, spec) = (id.span().entered(), Digest::try_from(&status.spec[..])?);
            if let Err(error) = self.withdraw(spec, &mut status) {
                // This stops the coordinator, whose next start goes on with it.
                return self.ask(|_| Err(error));
            }
            let opened = (status.state() == State::Running).then(|| {
                let inputs = self.read(&mut input_cache, spec)?;
                self.open(spec, inputs, Vec::new(), Undecided::Keep)
            });
            self.ask(move |actor| {
                let withdrawn = status.checks.unwrap_or_default().withdrawn_samples;
                let now = actor.jobs.get_mut(&id).expect("a deletion waits for the lock");
                now.checks.get_or_insert_default().withdrawn_samples = withdrawn;
                // It may have been cancelled meanwhile.
                match opened.filter(|_| now.state() == State::Running) {
                    Some(Ok(mut job)) => {
                        job.continue_from(now);
                        actor.start(job)
                    }
                    Some(Err(error)) => actor.fail(id, error.message(), error.message() == LACKING),
                    None => actor.save(id),
                }
            })?;
        }
        Ok(())
    }

    /// Removes the results that the ledger says must go from a job that is not open.
    pub fn withdraw(&self, spec: Digest, status: &mut JobStatus) -> Result<(), StoreError> {
        let (id, keys) = (JobId::from(spec), keys(spec, status.classifiers.len()));
        for worker in self.ledger.withdrawals(id)? {
            let (held, mut removed) = (self.ledger.held(id, worker)?, 0);
            for (classifier, &key) in (0..).zip(&keys) {
                // If it is not known what the worker held, nothing stays.
                let own: Option<Option<&BTreeSet<u32>>> = held.as_ref().map(|h| h.get(&classifier));
                if own != Some(None) {
                    let goes = |sample| own.flatten().is_none_or(|own| own.contains(&sample));
                    removed += ResultLog::forget(&self.store, key, goes)?;
                }
            }
            self.store.sync()?;
            self.ledger.end_withdrawal(id, worker)?;
            tracing::warn!(%worker, samples = removed, "withdrew a worker's results");
            self.handle.metrics.withdrawn.inc_by(removed);
            note_withdrawal(status, worker);
            status.checks.get_or_insert_default().withdrawn_samples += removed;
        }
        Ok(())
    }
}
