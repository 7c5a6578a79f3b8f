//! The folder that holds an audit's history.
//!
//! A run is written in a draft folder and renamed when it is whole, so a kill leaves no half of one.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as symlink;
use std::path::{Path, PathBuf};

use jiff::civil::DateTime;
use jiff::{Timestamp, ToSpan};
use svmcert_store::atomic::{self, Readers, remove, rename};
use svmcert_store::{StoreError, try_lock};

use crate::Error;
use crate::baseline::Baseline;

const STATE: &str = "svmcert-audit";
const BASELINE: &str = "baseline.json";
const LATEST: &str = "latest";
const LOCK: &str = "lock";
const DRAFT: &str = "draft";
/// What `latest` points to from the start of a run until it has a dated folder.
const UNFINISHED: &str = "unfinished";
/// In UTC, and with no colon, which CI artefacts and Windows refuse.
const DATED: &str = "%Y-%m-%dT%H-%M-%SZ";

/// The folder, which is locked until this is dropped.
#[derive(Debug)]
pub(crate) struct HistoryFolder {
    pub root: PathBuf,
    /// The dated folders, oldest first.
    pub runs: Vec<String>,
    /// The name of the run under way.
    pub run: String,
    state: PathBuf,
    _lock: File,
}

impl HistoryFolder {
    pub fn open(root: &Path) -> Result<Self, Error> {
        let (latest, state) = (root.join(LATEST), root.join(STATE));
        let mut foreign = Vec::from_iter((!has_latest(root)).then_some(latest));
        if !state.join(LOCK).exists() {
            foreign.extend([DRAFT, UNFINISHED].map(|name| state.join(name)));
        }
        if let Some(path) = foreign.into_iter().find(|path| path.symlink_metadata().is_ok()) {
            return Err(Error::Foreign(path));
        }
        let lock = try_lock(&state).map_err(|error| match error {
            StoreError::Locked { .. } => Error::Busy(root.to_owned()),
            error => error.into(),
        })?;

        let runs = dated_folders(root).map_err(Error::reading(root))?;
        let seconds = Timestamp::now().series(1.second());
        let mut names = seconds.map(|time| time.strftime(DATED).to_string());
        let run = names.find(|name| !runs.contains(name)).expect("the folders are finitely many");
        Ok(Self { root: root.to_owned(), runs, run, state, _lock: lock })
    }

    pub fn cache(&self) -> PathBuf {
        self.state.join("cache")
    }

    /// The baseline, if any run has passed. `has_passed` says whether a dated folder shows one.
    pub fn baseline(&self, has_passed: impl Fn() -> bool) -> Result<Option<Baseline>, Error> {
        let path = self.state.join(BASELINE);
        let decoded = match fs::read(&path) {
            Ok(bytes) => Baseline::decode(&bytes),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(Error::reading(&path)(error));
            }
            Err(_) if has_passed() => Err("is missing, though a run has passed".to_owned()),
            Err(_) => return Ok(None),
        };
        decoded.map(Some).map_err(|cause| Error::Baseline { path, cause })
    }

    /// An empty folder for this run's files, in place of any that a killed run left.
    pub fn start_draft(&self) -> Result<PathBuf, Error> {
        let draft = self.state.join(DRAFT);
        remove(&draft, fs::remove_dir_all)?;
        fs::create_dir(&draft).map_err(StoreError::io(&draft))?;
        Ok(draft)
    }

    /// Points `latest` away from the last run, and returns the folder that it points to.
    pub fn start_unfinished(&self) -> Result<PathBuf, Error> {
        let folder = self.state.join(UNFINISHED);
        fs::create_dir_all(&folder).map_err(StoreError::io(&folder))?;
        self.point_latest(&Path::new(STATE).join(UNFINISHED))?;
        Ok(folder)
    }

    /// Makes the draft the newest dated folder.
    pub fn publish(&self, draft: &Path, baseline: Option<Baseline>) -> Result<(), Error> {
        // The baseline goes first, so that no crash leaves a passing run without one.
        if let Some(baseline) = baseline {
            atomic::write(self.state.join(BASELINE), Readers::Anyone, &baseline.encode())?;
        }
        rename(draft, &self.root.join(&self.run))?;
        self.point_latest(self.run.as_ref())?;
        Ok(remove(&self.state.join(UNFINISHED), fs::remove_dir_all)?)
    }

    fn point_latest(&self, to: &Path) -> Result<(), StoreError> {
        let (link, latest) = (self.state.join("latest.draft"), self.root.join(LATEST));
        remove(&link, fs::remove_file)?;
        symlink(to, &link).map_err(StoreError::io(&latest))?;
        rename(&link, &latest)
    }
}

/// Whether the folder has a `latest` that an audit made.
pub(crate) fn has_latest(root: &Path) -> bool {
    fs::read_link(root.join(LATEST)).is_ok_and(|to| {
        to == Path::new(STATE).join(UNFINISHED) || to.to_str().and_then(date).is_some()
    })
}

/// The time that a dated folder's name stands for.
fn date(name: &str) -> Option<DateTime> {
    DateTime::strptime(DATED, name).ok()
}

/// That time, as people read it.
pub(crate) fn when(name: &str) -> String {
    date(name).unwrap_or_default().strftime("%F %T UTC").to_string()
}

fn dated_folders(root: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(root)? {
        names.extend(entry?.file_name().into_string().ok().filter(|name| date(name).is_some()));
    }
    names.sort();
    Ok(names)
}
