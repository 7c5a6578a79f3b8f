//! The plain files beside sled's: the lock and the format's version.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;

use crate::StoreError;
use crate::atomic::{self, Readers};

/// Kept outside sled, so that neither damage nor another version of sled can hide it.
const FORMAT: &str = "svmcert store 1\n";

/// Creates a folder if need be, and locks it until the file is dropped.
pub fn try_lock(folder: &Path) -> Result<File, StoreError> {
    let lock = fs::create_dir_all(folder).and_then(|()| File::create(folder.join("lock")));
    let lock = lock.map_err(StoreError::io(folder))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => Err(StoreError::Locked { path: folder.to_owned() }),
        locked => locked.map(|()| lock).map_err(StoreError::io(folder)),
    }
}

/// Refuses a store of another format, and marks a new one.
pub(crate) fn check_format(folder: &Path) -> Result<(), StoreError> {
    let path = folder.join("format");
    match fs::read(&path) {
        Ok(found) if found == FORMAT.as_bytes() => Ok(()),
        Ok(found) => {
            let found = String::from_utf8_lossy(&found).trim().chars().take(40).collect();
            Err(StoreError::Version { path, found })
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            atomic::write(path, Readers::Owner, FORMAT)
        }
        Err(error) => Err(StoreError::io(&path)(error)),
    }
}
