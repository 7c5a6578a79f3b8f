//! Lets a study replace an earlier study's files in a folder, and nothing else.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use svmcert_report::is_page;
use svmcert_report::sensitivity::{FILES, PAGE};
use svmcert_store::StoreError;

use crate::FolderError;

/// The lock. Once it has any contents, it is also the record that svmcert wrote the files.
const RECORD: &str = "svmcert-state/sensitivity.lock";

/// Refuses a folder in which writing would destroy something, and leaves it untouched.
pub(super) fn check(folder: &Path) -> Result<(), FolderError> {
    if folder.exists() && !folder.is_dir() {
        return Err(FolderError::Foreign { path: folder.to_owned() });
    }
    let is_claimed = folder.join(RECORD).metadata().is_ok_and(|record| record.len() > 0);
    for name in FILES {
        let path = folder.join(name);
        if path.symlink_metadata().is_ok() && !(is_claimed && (name != PAGE || is_page(&path))) {
            return Err(FolderError::Foreign { path });
        }
    }
    Ok(())
}

/// Locks the folder until the file is dropped, and records that the study's files are svmcert's.
pub(super) fn claim(folder: &Path) -> Result<File, FolderError> {
    let path = folder.join(RECORD);
    let lock = || -> io::Result<File> {
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let record = File::options().write(true).create(true).truncate(false).open(&path)?;
        record.lock().map(|()| record)
    };
    let mut record = lock().map_err(StoreError::io(&path))?;
    check(folder)?;
    let written = record.write_all(b"format 1\n").and_then(|()| record.sync_all());
    written.map_err(StoreError::io(&path))?;
    Ok(record)
}
