//! An audit from start to end.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use svmcert_engine::{Cache, Cluster, Engine, RecordedRun, Run, RunOptions, RunStatus, printable};
use svmcert_store::atomic::{self, Readers};

use crate::assess::Assessor;
use crate::baseline::Baseline;
use crate::check::Check;
use crate::evaluate::evaluate_certificates;
use crate::gate::GateKind;
use crate::history::{self, HistoryFolder};
use crate::model::{AuditedModel, ClassifierKey};
use crate::outcome::CheckOutcome;
use crate::trend::{INDEX, Listing, RunIndex, histories};
use crate::{Audit, AuditOutcome, AuditStatus, Error, LineError};

/// The most characters of a check's name that its folder takes.
const FOLDER_NAME: usize = 64;

/// Where an audit runs, and what it is compared with.
#[derive(Debug, Clone)]
pub struct AuditOptions {
    /// The folder with its history.
    pub out: PathBuf,
    /// Whether to let drops pass, so that this run can become the baseline.
    pub accept: bool,
    /// Whether it is an error that no run has passed yet.
    pub require_baseline: bool,
    /// For each check's run. The audit sets the folder, the cache and the history.
    pub run: RunOptions,
}

impl Audit {
    /// Makes `latest` in `out` say that the audit of `file` has no result, and why. Call it before
    /// anything can fail, so that an earlier pass is never taken for this run's.
    pub fn mark_unfinished(file: &Path, out: &Path, why: &str) -> Result<(), Error> {
        if !history::has_latest(out) {
            return Ok(());
        }
        let history = HistoryFolder::open(out)?;
        let (name, unfinished) = (file.display().to_string(), Some(why.to_owned()));
        let outcome = AuditOutcome {
            folder: history.start_unfinished()?,
            error: None,
            run: history.run.clone(),
            notes: Vec::from_iter(
                history.runs.last().map(|run| format!("The run before is {run}.")),
            ),
            checks: vec![CheckOutcome { name, unfinished, ..Default::default() }],
        };
        write(&outcome.folder, &outcome, &[])
    }

    /// Validates every check, runs them in turn, and adds a dated folder to the history. `watch` gets
    /// the position and the progress of the check under way.
    pub fn run(
        &self,
        engine: &Engine,
        options: &AuditOptions,
        watch: &mut dyn FnMut(usize, &RunStatus),
    ) -> Result<AuditOutcome, Error> {
        let stop = &*options.run.stop;
        let (listings, mut loaded) = self.validate(engine, &options.run)?;
        let history = HistoryFolder::open(&options.out)?;
        let (baseline, mut notes) = baseline(&history, options)?;
        let audit_file = self.path.canonicalize().ok().map(|path| path.display().to_string());
        self.check_owner(&baseline, &options.out)?;
        let pairing = baseline.pair(&listings.iter().flat_map(|l| &l.models).collect::<Vec<_>>());
        notes.extend(pairing.gone.iter().map(|gone| {
            format!("Run {} had {}, and this one does not.", gone.run, gone.subject.name)
        }));
        let (cache, draft) = (Cache::open(&history.cache())?, history.start_draft()?);
        let mut assessor = Assessor::new(&history, &draft, options.accept)?;

        let (mut checks, mut error, mut rest) = (Vec::new(), None, &pairing.predecessors[..]);
        for (at, history) in histories(&history, &listings).into_iter().enumerate() {
            let (check, listing) = (&self.checks[at], &listings[at]);
            let own = rest.split_off(..listing.models.len()).expect("each model is paired");
            let mut outcome = CheckOutcome {
                name: listing.name.clone(),
                folder: listing.folder.clone(),
                history: history.clone(),
                ..Default::default()
            };
            let attempt = || {
                let name = printable(&listing.name);
                tracing::info!("check {} of {}: {name}", at + 1, listings.len());
                let run =
                    loaded.take().map_or_else(|| self.reload(engine, at, listing, stop), Ok)?;
                let (out, cache) = (Some(draft.join(&listing.folder)), Some(cache.clone()));
                let options = RunOptions { out, cache, history, ..options.run.clone() };
                let summary = engine.run(&run, &options, &mut |progress| watch(at, progress))?;
                if summary.complete {
                    assessor.assess((check, listing), (&run, &summary), own, &mut outcome)?;
                }
                if summary.complete && check.request.settings.certificates {
                    let recorded = RecordedRun::read(&draft.join(&listing.folder))?;
                    let report =
                        engine.check(&recorded, &run, stop, &mut |done| watch(at, done))?;
                    outcome.add_gate(evaluate_certificates(&report));
                }
                Ok::<_, Error>(summary)
            };
            let is_stopped = error.is_some() || stop.load(Ordering::Relaxed);
            match (!is_stopped).then(attempt) {
                None => outcome.unfinished = Some("the audit stopped before this check".to_owned()),
                Some(Err(cause)) => outcome.unfinished = Some(error.insert(cause).to_string()),
                Some(Ok(summary)) => {
                    let why = "some tasks failed or have not finished";
                    outcome.unfinished = (!summary.complete).then(|| why.to_owned());
                    outcome.summary = Some(summary);
                }
            }
            checks.push(outcome);
        }

        let has_drop_gate = self.checks.iter().any(Check::has_drop_gate);
        let gated = pairing.gone.iter().filter(|gone| gone.has_drop_gate.unwrap_or(has_drop_gate));
        checks.extend(gated.map(|gone| assessor.removed(&gone.subject)));
        let records = assessor.finish()?;
        let (folder, run) = (history.root.join(&history.run), history.run.clone());
        let outcome = AuditOutcome { folder, error, run, notes, checks };
        write(&draft, &outcome, &listings)?;
        let passed = outcome.status() == AuditStatus::Passed;
        history.publish(&draft, passed.then(|| pairing.next_baseline(records, audit_file)))?;
        Ok(outcome)
    }

