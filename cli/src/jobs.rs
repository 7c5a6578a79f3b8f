//! `jobs` and `workers`.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::{Duration, Instant};

use svmcert_engine::job_status::State;
use svmcert_engine::{Cluster, Device, Engine, JobId};

use crate::args::{ClientArgs, JobsCommand};
use crate::commands::conclude;
use crate::failure::Failure;
use crate::signals::stop_flag;
use crate::status;
use crate::terminal::print;

const REFRESH: Duration = Duration::from_millis(500);
/// A log gets fewer frames than a terminal.
const LOG_EVERY: Duration = Duration::from_secs(5);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

pub fn run(command: JobsCommand) -> Result<(), Failure> {
    let open = |client: &ClientArgs| Cluster::open(&client.cluster, Arc::default());
    match command {
        JobsCommand::List(client) => print(&status::list(&open(&client)?.list()?)),
        JobsCommand::Show(job) => print(&status::show(&open(&job.client)?.status(job.id)?)),
        JobsCommand::Watch { id, client } => watch(&open(&client)?, id),
        JobsCommand::Cancel(job) => print(&status::list(&[open(&job.client)?.cancel(job.id)?])),
        JobsCommand::Delete(job) => Ok(open(&job.client)?.delete(job.id)?),
        JobsCommand::Fetch { job, out, json } => {
            let cluster = Cluster::open(&job.client.cluster, stop_flag()?)?;
            let summary =
                Engine::new(None, Device::Cpu)?.fetch(&cluster, job.id, out.as_deref())?;
            conclude(&summary, json, "`svmcert jobs show` says whether the job is still running")
        }
    }
}

pub fn workers(client: &ClientArgs) -> Result<(), Failure> {
    print(&status::workers(&Cluster::open(&client.cluster, Arc::default())?.workers()?))
}

/// Shows one job, or every job that runs meanwhile, until none of them is running.
fn watch(cluster: &Cluster, id: Option<JobId>) -> Result<(), Failure> {
    let (is_terminal, mut seen) = (std::io::stdout().is_terminal(), BTreeSet::new());
    let mut due = Instant::now();
    loop {
        let (text, jobs) = if let Some(id) = id {
            let job = cluster.status(id)?;
            (status::show(&job), vec![job])
        } else {
            let mut jobs = cluster.list()?;
            let running = jobs.iter().filter(|job| job.state() == State::Running);
            seen.extend(running.map(|job| job.id.clone()));
            jobs.retain(|job| seen.contains(&job.id));
            (
                if jobs.is_empty() { "No job is running.\n".into() } else { status::list(&jobs) },
                jobs,
            )
        };
        let has_ended = jobs.iter().all(|job| job.state() != State::Running);
        if is_terminal || has_ended || Instant::now() >= due {
            let start = if is_terminal { CLEAR_SCREEN } else { "" };
            print(&format!("{start}{text}\n{}\n", status::workers(&cluster.workers()?)))?;
            due = Instant::now() + LOG_EVERY;
        }
        if has_ended {
            let unfinished = jobs.into_iter().find(|job| job.state() != State::Finished);
            return unfinished.map_or(Ok(()), |job| Err(Failure::JobUnfinished(job.id)));
        }
        std::thread::sleep(REFRESH);
    }
}
