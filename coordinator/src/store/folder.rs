//! The plain files beside sled's: the lock and the format's version.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use super::StoreError;

/// Kept outside sled, so that neither damage nor another version of sled can hide it.
const FORMAT: &str = "svmcert store 1\n";
/// The longest wait for an earlier opening of the store to end.
const CLOSING: Duration = Duration::from_secs(10);

/// Creates the folder if need be, locks it until the file is dropped, and checks its format.
pub(super) fn claim(path: &Path) -> Result<File, StoreError> {
    fs::create_dir_all(path).map_err(StoreError::io(path))?;
    let lock = File::create(path.join("lock")).map_err(StoreError::io(path))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => StoreError::Locked { path: path.to_owned() },
        TryLockError::Error(cause) => StoreError::io(path)(cause),
    })?;
    let path = path.join("format");
    match fs::read(&path) {
        Ok(found) if found == FORMAT.as_bytes() => Ok(()),
        Ok(found) => {
            let found = String::from_utf8_lossy(&found).trim().chars().take(40).collect();
            return Err(StoreError::Version { path, found });
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            replace_file(&path, FORMAT.as_bytes())
        }
        Err(error) => Err(error),
    }
    .map_err(StoreError::io(&path))?;
    Ok(lock)
}

/// sled locks its file too, and its threads hold that lock for a moment after a store is dropped.
pub(super) fn wait_until_closed(db: &Path) {
    let (Ok(db), start) = (File::options().write(true).open(db), Instant::now()) else { return };
    while matches!(db.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < CLOSING {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Makes a folder's entries durable. Only Unix needs that, or allows it.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Replaces a file atomically and durably. Only its owner can read it.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    sync_folder(folder)
}
