//! `jobs`.

use std::time::{Duration, SystemTime};

use indicatif::HumanDuration;
use svmcert_engine::job_status::{Classifier, Row};
use svmcert_engine::{Cluster, Device, Engine, JobStatus, number, printable};

use crate::args::{ClientArgs, JobsCommand};
use crate::commands::conclude;
use crate::failure::Failure;
use crate::progress::percent;
use crate::signals::stop_flag;
use crate::terminal::print;

pub fn run(command: JobsCommand) -> Result<(), Failure> {
    let stop = stop_flag()?;
    let open = |client: &ClientArgs| Cluster::open(&client.cluster, stop);
    match command {
        JobsCommand::List(client) => print(&list(&open(&client)?.list()?)),
        JobsCommand::Show(job) => print(&show(&open(&job.client)?.status(job.id)?)),
        JobsCommand::Cancel(job) => print(&list(&[open(&job.client)?.cancel(job.id)?])),
        JobsCommand::Delete(job) => Ok(open(&job.client)?.delete(job.id)?),
        JobsCommand::Fetch { job, out, json } => {
            let engine = Engine::new(None, Device::Cpu)?;
            let summary = engine.fetch(&open(&job.client)?, job.id, out.as_deref())?;
            conclude(&summary, json, "`svmcert jobs show` says whether the job is still running")
        }
    }
}

fn list(jobs: &[JobStatus]) -> String {
    let line = |[id, state, tasks, done, age, name]: [String; 6]| {
        format!("{id:<16}  {state:<9}  {tasks:>12}  {done:>7}  {age:<14}  {name}\n")
    };
    let cells = |job: &JobStatus| {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let age = now.saturating_sub(Duration::from_secs(job.submitted));
        [
            printable(&job.id),
            format!("{:?}", job.state()).to_lowercase(),
            job.tasks.to_string(),
            percent(job.finished_tasks, job.tasks),
            format!("{} ago", HumanDuration(age)),
            printable(&job.name),
        ]
    };
    let head = ["job", "state", "tasks", "done", "submitted", "classifier"].map(String::from);
    [head].into_iter().chain(jobs.iter().map(cells)).map(line).collect()
}

fn show(job: &JobStatus) -> String {
    let classifiers: String = job.classifiers.iter().map(counts).collect();
    format!("{}\nWorkers: {}\n{classifiers}", list(std::slice::from_ref(job)), job.workers)
}

fn counts(Classifier { name, samples, finished, rows }: &Classifier) -> String {
    let line = |cells: [String; 6]| cells.map(|cell| format!("{cell:>12}")).concat() + "\n";
    let cells = |&Row { eps, robust, vulnerable, unknown, errors }: &Row| {
        let [a, b, c, d] = [robust, vulnerable, unknown, errors].map(|count| count.to_string());
        [number(eps), a, b, c, d, percent(robust, *finished)]
    };
    let head = ["eps", "robust", "vulnerable", "unknown", "errors", "so far"].map(String::from);
    let table: String = [head].into_iter().chain(rows.iter().map(cells)).map(line).collect();
    format!("\n{}: {finished} of {samples} samples finished\n{table}", printable(name))
}
