//! What a local run and a cluster's client share: the folder, what it already holds, and the report.

use std::path::Path;

use svmcert_common::Progress;
use svmcert_coordinator::scheduler::Backlog;
use svmcert_proto::{Digests, Unit};
use svmcert_report::{Report, Summary};
use svmcert_store::{JobResults, Store, Undecided};

use crate::collect::Collector;
use crate::folder::{self, Folder};
use crate::{Error, Run, RunOptions};

pub(crate) struct Session<'a> {
    pub store: Option<Store>,
    pub results: JobResults,
    pub collector: Collector<'a>,
}

/// A job's results, in the folder if there is one.
pub(crate) fn open_results(
    run: &Run,
    out: Option<(&Path, &Digests)>,
    options: &RunOptions,
) -> Result<(Option<Folder>, JobResults), Error> {
    let job = &*run.job;
    let Some((out, digests)) = out else { return Ok((None, JobResults::in_memory(job.into()))) };
    if let Some(cache) = &options.cache {
        let (store, results) = cache.results(job, digests)?;
        return Ok((Some(Folder { store, foreign: Vec::new() }), results));
    }
    let folder = folder::open(out, run, digests)?;
    let results = JobResults::stored(job.into(), &folder.store, &digests.keys(job))?;
    Ok((Some(folder), results))
}

impl<'a> Session<'a> {
    /// Opens the folder and takes what it has finished. Returns the samples that are left.
    pub fn open(
        run: &'a Run,
        out: Option<(&Path, &Digests)>,
        options: &'a RunOptions,
    ) -> Result<(Self, Backlog), Error> {
        Self::with(run, out, options, open_results(run, out, options)?)
    }

    /// For a cluster's job from which results were withdrawn. The folder may have fetched those, and
    /// cannot tell which they are, so it takes everything from the cluster again.
    pub fn open_emptied(
        run: &'a Run,
        out: Option<(&Path, &Digests)>,
        options: &'a RunOptions,
    ) -> Result<Self, Error> {
        tracing::warn!("a worker failed the coordinator's check, so its results were withdrawn");
        let (folder, results) = open_results(run, out, options)?;
        Ok(Self::with(run, out, options, (folder, results.emptied()?))?.0)
    }

    fn with(
        run: &'a Run,
        out: Option<(&Path, &Digests)>,
        options: &'a RunOptions,
        (folder, mut results): (Option<Folder>, JobResults),
    ) -> Result<(Self, Backlog), Error> {
        let report = Report::new(&run.job, run.metadata.clone(), out.map(|out| out.0))?;
        let foreign = folder.as_ref().map_or(&[][..], |folder| &folder.foreign);
        let report = report.with_history(&options.history).without(foreign);
        let mut collector = Collector::new(&run.job, report);
        collector.reviewer = options.reviewer.clone();
        // Writing as it goes keeps finished samples out of memory.
        let (mut written, mut backlog) = (Ok(()), Backlog::default());
        let finished = |unit, found| {
            collector.add(unit, found);
            if written.is_ok() {
                written = collector.advance();
            }
        };
        results
            .recover(Undecided::Retry, finished, |unit, has_state| backlog.push(unit, has_state))?;
        written?;
        let status = &mut collector.status;
        status.reused = status.done;
        if status.done > 0 {
            tracing::info!("reusing {} of {} tasks from an earlier run", status.done, status.total);
        }
        Ok((Self { store: folder.map(|folder| folder.store), results, collector }, backlog))
    }

    pub fn is_stored(&self) -> bool {
        self.store.is_some()
    }

    /// Takes a sample from a cluster, unless it is already finished here or other proofs made it.
    pub fn import(&mut self, unit: Unit, progress: Progress) -> Result<(), Error> {
        if progress.findings.is_current()
            && self.collector.awaits(unit)
            && let Some(findings) = self.results.adopt(unit, progress)?
        {
            self.collector.add(unit, findings);
        }
        Ok(())
    }

    /// Ends a group of imports.
    pub fn commit(&mut self) -> Result<(), Error> {
        self.results.flush()?;
        self.store.as_ref().map_or(Ok(()), Store::sync)?;
        Ok(self.collector.advance()?)
    }

    /// Writes the outputs. The folder stays locked until they are in place.
    pub fn finish(self) -> Result<Summary, Error> {
        Ok(self.collector.finish(self.results.into_started())?)
    }
}
