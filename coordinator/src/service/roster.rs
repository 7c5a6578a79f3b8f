//! The workers as an operator sees them, the lately lost included.

use std::collections::BTreeMap;
use std::time::Duration;

use svmcert_proto::WorkerId;
use svmcert_proto::v1::worker_status::State;
use svmcert_proto::v1::{HeartbeatRequest, WorkerStatus};

use crate::PaceMeter;
use crate::scheduler::Time;

/// Heartbeats come at least once a second, so by now several have been missed.
pub(super) const SILENT_AFTER: Duration = Duration::from_secs(3);
const FORGET_AFTER: Duration = Duration::from_secs(600);
const MAX_TEXT_CHARACTERS: usize = 255;

struct Entry {
    status: WorkerStatus,
    seen: Time,
    /// When it last held a lease.
    worked: Option<Time>,
    meter: PaceMeter,
}

pub(super) struct Roster {
    lease_time: Duration,
    workers: BTreeMap<WorkerId, Entry>,
}

impl Roster {
    pub fn new(lease_time: Duration) -> Self {
        Self { lease_time, workers: BTreeMap::new() }
    }

    pub fn heartbeat(&mut self, beat: &HeartbeatRequest, now: Time) {
        let text = |text: &str| text.chars().take(MAX_TEXT_CHARACTERS).collect();
        let entry = self.workers.entry(WorkerId(beat.worker)).or_insert_with(|| {
            let (id, host, device) = (beat.worker, text(&beat.host), text(&beat.device));
            let status =
                WorkerStatus { id, host, device, threads: beat.threads, ..Default::default() };
            Entry { status, seen: now, worked: None, meter: PaceMeter::new(now) }
        });
        entry.seen = now;
        if !beat.leases.is_empty() {
            entry.worked = Some(now);
        } else if !entry.is_working() {
            entry.meter = PaceMeter::new(now);
        }
    }

    pub fn credit(&mut self, worker: WorkerId, tasks: u64, now: Time) {
        if let Some(entry) = self.workers.get_mut(&worker) {
            (entry.seen, entry.worked) = (now, Some(now));
            entry.status.finished_tasks += tasks;
            entry.meter.record(tasks, now);
        }
    }

    pub fn leave(&mut self, worker: WorkerId) {
        self.workers.remove(&worker);
    }

    pub fn forget_old(&mut self, now: Time) {
        self.workers.retain(|_, entry| now - entry.seen <= FORGET_AFTER.max(self.lease_time));
    }

    fn state(&self, entry: &Entry, now: Time) -> State {
        match now - entry.seen {
            silence if silence > self.lease_time => State::Lost,
            silence if silence > SILENT_AFTER => State::Silent,
            _ if entry.is_working() => State::Working,
            _ => State::Idle,
        }
    }

    /// The workers that are not lost.
    pub fn connected(&self, now: Time) -> impl Iterator<Item = WorkerId> {
        let is_there = move |own: &(_, &Entry)| self.state(own.1, now) != State::Lost;
        self.workers.iter().filter(is_there).map(|(&id, _)| id)
    }

    /// How many workers are in one of the states.
    pub fn count(&self, states: &[State], now: Time) -> u64 {
        self.workers.values().filter(|entry| states.contains(&self.state(entry, now))).count()
            as u64
    }

    /// With no job running, a worker cannot be between two batches, so it is idle at once.
    pub fn list(&self, now: Time, has_jobs: bool) -> Vec<WorkerStatus> {
        let describe = |entry: &Entry| {
            let state = match self.state(entry, now) {
                State::Working if !has_jobs => State::Idle,
                state => state,
            };
            let rate = entry.meter.pace(0, now).tasks_per_second;
            WorkerStatus {
                state: state.into(),
                tasks_per_second: if state == State::Working { rate } else { 0.0 },
                silent_seconds: (now - entry.seen).as_secs_f64(),
                ..entry.status.clone()
            }
        };
        self.workers.values().map(describe).collect()
    }
}

impl Entry {
    /// A heartbeat can fall between two batches.
    fn is_working(&self) -> bool {
        self.worked.is_some_and(|worked| self.seen - worked < SILENT_AFTER / 2)
    }
}
