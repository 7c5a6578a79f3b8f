//! A run's folder: whose results it holds, and their store.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use svmcert_proto::Digests;
use svmcert_report::file_names::{self, CHANGED_FIELDS, PAGE};
use svmcert_report::is_page;
use svmcert_store::atomic::{self, Readers};
use svmcert_store::{Store, StoreError};

use crate::Run;

const STATE: &str = "svmcert-state";
const FORMAT: u32 = 1;

/// Why a folder cannot take a run.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum FolderError {
    #[error(
        "{} holds a run with {what}. Choose another --out, or delete that folder to start over",
        folder.display()
    )]
    OtherRun { folder: PathBuf, what: String },
    #[error(
        "{} would be overwritten, and there is no record that svmcert wrote it. Choose another \
         --out, or move that file",
        path.display()
    )]
    Foreign { path: PathBuf },
    #[error(
        "{} is damaged, or from a newer svmcert ({cause}). Choose another --out",
        path.display()
    )]
    Unreadable { path: PathBuf, cause: String },
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The content hashes of the inputs of every run in a folder. It is kept outside the store, so
/// that it guards the output files even if the store is lost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Identity {
    format: u32,
    data: String,
    region: String,
    /// As its option, which shows each number exactly. None for the label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    property: Option<String>,
    classifiers: BTreeMap<String, String>,
    /// The files that those runs wrote.
    outputs: BTreeSet<String>,
}

impl Identity {
    fn of(Run { job, metadata }: &Run, digests: &Digests) -> Self {
        let names = job.classifiers.iter().map(|classifier| classifier.name.clone());
        let outputs = file_names::written(metadata, job);
        Self {
            format: FORMAT,
            data: digests.data.to_string(),
            region: digests.region.to_string(),
            property: (!job.property.is_label()).then(|| job.property.to_string()),
            classifiers: names.zip(digests.models.iter().map(ToString::to_string)).collect(),
            outputs: outputs.into_iter().map(String::from).collect(),
        }
    }

    fn read(path: &Path) -> Result<Option<Self>, FolderError> {
        let unreadable = |cause| FolderError::Unreadable { path: path.to_owned(), cause };
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(StoreError::io(path))?,
        };
        match serde_json::from_slice::<Self>(&bytes) {
            Ok(found) if found.format == FORMAT => Ok(Some(found)),
            Ok(found) => Err(unreadable(format!("its format is {}", found.format))),
            Err(error) => Err(unreadable(error.to_string())),
        }
    }

    /// What keeps `new` from continuing this run.
    fn conflict(&self, new: &Self) -> Option<String> {
        let shared = || self.classifiers.keys().filter(|name| new.classifiers.contains_key(*name));
        if self.data != new.data {
            Some("other data: the file, or how it is read, has changed".into())
        } else if self.region != new.region {
            Some(
                "another region: the norm, clipping, domain, boxes, radii or frame have changed"
                    .into(),
            )
        } else if self.property != new.property {
            Some(format!("another property, {}", self.property.as_deref().unwrap_or("the label")))
        } else if let Some(name) = shared().find(|n| self.classifiers[*n] != new.classifiers[*n]) {
            Some(format!(
                "another model named {name:?}: that file has changed, or the decision or arithmetic"
            ))
        } else if shared().next().is_none() {
            let name = self.classifiers.keys().next()?;
            Some(format!(
                "other classifiers, such as {name:?} (to add to it, name one of them too)"
            ))
        } else {
            None
        }
    }
}

/// A folder that is locked for a run.
pub(crate) struct Folder {
    pub store: Store,
    /// The run's files that are someone else's there, which it must leave alone.
    pub foreign: Vec<&'static str>,
}

/// The identity to store for a job, if it differs from the folder's, and the folder's
/// [`Folder::foreign`] files.
fn admit(
    folder: &Path,
    path: &Path,
    (mut new, run): (Identity, &Run),
) -> Result<(Option<Identity>, Vec<&'static str>), FolderError> {
    let old = Identity::read(path)?;
    // These do not stop a stored run: a user's own may be from before svmcert wrote them.
    let is_foreign = |&name: &&str| {
        let (path, Some(old)) = (folder.join(name), &old) else { return false };
        let is_ours = old.outputs.contains(name) && (name != PAGE || is_page(&path));
        new.outputs.contains(name) && path.symlink_metadata().is_ok() && !is_ours
    };
    let foreign: Vec<_> = [PAGE, CHANGED_FIELDS].into_iter().filter(is_foreign).collect();
    let touched =
        file_names::touched(&run.metadata, &run.job).filter(|name| !foreign.contains(name));
    let not_ours =
        touched.filter(|&name| old.as_ref().is_none_or(|old| !old.outputs.contains(name)));
    if let Some(path) =
        not_ours.map(|name| folder.join(name)).find(|p| p.symlink_metadata().is_ok())
    {
        return Err(FolderError::Foreign { path });
    }
    let Some(old) = old else { return Ok((Some(new), foreign)) };
    if let Some(what) = old.conflict(&new) {
        return Err(FolderError::OtherRun { folder: folder.to_owned(), what });
    }
    new.classifiers.extend(old.classifiers.clone());
    new.outputs.extend(old.outputs.clone());
    new.outputs.retain(|name| !foreign.contains(&name.as_str()));
    Ok(((new != old).then_some(new), foreign))
}

/// Locks the folder for a job, if that would overwrite nothing but the job's own earlier outputs.
pub(crate) fn open(folder: &Path, run: &Run, digests: &Digests) -> Result<Folder, FolderError> {
    let (path, identity) = (folder.join(STATE).join("run.json"), Identity::of(run, digests));
    // The first check leaves a refused folder untouched. The second is under the lock.
    admit(folder, &path, (identity.clone(), run))?;
    let store = Store::open(&folder.join(STATE).join("store"))?;
    let (identity, foreign) = admit(folder, &path, (identity, run))?;
    for name in &foreign {
        tracing::warn!(
            "svmcert did not write {}, so it stays. Move it to get this run's",
            folder.join(name).display()
        );
    }
    if let Some(identity) = identity {
        let text = serde_json::to_string_pretty(&identity).map_err(StoreError::io(&path))?;
        atomic::write(path, Readers::Owner, &text)?;
    }
    Ok(Folder { store, foreign })
}
