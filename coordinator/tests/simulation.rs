//! The real dispatcher and store under seeded schedules of faults: lost, repeated and reordered
//! messages, crashed and frozen workers, a poisonous sample, a job that kills every worker, and
//! crashes of the coordinator.
//!
//! `SVMCERT_SEED=17 cargo test -p svmcert-coordinator --test simulation` replays one schedule.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use svmcert_common::{Attempt, Findings, Progress, Radii, Reason, SavedState, Settings, Verdict};
use svmcert_coordinator::scheduler::{Backlog, Lease, Policy, Time};
use svmcert_coordinator::{Dispatcher, Finished};
use svmcert_proto::{Capacity, Digest, JobId, TaskList, Unit, WorkerId, WorkerReport};
use svmcert_store::{JobResults, Store, Undecided};

const SCHEDULES: u64 = 1000;
const FAULTY_STEPS: usize = 400;
const POLICY: Policy =
    Policy { lease_time: Duration::from_secs(10), batch_time: Some(Duration::from_secs(1)) };

/// In some schedules, every sample of this job kills its worker.
const FATAL: JobId = JobId(3);
const FATAL_SAMPLES: u32 = 60;

type Task = (JobId, Unit);

#[derive(Default)]
struct Worker {
    id: u64,
    frozen_until: Time,
    /// Each lease, with the samples that it has yet to finish.
    held: Vec<Lease>,
}

/// What a schedule did. Equal seeds must give equal histories.
#[derive(Debug, Default, PartialEq)]
struct History {
    /// For each task, the lease whose result counted, or None if it was given up.
    counted: BTreeMap<Task, Option<u64>>,
    dropped: usize,
    lost_leases: usize,
    restarts: u64,
    /// The jobs that were stopped for losing workers, and have not been submitted again.
    failed: BTreeSet<JobId>,
    /// How often that happened to a job other than the fatal one.
    false_alarms: usize,
    /// The workers that the fatal job killed once the other faults had ended.
    late_kills: Option<usize>,
}

struct World<'a> {
    rng: SmallRng,
    store: &'a Store,
    /// Keeps this schedule's logs apart from the others' in the store.
    name: String,
    jobs: Vec<TaskList>,
    poison: Option<Task>,
    dispatcher: Dispatcher,
    now: Time,
    workers: Vec<Worker>,
    network: Vec<WorkerReport>,
    /// The newest lease on each task, which alone may finish it.
    newest: BTreeMap<Task, u64>,
    history: History,
}

/// A result that names the lease that made it.
fn result(lease: u64) -> Progress {
    let verdict = Verdict::Unknown(Reason::Gap, Settings::default());
    let mut progress = Progress::default();
    progress.findings.record(Attempt {
        verdict,
        steps: lease,
        ..Attempt::failed(1.0, String::new())
    });
    progress
}

fn author(findings: &Findings) -> Option<u64> {
    let attempt = findings.answer(1.0).expect("a finished sample has an answer");
    matches!(attempt.verdict, Verdict::Unknown(..)).then_some(attempt.steps)
}

