//! Batch sizes and fairness, on a simulated clock.

use std::time::Duration;

use svmcert_coordinator::scheduler::{Backlog, Lease, Policy, Scheduler, Time};
use svmcert_proto::{Capacity, Completion, JobId, Unit, WorkerId};

const POLICY: Policy =
    Policy { lease_time: Duration::from_secs(30), batch_time: Some(Duration::from_secs(1)) };
const ONE_THREAD: Capacity = Capacity { threads: 1, free: 1 };

fn with_jobs(samples: &[u32]) -> Scheduler {
    let mut scheduler = Scheduler::new(POLICY, 0);
    for (job, &samples) in (0..).zip(samples) {
        let mut backlog = Backlog::default();
        (0..samples).for_each(|sample| backlog.push(Unit { classifier: 0, sample }, false));
        scheduler.add_job(JobId(job), backlog);
    }
    scheduler
}

/// Runs every batch to its end, where `millis` is a worker's time for one sample of a job. Returns
/// each batch with its worker and the time that it ended.
fn run(
    mut scheduler: Scheduler,
    workers: u64,
    millis: impl Fn(u64, JobId) -> u64,
) -> Vec<(Time, u64, Lease)> {
    let (mut under_way, mut ended) = (Vec::new(), Vec::new());
    let (mut now, mut free) = (Time::ZERO, (0..workers).collect::<Vec<_>>());
    loop {
        for worker in free.drain(..) {
            let Some(grant) = scheduler.lease(WorkerId(worker), ONE_THREAD, now) else { continue };
            let took =
                Duration::from_millis(millis(worker, grant.job) * grant.samples.len() as u64);
            under_way.push((now + took, worker, grant));
        }
        under_way.sort_by_key(|batch| std::cmp::Reverse(batch.0));
        let Some((end, worker, grant)) = under_way.pop() else { return ended };
        for &sample in &grant.samples {
            scheduler.record(grant.lease, sample, Completion::Finished, end).unwrap();
        }
        (now, free) = (end, vec![worker]);
        ended.push((end, worker, grant));
    }
}

#[test]
fn fast_and_slow_workers_get_a_second_of_work_each_and_finish_together() {
    let batches = run(with_jobs(&[50_000]), 2, |worker, _| [1, 50][worker as usize]);
    let of = |worker| batches.iter().filter(move |batch| batch.1 == worker);
    let largest = |worker| of(worker).map(|batch| batch.2.samples.len()).max().unwrap();
    assert_eq!([largest(0), largest(1)], [1000, 20]);
    let end = |worker| of(worker).next_back().unwrap().0;
    assert!(end(0).abs_diff(end(1)) < Duration::from_secs(1));
}

#[test]
fn a_job_of_slow_tasks_gets_no_more_time_than_one_of_quick_ones() {
    // Each job is 200 seconds of work.
    for workers in [1, 4] {
        let batches = run(with_jobs(&[20, 100_000]), workers, |_, job| [10_000, 2][job.0 as usize]);
        let end = |job| batches.iter().rfind(|batch| batch.2.job == JobId(job)).unwrap().0;
        assert!(end(0).abs_diff(end(1)) < end(0) / 2, "{:?} and {:?}", end(0), end(1));
    }
}
