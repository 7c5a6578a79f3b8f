//! `svmcert.v1.Work`.

use std::collections::BTreeSet;
use std::time::Duration;

use svmcert_common::Progress;
use svmcert_proto::v1::lease_reply::Batch;
use svmcert_proto::v1::work_server::Work;
use svmcert_proto::v1::{
    self, Empty, HeartbeatReply, HeartbeatRequest, LeaseReply, LeaseRequest, LeaveRequest,
    ReportReply, ReportRequest,
};
use svmcert_proto::{Capacity, LeaseId, Malformed, WorkerId, WorkerReport};
use svmcert_store::StoreError;
use tokio::time::{Instant, timeout_at};
use tonic::{Request, Response};

use super::{Handler, Reply, check_version};
use crate::scheduler::LeaseUpdates;
use crate::service::CheckShare;
use crate::service::actor::CoordinatorActor;
use crate::service::review::{LiveLease, LiveLeases, Reviewed, review};

const MAX_THREADS: usize = 1 << 16;
const LEASE_WAIT: Duration = Duration::from_secs(10);
/// Heartbeats also carry cancellations and recalls, so they are at least this frequent.
const LONGEST_HEARTBEAT: Duration = Duration::from_secs(1);

fn lease_batch(
    actor: &mut CoordinatorActor,
    worker: WorkerId,
    capacity: Capacity,
    share: CheckShare,
) -> Result<Option<Batch>, StoreError> {
    if !actor.may_lease(worker) {
        return Ok(None);
    }
    let Some((grant, samples)) = actor.dispatcher.lease(worker, capacity, actor.now)? else {
        return Ok(None);
    };
    actor.ledger.record_lease(&grant, worker)?;
    let resumed = samples.iter().any(|(_, progress)| !progress.saved.is_empty());
    let _lease = grant.lease.span(grant.job).entered();
    tracing::debug!(%worker, samples = samples.len(), resumed, "leased a batch");
    let message =
        |(sample, Progress { findings, saved })| v1::Progress::new(sample, &findings, saved);
    let (job, fresh) = (&actor.jobs[&grant.job], Progress::default());
    Ok(Some(Batch {
        lease: grant.lease.0,
        spec: job.spec.clone(),
        classifier: grant.classifier,
        samples: grant.samples,
        started: samples.into_iter().filter(|own| own.1 != fresh).map(message).collect(),
        checkpoint_millis: job.checkpoint_millis,
        certificates: share.has_certificates(&actor.running[&grant.job].validator.job),
    }))
}

#[tonic::async_trait]
impl Work for Handler {
    async fn lease(&self, request: Request<LeaseRequest>) -> Reply<LeaseReply> {
        let LeaseRequest { version, worker, threads, free } = request.into_inner();
        check_version(&version)?;
        let capacity = Capacity { threads: threads as usize, free: free as usize };
        if free == 0 || free > threads || capacity.threads > MAX_THREADS {
            return Err(Malformed::Field("the number of threads").into());
        }
        let (handle, deadline) = (&self.0.handle, Instant::now() + LEASE_WAIT);
        let (mut work, share) = (handle.work.subscribe(), self.0.share);
        loop {
            let batch = handle
                .ask(move |actor| lease_batch(actor, WorkerId(worker), capacity, share))
                .await?;
            if batch.is_some() || timeout_at(deadline, work.changed()).await.is_err() {
                return Ok(Response::new(LeaseReply { batch }));
            }
        }
    }

    async fn heartbeat(&self, request: Request<HeartbeatRequest>) -> Reply<HeartbeatReply> {
        let (handle, beat) = (&self.0.handle, request.into_inner());
        if beat.leases.len() > 4 * MAX_THREADS {
            return Err(Malformed::Field("the number of leases").into());
        }
        let held: Vec<_> = beat.leases.iter().copied().map(LeaseId).collect();
        let (LeaseUpdates { revoked, recalled }, is_distrusted) = handle
            .ask(move |actor| {
                actor.roster.heartbeat(&beat, actor.now);
                let worker = WorkerId(beat.worker);
                let updates = actor.dispatcher.scheduler.heartbeat(worker, &held, actor.now);
                Ok((updates, actor.distrusted.contains_key(&worker)))
            })
            .await?;
        let numbers = |leases: Vec<LeaseId>| leases.into_iter().map(|lease| lease.0).collect();
        let next_millis = (handle.policy.lease_time / 5).min(LONGEST_HEARTBEAT).as_millis() as u64;
        let (revoked, recalled) = (numbers(revoked), numbers(recalled));
        Ok(Response::new(HeartbeatReply { revoked, recalled, next_millis, is_distrusted }))
    }

    async fn report(&self, request: Request<ReportRequest>) -> Reply<ReportReply> {
        let (handle, entries) = (&self.0.handle, request.into_inner().entries);
        let sent = entries.iter().filter(|entry| entry.progress.is_some()).count();
        let leases: BTreeSet<u64> = entries.iter().map(|entry| entry.lease).collect();
        let live = handle.ask(|actor| {
            let describe = |lease| Some((lease, LiveLease::of(actor, LeaseId(lease))?));
            Ok(leases.into_iter().filter_map(describe).collect::<LiveLeases>())
        });
        let live = live.await?;
        let reviewed = self.blocking(move |catalog| review(catalog, entries, &live));
        let Reviewed { reports, tasks, checked } = reviewed.await?;
        let taken = handle.commit(move |actor| {
            for (job, (confirmed, unsupported)) in checked {
                let Some(status) = actor.jobs.get_mut(&job) else { continue };
                let checks = status.checks.get_or_insert_default();
                checks.confirmed += confirmed;
                checks.unsupported += unsupported;
            }
            let holder = |report: &WorkerReport| actor.dispatcher.scheduler.holder(report.lease());
            if let Some(worker) = reports.iter().find_map(holder) {
                actor.roster.credit(worker, tasks, actor.now);
            }
            let mut take = |report| actor.dispatcher.report(report, actor.now).map(usize::from);
            reports.into_iter().map(&mut take).sum::<Result<usize, _>>()
        });
        let dropped = sent - taken.await?;
        handle.metrics.dropped.inc_by(dropped as u64);
        Ok(Response::new(ReportReply { dropped: dropped as u32 }))
    }

    async fn leave(&self, request: Request<LeaveRequest>) -> Reply<Empty> {
        let worker = WorkerId(request.get_ref().worker);
        let left = self.0.handle.ask(move |actor| {
            actor.dispatcher.scheduler.leave(worker, actor.now);
            actor.roster.leave(worker);
            Ok(Empty {})
        });
        left.await.map(Response::new)
    }
}