impl<'a> World<'a> {
    fn new(store: &'a Store, seed: u64, name: &str) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let task_list = |rng: &mut SmallRng| TaskList {
            samples: (0..rng.random_range(1..3))
                .map(|_| (0..rng.random_range(0..25)).collect())
                .collect(),
            radii: Radii::new(vec![1.0]).unwrap(),
            settings: Settings::default(),
        };
        let mut jobs: Vec<_> = (0..rng.random_range(1..4)).map(|_| task_list(&mut rng)).collect();
        if jobs.len() == 3 && rng.random_bool(0.5) {
            jobs.push(TaskList { samples: vec![(0..FATAL_SAMPLES).collect()], ..jobs[0].clone() });
        }
        let poison = rng.random_bool(0.3).then_some((JobId(0), Unit { classifier: 0, sample: 3 }));
        let workers =
            (0..rng.random_range(1..5)).map(|id| Worker { id, ..Worker::default() }).collect();
        let (now, network, newest, history) = Default::default();
        let (name, dispatcher) = (format!("{name} {seed}"), Dispatcher::new(POLICY, 0));
        Self { rng, store, name, jobs, poison, dispatcher, now, workers, network, newest, history }
    }

    /// Loses whatever was not committed, and checks that the store has exactly what counted.
    fn restart(&mut self) {
        self.history.restarts += 1;
        self.dispatcher = Dispatcher::new(POLICY, self.history.restarts << 32);
        let mut stored = BTreeMap::new();
        for (id, task_list) in (0..).map(JobId).zip(&self.jobs) {
            let keys = [0, 1].map(|c| Digest::of(format!("{} {id} {c}", self.name).as_bytes()));
            let mut results = JobResults::stored(task_list.clone(), self.store, &keys).unwrap();
            let note =
                |unit, findings| assert!(stored.insert((id, unit), author(&findings)).is_none());
            let mut backlog = Backlog::default();
            results
                .recover(Undecided::Keep, note, |unit, saved| backlog.push(unit, saved))
                .unwrap();
            if !self.history.failed.contains(&id) {
                self.dispatcher.add_job(id, results, backlog);
            }
        }
        assert_eq!(stored, self.history.counted);
    }

    fn commit(&mut self) {
        for Finished { job, unit, findings } in self.dispatcher.flush().unwrap().unwrap_or_default()
        {
            let earlier = self.history.counted.insert((job, unit), author(&findings));
            assert_eq!(earlier, None, "{unit:?} counted twice");
            let is_newest =
                author(&findings).is_none_or(|lease| lease == self.newest[&(job, unit)]);
            assert!(is_newest, "a stale lease finished {unit:?}");
        }
    }

    fn deliver(&mut self, report: WorkerReport) {
        let is_result = matches!(report, WorkerReport::Sample(..));
        let taken = self.dispatcher.report(report, self.now).unwrap();
        self.history.dropped += usize::from(is_result && !taken);
    }

    fn crash(&mut self, index: usize) {
        self.workers[index] = Worker { id: self.rng.random(), ..Worker::default() };
    }

    /// A worker sends a heartbeat, may take a lease, and advances one sample.
    fn work(&mut self, index: usize, faulty: bool) {
        let worker = &mut self.workers[index];
        if worker.frozen_until > self.now {
            return;
        }
        let (id, leases) = (WorkerId(worker.id), worker.held.iter().map(|grant| grant.lease));
        let updates =
            self.dispatcher.scheduler.heartbeat(id, &leases.collect::<Vec<_>>(), self.now);
        let ends = |grant: &mut Lease| {
            let told = [&updates.revoked, &updates.recalled]
                .iter()
                .any(|list| list.contains(&grant.lease));
            told || grant.samples.is_empty()
        };
        self.network.extend(
            worker.held.extract_if(.., ends).map(|grant| WorkerReport::Release(grant.lease)),
        );
        let capacity = Capacity { threads: 2, free: 1 };
        if worker.held.len() < 2
            && let Some((grant, _)) = self.dispatcher.lease(id, capacity, self.now).unwrap()
        {
            for &sample in &grant.samples {
                let task = (grant.job, Unit { classifier: grant.classifier, sample });
                assert!(!self.history.counted.contains_key(&task), "{task:?} was leased again");
                self.newest.insert(task, grant.lease.0);
            }
            // The reply can be lost.
            worker.held.extend((!faulty || self.rng.random_bool(0.95)).then_some(grant));
        }
        let Some(grant) = worker.held.first_mut() else { return };
        let (lease, sample) = (grant.lease, grant.samples[0]);
        if grant.job == FATAL {
            self.history.late_kills.iter_mut().for_each(|kills| *kills += 1);
            self.crash(index);
        } else if self.poison == Some((grant.job, Unit { classifier: grant.classifier, sample })) {
            self.crash(index);
        } else if self.rng.random_bool(0.1) {
            let saved = vec![SavedState { eps: 1.0, work: 1, is_on_target: false, bytes: vec![1] }];
            self.network.push(WorkerReport::Sample(
                lease,
                sample,
                Progress { saved, ..Progress::default() },
            ));
        } else {
            grant.samples.remove(0);
            self.network.push(WorkerReport::Sample(lease, sample, result(lease.0)));
        }
    }

    fn pass(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        let losses = self.dispatcher.tick(self.now).unwrap();
        self.history.lost_leases += losses.leases.len();
        for job in losses.hopeless {
            self.commit();
            self.dispatcher.remove_job(job);
            self.history.failed.insert(job);
            self.history.false_alarms += usize::from(job != FATAL);
        }
    }

    fn faulty_step(&mut self) {
        let worker = self.rng.random_range(0..self.workers.len());
        let (message, millis) = (self.rng.random_range(0..4), self.rng.random_range(0..3000));
        let has_message = message < self.network.len();
        match self.rng.random_range(0..100) {
            0 => self.restart(),
            1 => self.crash(worker),
            2 => self.workers[worker].frozen_until = self.now + 2 * POLICY.lease_time,
            3 => {
                self.dispatcher.scheduler.leave(WorkerId(self.workers[worker].id), self.now);
                self.crash(worker);
            }
            4..7 if has_message => drop(self.network.remove(message)),
            7..12 if has_message => self.network.push(self.network[message].clone()),
            12..50 if has_message => {
                let report = self.network.remove(message);
                self.deliver(report);
            }
            50..58 => self.commit(),
            58..66 => self.pass(millis),
            _ => self.work(worker, true),
        }
    }

    fn run(mut self) -> History {
        self.restart();
        (0..FAULTY_STEPS).for_each(|_| self.faulty_step());
        let ids = || (0..4).map(JobId);
        self.history.late_kills = (self.jobs.len() == 4).then_some(0);
        for round in 0.. {
            assert!(round < 5000, "the jobs never finish");
            (0..self.workers.len()).for_each(|index| self.work(index, false));
            std::mem::take(&mut self.network).into_iter().for_each(|report| self.deliver(report));
            self.pass(500);
            if !ids().any(|id| self.dispatcher.scheduler.is_running(id)) {
                // A job that bad luck stopped is submitted again.
                if self.history.failed.extract_if(.., |&job| job != FATAL).count() == 0 {
                    break;
                }
                self.commit();
                self.restart();
            }
        }
        self.commit();
        self.restart();
        let tasks: usize =
            self.jobs.iter().take(3).flat_map(|job| &job.samples).map(Vec::len).sum();
        let counted = self.history.counted.keys().filter(|task| task.0 != FATAL);
        assert_eq!(counted.count(), tasks, "a task was lost");
        if let Some(kills) = self.history.late_kills {
            assert!(self.history.failed.contains(&FATAL), "the fatal job must fail");
            assert!(kills <= FATAL_SAMPLES as usize / 2, "it killed {kills} workers");
        }
        let poisoned = self.poison.and_then(|task| self.history.counted.get(&task));
        assert!(poisoned.is_none_or(Option::is_none), "the poisonous sample must end as an error");
        self.history
    }
}

