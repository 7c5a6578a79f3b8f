//! A cluster's jobs and workers as text.

use std::time::{Duration, SystemTime};

use indicatif::{HumanCount, HumanDuration};
use svmcert_engine::job_status::{Classifier, Row};
use svmcert_engine::{Checks, JobStatus, Pace, WorkerId, WorkerStatus, number, printable, share};

/// A shorter wait for a result is not worth a mention.
const NOTABLE_QUIET_SECONDS: f64 = 5.0;

pub fn percent(count: u64, total: u64) -> String {
    if total == 0 { "-".to_owned() } else { share(100.0 * count as f64 / total as f64) }
}

fn seconds(seconds: f64) -> HumanDuration {
    HumanDuration(Duration::try_from_secs_f64(seconds.min(1e10)).unwrap_or_default())
}

fn rate(per_second: f64) -> String {
    if per_second < 100.0 {
        format!("{per_second:.2}")
    } else {
        HumanCount(per_second as u64).to_string()
    }
}

/// The time left, or that work has stalled. None while it is too early to say.
pub fn outlook(pace: &Pace) -> Option<String> {
    let stall = || format!("no result for {}", seconds(pace.quiet_seconds));
    let left = pace.seconds_left.map(|left| format!("{} left", seconds(left)));
    left.or_else(|| (pace.quiet_seconds >= NOTABLE_QUIET_SECONDS).then(stall))
}

pub fn worker_count(job: &JobStatus) -> String {
    let live = match job.workers {
        0 => "no workers".to_owned(),
        1 => "1 worker".to_owned(),
        count => format!("{count} workers"),
    };
    if job.silent_workers == 0 { live } else { format!("{live}, {} silent", job.silent_workers) }
}

/// A line for each job, and under it how it is going or why it failed.
pub fn list(jobs: &[JobStatus]) -> String {
    let line = |[id, state, tasks, done, age, name]: [String; 6]| {
        format!("{id:<16}  {state:<9}  {tasks:>12}  {done:>7}  {age:<14}  {name}\n")
    };
    let lines = |job: &JobStatus| {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let age = now.saturating_sub(Duration::from_secs(job.submitted));
        let cells = [
            printable(&job.id),
            format!("{:?}", job.state()).to_lowercase(),
            job.tasks.to_string(),
            percent(job.finished_tasks.saturating_sub(job.failed_tasks), job.tasks),
            format!("{} ago", HumanDuration(age)),
            printable(&job.name),
        ];
        line(cells) + &remarks(job).map(|remark| format!("  {remark}\n")).collect::<String>()
    };
    let head = ["job", "state", "tasks", "done", "submitted", "classifier"].map(String::from);
    line(head) + &jobs.iter().map(lines).collect::<String>()
}

fn remarks(job: &JobStatus) -> impl Iterator<Item = String> {
    let progress = job.pace.map(|pace| {
        let rate =
            pace.seconds_left.map(|_| format!("{} tasks a second", rate(pace.tasks_per_second)));
        let parts = [rate, outlook(&pace), Some(worker_count(job))];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    });
    let failure = (!job.cause.is_empty()).then(|| match job.failed_tasks {
        0 => printable(&job.cause),
        failed => format!("{failed} of its tasks failed: {}", printable(&job.cause)),
    });
    progress.into_iter().chain(failure).chain(job.checks.iter().flat_map(failed_checks))
}

fn failed_checks(checks: &Checks) -> impl Iterator<Item = String> {
    let failed = (checks.failed > 0).then(|| {
        format!("{} of its results failed a check: {}", checks.failed, printable(&checks.fault))
    });
    let withdrawn = (!checks.withdrawn_workers.is_empty()).then(|| {
        let workers = checks.withdrawn_workers.iter().map(|&id| WorkerId(id).to_string());
        let (samples, workers) = (checks.withdrawn_samples, Vec::from_iter(workers).join(", "));
        format!("{samples} samples are solved again, because a check failed for worker {workers}")
    });
    let all = "every result is checked, because two workers failed on one sample";
    let unsupported = (checks.unsupported > 0).then(|| {
        format!("{} of its results were picked, but could not be checked", checks.unsupported)
    });
    unsupported
        .into_iter()
        .chain(failed)
        .chain(withdrawn)
        .chain(checks.checks_all.then(|| all.to_owned()))
}

/// One job, with the counts of each classifier.
pub fn show(job: &JobStatus) -> String {
    let classifiers: String = job.classifiers.iter().map(counts).collect();
    let (head, workers) = (list(std::slice::from_ref(job)), job.workers);
    let confirmed = job.checks.as_ref().map_or(0, |checks| checks.confirmed);
    format!("{head}\nWorkers: {workers}\nResults checked and confirmed: {confirmed}\n{classifiers}")
}

fn counts(Classifier { name, samples, finished, rows }: &Classifier) -> String {
    let line = |cells: [String; 6]| cells.map(|cell| format!("{cell:>12}")).concat() + "\n";
    let cells = |&Row { eps, robust, vulnerable, unknown, errors }: &Row| {
        let [a, b, c, d] = [robust, vulnerable, unknown, errors].map(|count| count.to_string());
        [number(eps), a, b, c, d, percent(robust, *finished)]
    };
    let head = ["eps", "robust", "vulnerable", "unknown", "errors", "so far"].map(String::from);
    // A job that finds ranges has no verdicts to count.
    let head = Some(head).filter(|_| !rows.is_empty());
    let table: String = head.into_iter().chain(rows.iter().map(cells)).map(line).collect();
    format!("\n{}: {finished} of {samples} samples finished\n{table}", printable(name))
}

pub fn workers(workers: &[WorkerStatus]) -> String {
    if workers.is_empty() {
        return "No workers are connected.\n".to_owned();
    }
    let line = |[id, state, device, threads, tasks, rate, contact, host]: [String; 8]| {
        let counts = format!("{threads:>7}  {tasks:>12}  {rate:>9}");
        format!("{id:<16}  {state:<10}  {device:<7}  {counts}  {contact:<14}  {host}\n")
    };
    let cells = |worker: &WorkerStatus| {
        [
            WorkerId(worker.id).to_string(),
            match worker.is_distrusted {
                true => "distrusted".to_owned(),
                false => format!("{:?}", worker.state()).to_lowercase(),
            },
            printable(&worker.device),
            worker.threads.to_string(),
            worker.finished_tasks.to_string(),
            rate(worker.tasks_per_second),
            format!("{} ago", seconds(worker.silent_seconds)),
            printable(&worker.host),
        ]
    };
    let head = ["worker", "state", "device", "threads", "tasks", "tasks/s", "last contact", "host"];
    [head.map(String::from)].into_iter().chain(workers.iter().map(cells)).map(line).collect()
}
