//! sled's files: opening and syncing them, and replacing them with a smaller copy.
//!
//! sled reuses the space of removed keys, but its file never shrinks. A copy goes through three
//! folders in the store's, so that a crash at any point leaves either the old files or the new:
//!
//! | Folder | Means | On opening |
//! |---|---|---|
//! | `copy.draft` | The copy is under way | It is removed |
//! | `copy.ready` | It is whole | The old files are removed |
//! | `copy.moving` | The old files are gone | Its files move up |

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::StoreError;
use crate::atomic::{remove, rename, sync_folder};
use crate::error::guarded;

const CACHE_BYTES: u64 = 8 << 20;
/// The longest wait for an earlier opening to end.
const CLOSING: Duration = Duration::from_secs(10);
const MAIN_FILE: &str = "db";
const DRAFT: &str = "copy.draft";
const READY: &str = "copy.ready";
const MOVING: &str = "copy.moving";

#[derive(Debug)]
pub(crate) struct Database {
    pub db: sled::Db,
    /// sled's own file. Its `flush` only hands the data to the drive's cache.
    file: File,
}

impl Database {
    /// The caller must hold the folder's lock.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        wait_until_closed(folder);
        install_copy(folder)?;
        let config =
            sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).flush_every_ms(None);
        let db = guarded(folder, || config.open())?;
        let file = File::options().write(true).open(folder.join(MAIN_FILE));
        let file = file.and_then(|file| sync_folder(folder).map(|()| file));
        Ok(Self { db, file: file.map_err(StoreError::io(folder))? })
    }

    pub fn sync(&self, folder: &Path) -> Result<(), StoreError> {
        guarded(folder, || Ok(self.db.flush().map(|_| self.file.sync_data())??))?;
        self.check_present(folder)
    }

    /// Writes to a deleted file succeed, and are lost when it is closed.
    pub fn check_present(&self, folder: &Path) -> Result<(), StoreError> {
        let open = self.file.metadata().map_err(StoreError::io(folder))?;
        match fs::metadata(folder.join(MAIN_FILE)) {
            Ok(found) if identity(&found) == identity(&open) => Ok(()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(StoreError::io(folder)(error))
            }
            _ => Err(StoreError::Gone { path: folder.to_owned() }),
        }
    }

    /// Makes a copy without the free space, which the next opening takes in place of this one.
    pub fn prepare_copy(&self, folder: &Path) -> Result<(), StoreError> {
        let draft = folder.join(DRAFT);
        let copied = Self::open(&draft).and_then(|copy| {
            let insert = |(key, value)| copy.db.insert(key, value).map(drop);
            let all = guarded(folder, || self.db.iter().try_for_each(|entry| insert(entry?)));
            let synced = all.and_then(|()| copy.sync(&draft));
            copy.close(&draft);
            synced
        });
        wait_until_closed(&draft);
        if copied.is_err() {
            remove(&draft, fs::remove_dir_all)?;
        }
        copied
    }

    /// Makes the prepared copy the one that counts. Nothing may be written after this.
    pub fn commit_copy(self, folder: &Path) -> Result<(), StoreError> {
        self.close(folder);
        rename(&folder.join(DRAFT), &folder.join(READY))
    }

    pub fn close(self, folder: &Path) {
        // Closing flushes, which panics on a full disk. Nothing unsynced was ever acknowledged.
        let _ = guarded(folder, || {
            drop(self);
            Ok(())
        });
    }
}

#[cfg(unix)]
fn identity(file: &fs::Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino())
}

/// Elsewhere an open file cannot be replaced.
#[cfg(not(unix))]
fn identity(_: &fs::Metadata) {}

fn install_copy(folder: &Path) -> Result<(), StoreError> {
    let (ready, moving) = (folder.join(READY), folder.join(MOVING));
    let names = |folder: &Path| {
        let entries = fs::read_dir(folder)
            .and_then(|entries| entries.map(|e| Ok(e?.file_name())).collect::<Result<Vec<_>, _>>());
        entries.map_err(StoreError::io(folder))
    };
    remove(&folder.join(DRAFT), fs::remove_dir_all)?;
    if ready.exists() {
        remove(&folder.join("blobs"), fs::remove_dir_all)?;
        for name in names(folder)? {
            if name == MAIN_FILE || name == "conf" || name.to_string_lossy().starts_with("snap.") {
                remove(&folder.join(name), fs::remove_file)?;
            }
        }
        rename(&ready, &moving)?;
    }
    if moving.exists() {
        names(&moving)?
            .iter()
            .try_for_each(|name| rename(&moving.join(name), &folder.join(name)))?;
        remove(&moving, fs::remove_dir)?;
    }
    Ok(())
}

/// sled locks its file too, and its threads hold that lock for a moment after it is dropped.
fn wait_until_closed(folder: &Path) {
    let Ok(db) = File::options().write(true).open(folder.join(MAIN_FILE)) else { return };
    let start = Instant::now();
    while matches!(db.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < CLOSING {
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_crash_at_any_step_of_a_copy_loses_nothing() {
    for step in 0..5 {
        let folder = tempfile::tempdir().unwrap();
        let (path, old) = (folder.path(), Database::open(folder.path()).unwrap());
        old.db.insert("key", "value").unwrap();
        old.sync(path).and_then(|()| old.prepare_copy(path)).unwrap();
        if step == 0 {
            old.close(path)
        } else {
            old.commit_copy(path).unwrap()
        }
        wait_until_closed(path);
        if step >= 2 {
            fs::remove_file(path.join(MAIN_FILE)).unwrap();
        }
        if step >= 3 {
            fs::remove_file(path.join("conf")).unwrap();
            fs::remove_dir_all(path.join("blobs")).unwrap();
            fs::rename(path.join(READY), path.join(MOVING)).unwrap();
        }
        if step == 4 {
            fs::rename(path.join(MOVING).join(MAIN_FILE), path.join(MAIN_FILE)).unwrap();
        }
        assert_eq!(Database::open(path).unwrap().db.get("key").unwrap().unwrap(), "value");
        assert!([DRAFT, READY, MOVING].iter().all(|name| !path.join(name).exists()));
    }
}
