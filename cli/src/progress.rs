//! A progress bar on a terminal, and an occasional log line anywhere else.

use std::io::IsTerminal;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use svmcert_coordinator::PaceMeter;
use svmcert_engine::job_status::Row;
use svmcert_engine::{JobStatus, RunStatus, number, printable};

use crate::status::{outlook, percent, worker_count};

/// Hidden until a run has lasted [`SHOW_AFTER`].
pub static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

const SHOW_AFTER: Duration = Duration::from_millis(300);
const LOG_EVERY: Duration = Duration::from_secs(30);

/// Shows one run's progress until it is dropped.
pub struct ProgressDisplay {
    /// What is counted, and how many tasks make one.
    unit: (&'static str, u64),
    started: Instant,
    logged: Instant,
    /// For a local run: its pace, and the tasks that this has counted.
    meter: (PaceMeter, u64),
}

impl ProgressDisplay {
    pub fn new(unit: &'static str, tasks_each: u64) -> Self {
        let (now, meter) = (Instant::now(), (PaceMeter::new(Duration::ZERO), 0));
        Self { unit: (unit, tasks_each), started: now, logged: now, meter }
    }

    pub fn show(&mut self, status: &RunStatus) {
        let (elapsed, (unit, each)) = (self.started.elapsed(), self.unit);
        if elapsed < SHOW_AFTER || !tracing::enabled!(tracing::Level::INFO) {
            return;
        }
        let (done, total) = (HumanCount(status.done / each), HumanCount(status.total / each));
        let mut message = format!("{done} of {total} {unit}");
        let ((meter, counted), solved) = (&mut self.meter, status.done - status.reused);
        meter.record(solved.saturating_sub(std::mem::replace(counted, solved)), elapsed);
        let local = meter.pace(status.total - status.done, elapsed);
        let pace = status.cluster.as_ref().map_or(Some(local), |job| job.pace);
        message.extend(pace.as_ref().and_then(outlook).map(|outlook| format!(", {outlook}")));
        message.extend(status.cluster.as_ref().map(live_counts));
        if std::io::stderr().is_terminal() {
            if BAR.is_hidden() {
                let style = ProgressStyle::with_template("{elapsed:>4} {bar:24} {wide_msg}");
                BAR.set_style(style.expect("the template is valid"));
                BAR.set_length(status.total);
                BAR.set_draw_target(ProgressDrawTarget::stderr());
            }
            BAR.set_message(message);
            BAR.set_position(status.done);
        } else if self.logged.elapsed() >= LOG_EVERY {
            self.logged = Instant::now();
            tracing::info!("{message}");
        }
    }
}

/// The workers, and the share proved so far for the classifier under way.
fn live_counts(job: &JobStatus) -> String {
    let mut text = format!(", {}", worker_count(job));
    if let Some(current) =
        job.classifiers.iter().rfind(|own| own.finished > 0 && !own.rows.is_empty())
    {
        let proved =
            |row: &Row| format!("{} at {}", percent(row.robust, current.finished), number(row.eps));
        let shares: Vec<_> = current.rows.iter().map(proved).collect();
        text += &format!("; {} robust: {}", printable(&current.name), shares.join(", "));
    }
    text
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        BAR.finish_and_clear();
        // An audit's next check uses it again.
        BAR.set_draw_target(ProgressDrawTarget::hidden());
        BAR.reset();
    }
}