    /// Refuses the history of another audit, whose baseline this one would replace. A file that
    /// has been moved or copied is the same audit.
    fn check_owner(&self, baseline: &Baseline, out: &Path) -> Result<(), Error> {
        let Some(owner) = &baseline.audit_file else { return Ok(()) };
        match (fs::read(owner), fs::read(&self.path)) {
            (Ok(theirs), Ok(ours)) if theirs != ours => {
                Err(Error::OtherAudit { out: out.to_owned(), owner: owner.clone() })
            }
            _ => Ok(()),
        }
    }

    /// Reads every check's files. Only the first check's are kept, so memory holds one or two checks.
    fn validate(
        &self,
        engine: &Engine,
        options: &RunOptions,
    ) -> Result<(Vec<Listing>, Option<Run>), Error> {
        if let Some(access) = &options.cluster {
            Cluster::open(access, Arc::clone(&options.stop))?;
        }
        let mut names: HashSet<_> = self.checks.iter().filter_map(|c| c.name.clone()).collect();
        let (mut listings, mut first, mut folders) = (Vec::new(), None, HashSet::new());
        for (at, check) in self.checks.iter().enumerate() {
            let run = self.load(engine, check, &options.stop)?;
            let models = AuditedModel::all(check, at, &run, self.folder());
            let name = check.name.clone().unwrap_or_else(|| unused(&models[0].name, &mut names));
            let folder = match self.checks.len() {
                1 => String::new(),
                _ => unused(&folder_name(&name), &mut folders),
            };
            let classifiers =
                run.job().classifiers.iter().map(|c| ClassifierKey::of(check, c)).collect();
            listings.push(Listing { name, folder: folder.into(), models, classifiers });
            first.get_or_insert(run);
        }
        Ok((listings, first))
    }

    fn load(&self, engine: &Engine, check: &Check, stop: &AtomicBool) -> Result<Run, Error> {
        let run = engine.load(check.request.clone(), stop).map_err(|cause| Error::Check {
            path: self.path.clone(),
            line: check.line,
            cause: cause.into(),
        })?;
        match check.gate(GateKind::MinCertifiedAccuracy) {
            Some(gate) if !run.job().data.has_labels() => Err(self.error(LineError {
                line: gate.line,
                message:
                    "certified accuracy needs labels, and the data has none. Add `labels`, or \
                    use `min_provable_robustness`"
                        .to_owned(),
            })),
            _ => Ok(run),
        }
    }

    fn reload(
        &self,
        engine: &Engine,
        at: usize,
        listing: &Listing,
        stop: &AtomicBool,
    ) -> Result<Run, Error> {
        let check = &self.checks[at];
        let run = self.load(engine, check, stop)?;
        let is_same = AuditedModel::all(check, at, &run, self.folder()) == listing.models;
        if is_same { Ok(run) } else { Err(Error::Changed(listing.name.clone())) }
    }
}

fn write(folder: &Path, outcome: &AuditOutcome, listings: &[Listing]) -> Result<(), Error> {
    let index = RunIndex::text(outcome.status(), listings);
    let files = [
        ("index.html", outcome.page().map_err(svmcert_engine::Error::from)?),
        ("junit.xml", outcome.junit()),
        ("summary.md", outcome.markdown()),
        (INDEX, index),
    ];
    let write =
        |(name, text): (_, String)| atomic::write(folder.join(name), Readers::Anyone, &text);
    Ok(files.into_iter().try_for_each(write)?)
}

/// The baseline, or else an empty one and a note that says why.
fn baseline(
    history: &HistoryFolder,
    options: &AuditOptions,
) -> Result<(Baseline, Vec<String>), Error> {
    let passed = |run| {
        RunIndex::read(&history.root.join(run)).is_some_and(|i| i.status == AuditStatus::Passed)
    };
    let why = match history.baseline(|| history.runs.iter().any(passed)) {
        Ok(Some(baseline)) => return Ok((baseline, Vec::new())),
        Ok(None) if options.require_baseline => return Err(Error::NoBaseline(options.out.clone())),
        Ok(None) => "No earlier run has passed".to_owned(),
        Err(Error::Baseline { cause, .. }) if options.accept => format!("The baseline {cause}"),
        Err(error) => return Err(error),
    };
    Ok((Baseline::default(), vec![format!("{why}, so there is nothing to compare with.")]))
}

/// With no dot or capital, it cannot leave the run's folder or clash with another name there.
fn folder_name(name: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let name: String = name.chars().take(FOLDER_NAME).map(safe).collect();
    Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("check").to_owned()
}

/// The name, numbered if it is taken.
fn unused(name: &str, taken: &mut HashSet<String>) -> String {
    let mut names = [name.to_owned()].into_iter().chain((2..).map(|n| format!("{name}-{n}")));
    names.find(|name| taken.insert(name.clone())).expect("the taken names are finitely many")
}