fn simulate(store: &Store, seed: u64, name: &str) -> History {
    let run = std::panic::AssertUnwindSafe(|| World::new(store, seed, name).run());
    std::panic::catch_unwind(run).unwrap_or_else(|_| panic!("replay with SVMCERT_SEED={seed}"))
}

#[test]
fn no_task_is_lost_or_counted_twice() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    if let Ok(seed) = std::env::var("SVMCERT_SEED") {
        return println!("{:#?}", simulate(&store, seed.parse().unwrap(), "replay"));
    }
    let histories: Vec<_> = (0..SCHEDULES).map(|seed| simulate(&store, seed, "first")).collect();
    for seed in 0..20 {
        assert_eq!(
            simulate(&store, seed, "again"),
            histories[seed as usize],
            "seed {seed} replays"
        );
    }
    let total = |count: fn(&History) -> usize| histories.iter().map(count).sum::<usize>();
    let tasks = total(|history| history.counted.len());
    let given_up = total(|history| history.counted.values().filter(|by| by.is_none()).count());
    let (dropped, lost) = (total(|history| history.dropped), total(|history| history.lost_leases));
    let crashes = total(|history| history.restarts as usize - 2);
    println!(
        "{tasks} tasks, {given_up} given up, {dropped} stale, {lost} leases lost, {crashes} crashes"
    );
    assert!([dropped, lost, crashes].iter().all(|&count| count > 1000), "the faults are too mild");
    let (fatal, false_alarms) = (total(|h| h.failed.len()), total(|h| h.false_alarms));
    let most = histories.iter().filter_map(|history| history.late_kills).max();
    println!("{fatal} fatal jobs, with at most {most:?} kills, and {false_alarms} false alarms");
    assert!(fatal > 100 && false_alarms < SCHEDULES as usize / 100);
    assert!(given_up > 100 && given_up < tasks / 100);
}
