//! What Prometheus scrapes.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

pub(super) const PATH: &str = "/metrics";
pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Declares each metric's field, name and help once.
macro_rules! metrics {
    ($($field:ident: $kind:ident, $name:literal, $help:literal;)+) => {
        #[derive(Debug, Default)]
        pub(super) struct Metrics {
            $(pub $field: $kind,)+
        }

        impl Metrics {
            pub fn to_text(&self) -> String {
                let (mut registry, mut text) = (Registry::with_prefix("svmcert"), String::new());
                $(registry.register($name, $help, self.$field.clone());)+
                prometheus_client::encoding::text::encode(&mut text, &registry)
                    .expect("a string accepts every write");
                text
            }
        }
    };
}

metrics! {
    backlog: Gauge, "backlog_tasks", "Unfinished tasks of running jobs";
    jobs: Gauge, "running_jobs", "Jobs with unfinished tasks";
    workers: Gauge, "workers", "Workers heard from within the lease time";
    leases: Gauge, "leases", "Batches that workers hold";
    finished: Counter, "finished_tasks", "Tasks recorded durably";
    checkpoints: Counter, "checkpoints", "Checkpoints received with the solver's state";
    lost_leases: Counter, "lost_leases", "Leases that ran out";
    dropped: Counter, "dropped_reports", "Results and checkpoints that were stale or repeated";
    rejected: Counter, "rejected_results", "Results whose counterexample or class did not replay";
    confirmed: Counter, "confirmed_results", "Results that the checker confirmed";
    failed_checks: Counter, "failed_checks", "Results that the checker did not confirm";
    unsupported: Counter, "unsupported_checks", "Picked results that were beyond the checker";
    withdrawn: Counter, "withdrawn_samples", "Samples to solve again because their worker failed a check";
    distrusted: Gauge, "distrusted_workers", "Connected workers that have failed a check";
    refused: Counter, "refused_calls", "Calls with a missing, wrong or wrong-role credential";
}
