//! Carries reports from the solver's threads to whoever records them, in groups.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use svmcert_proto::WorkerReport;

/// Solvers wait while this many bytes are unsent, so a slow disk or network cannot fill memory.
const CAPACITY: usize = 16 << 20;

#[derive(Debug, Default)]
struct Contents {
    reports: Vec<WorkerReport>,
    size: usize,
    urgent: bool,
    closed: bool,
}

/// Reports in the order that they were made.
#[derive(Debug, Default)]
pub struct Outbox {
    contents: Mutex<Contents>,
    urgent: Condvar,
    emptied: Condvar,
}

impl Outbox {
    /// Adds a report, once there is room.
    pub fn push(&self, report: WorkerReport) {
        let size = report.size();
        let mut contents = self.contents.lock();
        self.emptied.wait_while(&mut contents, |c| c.size >= CAPACITY && !c.closed);
        contents.size += size;
        let can_wait =
            matches!(&report, WorkerReport::Sample(_, _, progress) if progress.saved.is_empty());
        if !can_wait || contents.size >= CAPACITY / 4 {
            contents.urgent = true;
            self.urgent.notify_one();
        }
        contents.reports.push(report);
    }

    /// Says that no more reports will be made, or that none will be read.
    pub fn close(&self) {
        self.contents.lock().closed = true;
        self.urgent.notify_all();
        self.emptied.notify_all();
    }

    /// Takes everything once a batch ends, a checkpoint arrives or `wait` runs out.
    /// None if it is closed and empty.
    pub fn take(&self, wait: Duration) -> Option<Vec<WorkerReport>> {
        let mut contents = self.contents.lock();
        self.urgent.wait_while_for(&mut contents, |c| !c.urgent && !c.closed, wait);
        (contents.size, contents.urgent) = (0, false);
        self.emptied.notify_all();
        // Growing from nothing would copy each report several times.
        let room = Vec::with_capacity(contents.reports.capacity());
        let reports = std::mem::replace(&mut contents.reports, room);
        (!contents.closed || !reports.is_empty()).then_some(reports)
    }
}
