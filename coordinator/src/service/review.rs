//! Takes a worker's report apart before the actor sees it: validates every result, checks some, and
//! acts on those that fail.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use svmcert_common::{Attempt, Findings, Progress};
use svmcert_proto::v1::report_request::Entry;
use svmcert_proto::{JobId, LeaseId, Malformed, Unit, WorkerId, WorkerReport};
use tonic::Status;

use super::actor::CoordinatorActor;
use super::catalog::Catalog;
use super::spot_checks::Outcome;
use super::trust::Fault;
use super::validation::{Validator, reject};

/// What a review needs to know of a lease that was live when the report arrived.
pub(super) struct LiveLease {
    job: JobId,
    classifier: u32,
    worker: WorkerId,
    threads: usize,
    validator: Arc<Validator>,
    /// Whether every result is checked, so that one which fails just becomes an error.
    checks_all: bool,
    is_distrusted: bool,
    /// Whether its earlier results in the job have been solved again.
    was_withdrawn: bool,
    /// Whether another worker could take over.
    has_peer: bool,
    disputed: Vec<Unit>,
    /// Keeps the job from finishing meanwhile.
    _review: Arc<()>,
}

pub(super) type LiveLeases = BTreeMap<u64, LiveLease>;

impl LiveLease {
    pub fn of(actor: &CoordinatorActor, lease: LeaseId) -> Option<Self> {
        let scheduler = &actor.dispatcher.scheduler;
        let ((job, classifier), worker) =
            (scheduler.classifier_of(lease)?, scheduler.holder(lease)?);
        let running = actor.running.get(&job)?;
        Some(Self {
            job,
            classifier,
            worker,
            threads: scheduler.threads(worker),
            validator: Arc::clone(&running.validator),
            checks_all: actor.checks_all(job, worker),
            is_distrusted: actor.distrusted.contains_key(&worker),
            was_withdrawn: actor.was_withdrawn(job, worker),
            has_peer: actor.has_trusted_worker(Some(worker)),
            disputed: actor.disputed(job),
            _review: Arc::clone(&running.reviews),
        })
    }
}

/// What is left of a report. Entries of dead leases are dropped.
#[derive(Default)]
pub(super) struct Reviewed {
    pub reports: Vec<WorkerReport>,
    /// How many tasks they finish.
    pub tasks: u64,
    /// For each job, how many results were confirmed, and how many were beyond the checker.
    pub checked: BTreeMap<JobId, (u64, u64)>,
}

struct Review<'a> {
    catalog: &'a Catalog,
    /// The workers whose leases in a job this report has ended.
    blamed: BTreeSet<(JobId, WorkerId)>,
    reviewed: Reviewed,
}

pub(super) fn review(
    catalog: &Catalog,
    entries: Vec<Entry>,
    live: &LiveLeases,
) -> Result<Reviewed, Status> {
    let mut random = vec![[0; 8]; entries.len()];
    getrandom::fill(random.as_flattened_mut()).map_err(|e| Status::internal(e.to_string()))?;
    let mut review = Review { catalog, blamed: BTreeSet::new(), reviewed: Reviewed::default() };
    for (entry, random) in entries.into_iter().zip(random) {
        let is_live = |held: &&LiveLease| !review.blamed.contains(&(held.job, held.worker));
        let Some(held) = live.get(&entry.lease).filter(is_live) else { continue };
        let mut report = WorkerReport::try_from(entry)?;
        if let WorkerReport::Sample(lease, sample, progress) = &mut report {
            let unit = Unit { classifier: held.classifier, sample: *sample };
            if !held.validator.knows(unit) {
                return Err(Malformed::Field("a reported sample").into());
            }
            review.sample((*lease, held), unit, progress, u64::from_le_bytes(random))?;
        }
        review.reviewed.reports.push(report);
    }
    Ok(review.reviewed)
}

impl Review<'_> {
    fn sample(
        &mut self,
        (lease, held): (LeaseId, &LiveLease),
        unit: Unit,
        progress: &mut Progress,
        random: u64,
    ) -> Result<(), Status> {
        let (catalog, job) = (self.catalog, &held.validator.job);
        let (metrics, is_on) = (&catalog.handle.metrics, !catalog.share.is_off());
        // With nobody to take over, an error tells the user sooner than a wait.
        let (cause, may_blame) = match held.validator.fault(unit, &progress.findings) {
            Some(cause) => {
                metrics.rejected.inc();
                (Some(cause.to_owned()), is_on && held.has_peer)
            }
            None if is_on => (self.check((lease, held), unit, &progress.findings, random)?, true),
            None => (None, false),
        };
        if let Some(cause) = cause {
            let span = lease.span(held.job);
            span.in_scope(|| reject(job, unit, progress, &cause));
            let fault = Fault { worker: held.worker, job: held.job, unit, cause };
            // Results from before every one was checked still have to be withdrawn, once.
            let has_unchecked = !(held.is_distrusted || held.was_withdrawn);
            let blames = may_blame && (!held.checks_all || has_unchecked);
            catalog.note_fault(fault, blames)?;
            self.blamed.extend(blames.then_some((held.job, held.worker)));
        }
        if held.is_distrusted {
            // No checker reads a saved state, and another worker could continue from it.
            progress.saved.clear();
        }
        if !job.settings.certificates {
            progress.findings.drop_certificates();
        }
        metrics.checkpoints.inc_by(u64::from(!progress.saved.is_empty()));
        let is_finished = progress.findings.is_finished(&job.radii);
        self.reviewed.tasks += if is_finished { job.radii.len() as u64 } else { 0 };
        Ok(())
    }

    /// Why the findings fail, if they are picked and do.
    fn check(
        &mut self,
        (lease, held): (LeaseId, &LiveLease),
        unit: Unit,
        found: &Findings,
        random: u64,
    ) -> Result<Option<String>, Status> {
        let (Validator { job, spot_checker, .. }, share) = (&*held.validator, self.catalog.share);
        let has_certificates = share.has_certificates(job);
        let is_finished = found.is_finished(&job.radii);
        if !(spot_checker.picks(share, (held.worker, held.threads), is_finished, random)
            || held.checks_all
            || held.disputed.contains(&unit)
            || (has_certificates && found.all_attempts().any(Attempt::lacks_certificate)))
        {
            return Ok(None);
        }
        let known = self.catalog.ask(move |actor| actor.dispatcher.known(lease, unit.sample))?;
        // A repeated result will be dropped, and what was known before it is gone.
        let Some(known) = known else { return Ok(None) };
        let metrics = &self.catalog.handle.metrics;
        match spot_checker.check((job, unit), (found, &known), has_certificates || held.checks_all)
        {
            Outcome::Confirmed => {
                metrics.confirmed.inc();
                self.reviewed.checked.entry(held.job).or_default().0 += 1;
                Ok(None)
            }
            Outcome::Empty => Ok(None),
            Outcome::Unsupported(_) if !held.checks_all => {
                metrics.unsupported.inc();
                self.reviewed.checked.entry(held.job).or_default().1 += 1;
                Ok(None)
            }
            Outcome::Unsupported(cause) | Outcome::Failed(cause) => {
                metrics.failed_checks.inc();
                Ok(Some(cause))
            }
        }
    }
}
