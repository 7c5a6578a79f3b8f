//! What a local run and a cluster's client share: the folder, what it already holds, and the report.

use std::path::Path;

use svmcert_common::Progress;
use svmcert_coordinator::scheduler::{Backlog, Unit};
use svmcert_coordinator::store::Store;
use svmcert_coordinator::{Book, Undecided};
use svmcert_proto::Digests;
use svmcert_report::{Report, Summary};

use crate::collect::Collector;
use crate::folder::{self, Folder};
use crate::{Error, Run, RunOptions};

pub(crate) struct Session<'a> {
    pub store: Option<Store>,
    pub book: Book,
    pub collector: Collector<'a>,
}

/// A job's book, in the folder if there is one.
pub(crate) fn open_book(
    run: &Run,
    out: Option<(&Path, &Digests)>,
    options: &RunOptions,
) -> Result<(Option<Folder>, Book), Error> {
    let job = &*run.job;
    let Some((out, digests)) = out else { return Ok((None, Book::in_memory(job.into()))) };
    if let Some(cache) = &options.cache {
        let (store, book) = cache.book(job, digests)?;
        return Ok((Some(Folder { store, has_foreign_page: false }), book));
    }
    let folder = folder::open(out, run, digests)?;
    let book = Book::stored(job.into(), &folder.store, &digests.keys(job))?;
    Ok((Some(folder), book))
}

impl<'a> Session<'a> {
    /// Opens the folder and takes what it has finished. Returns the samples that are left.
    pub fn open(
        run: &'a Run,
        out: Option<(&Path, &Digests)>,
        options: &'a RunOptions,
    ) -> Result<(Self, Backlog), Error> {
        let (folder, mut book) = open_book(run, out, options)?;
        let report = Report::new(&run.job, run.metadata.clone(), out.map(|out| out.0))?;
        let report = match folder {
            Some(Folder { has_foreign_page: true, .. }) => report.without_page(),
            _ => report.with_history(&options.history),
        };
        let mut collector = Collector::new(&run.job, report);
        collector.reviewer = options.reviewer.clone();
        // Writing as it goes keeps finished samples out of memory.
        let mut written = Ok(());
        let backlog = book.recover(Undecided::Retry, |unit, found| {
            collector.add(unit, found);
            if written.is_ok() {
                written = collector.advance();
            }
        })?;
        written?;
        let status = &mut collector.status;
        status.reused = status.done;
        if status.done > 0 {
            tracing::info!("reusing {} of {} tasks from an earlier run", status.done, status.total);
        }
        Ok((Self { store: folder.map(|folder| folder.store), book, collector }, backlog))
    }

    pub fn is_stored(&self) -> bool {
        self.store.is_some()
    }

    /// Takes a sample from a cluster, unless it is already finished here or other proofs made it.
    pub fn import(&mut self, unit: Unit, progress: Progress) -> Result<(), Error> {
        if progress.findings.is_current() && self.collector.awaits(unit) {
            let stage = self.book.stage(&progress);
            if let Some(findings) = self.book.put(unit, progress, stage)? {
                self.collector.add(unit, findings);
            }
        }
        Ok(())
    }

    /// Ends a group of imports.
    pub fn commit(&mut self) -> Result<(), Error> {
        self.book.flush()?;
        self.store.as_ref().map_or(Ok(()), Store::sync)?;
        Ok(self.collector.advance()?)
    }

    /// Writes the outputs. The folder stays locked until they are in place.
    pub fn finish(self) -> Result<Summary, Error> {
        Ok(self.collector.finish(self.book.into_started())?)
    }
}
