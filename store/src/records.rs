//! Named, checksummed records in sled.
//!
//! sled never reclaims the space of large values and does not sync them, so a record is cut into
//! chunks. Its manifest goes last, and holds a hash of its name and contents. A record that fails
//! its hash is treated as missing, and a missing result is work to do.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::RwLock;

use crate::database::Database;
use crate::error::guarded;
use crate::{StoreError, folder};

const CHUNK: usize = 4096;
const MANIFESTS: u8 = b'm';
const CHUNKS: u8 = b'd';

/// A handle on an open store. Writes are durable once [`Store::sync`] has returned.
#[derive(Debug, Clone)]
pub struct Store(Arc<OpenStore>);

#[derive(Debug)]
struct OpenStore {
    path: PathBuf,
    /// None only if shrinking failed to open the copy.
    database: RwLock<Option<Database>>,
    /// Since it was opened or last shrunk.
    removed_bytes: AtomicU64,
    lock: File,
}

/// What a record's manifest says, apart from the hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Manifest {
    pub generation: u64,
    length: u64,
}

impl Manifest {
    fn parse(value: &[u8]) -> Option<Self> {
        let (generation, rest) = value.split_first_chunk()?;
        let length = u64::from_be_bytes(*rest.first_chunk()?);
        Some(Self { generation: u64::from_be_bytes(*generation), length })
    }

    fn encode(name: &[u8], generation: u64, bytes: &[u8]) -> Vec<u8> {
        let head = [generation.to_be_bytes(), (bytes.len() as u64).to_be_bytes()].concat();
        let hash = blake3::Hasher::new().update(name).update(&head).update(bytes).finalize();
        [&head[..], hash.as_bytes()].concat()
    }

    fn chunks(self) -> u32 {
        self.length.div_ceil(CHUNK as u64) as u32
    }
}

fn manifest_key(name: &[u8]) -> Vec<u8> {
    [&[MANIFESTS], name].concat()
}

fn chunk_key(name: &[u8], index: u32) -> Vec<u8> {
    [&[CHUNKS], name, &index.to_be_bytes()].concat()
}

/// A slot's two records, which take turns so that a torn write leaves the one before it.
fn halves(slot: &[u8]) -> [Vec<u8>; 2] {
    [0, 1].map(|half| [slot, &[half]].concat())
}

impl Store {
    /// Opens or creates the store in the folder `path`, and locks it.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let lock = folder::try_lock(path)?;
        folder::check_format(path)?;
        let (database, removed_bytes) = (RwLock::new(Some(Database::open(path)?)), 0.into());
        Ok(Self(Arc::new(OpenStore { path: path.to_owned(), database, removed_bytes, lock })))
    }

    fn database<T>(
        &self,
        calls: impl FnOnce(&Database, &Path) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let closed = || StoreError::io(&self.0.path)(std::io::Error::other("it was not reopened"));
        calls(self.0.database.read().as_ref().ok_or_else(closed)?, &self.0.path)
    }

    fn with<T>(&self, calls: impl FnOnce(&sled::Db) -> sled::Result<T>) -> Result<T, StoreError> {
        self.database(|database, path| guarded(path, || calls(&database.db)))
    }

    /// Makes all earlier writes survive a power cut.
    pub fn sync(&self) -> Result<(), StoreError> {
        self.database(Database::sync)
    }

    /// Fails if the store's folder has been deleted or replaced, as [`Self::sync`] also does.
    pub fn check_present(&self) -> Result<(), StoreError> {
        self.database(Database::check_present)
    }

    /// Gives free space back to the file system, once as much has been removed as is left. That
    /// copies what is left, and other calls wait meanwhile.
    pub fn shrink(&self) -> Result<(), StoreError> {
        let OpenStore { path, database, removed_bytes, .. } = &*self.0;
        let left: u64 = self.list(&[])?.iter().map(|(_, manifest)| manifest.length).sum();
        let mut database = database.write();
        let Some(old) = database.as_ref().filter(|_| removed_bytes.load(Relaxed) >= left) else {
            return Ok(());
        };
        old.check_present(path).and_then(|()| old.prepare_copy(path))?;
        let committed = database.take().map_or(Ok(()), |old| old.commit_copy(path));
        *database = Some(Database::open(path)?);
        removed_bytes.store(0, Relaxed);
        committed
    }

    fn manifest(&self, name: &[u8]) -> Result<Option<Manifest>, StoreError> {
        self.with(|db| Ok(db.get(manifest_key(name))?.and_then(|value| Manifest::parse(&value))))
    }

    /// The records whose names start with `prefix`, in order.
    pub(crate) fn list(&self, prefix: &[u8]) -> Result<Vec<(Vec<u8>, Manifest)>, StoreError> {
        let entries: Vec<_> = self.with(|db| db.scan_prefix(manifest_key(prefix)).collect())?;
        let parse = |(key, value): &(sled::IVec, sled::IVec)| {
            Some((key.get(1..)?.to_vec(), Manifest::parse(value)?))
        };
        Ok(entries.iter().filter_map(parse).collect())
    }

    pub(crate) fn write(
        &self,
        name: &[u8],
        generation: u64,
        bytes: &[u8],
    ) -> Result<(), StoreError> {
        let had = self.manifest(name)?.map_or(0, Manifest::chunks);
        self.with(|db| {
            for (index, chunk) in (0..).zip(bytes.chunks(CHUNK)) {
                db.insert(chunk_key(name, index), chunk)?;
            }
            for index in bytes.len().div_ceil(CHUNK) as u32..had {
                if db.remove(chunk_key(name, index))?.is_none() {
                    break;
                }
            }
            db.insert(manifest_key(name), Manifest::encode(name, generation, bytes)).map(drop)
        })
    }

    pub(crate) fn read(&self, name: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        self.with(|db| {
            let Some(stored) = db.get(manifest_key(name))? else { return Ok(None) };
            let Some(manifest) = Manifest::parse(&stored) else { return Ok(None) };
            let mut bytes = Vec::new();
            for index in 0..manifest.chunks() {
                let Some(chunk) = db.get(chunk_key(name, index))? else { break };
                bytes.extend_from_slice(&chunk);
            }
            let intact = stored == Manifest::encode(name, manifest.generation, &bytes);
            if !intact {
                tracing::warn!("a stored record fails its checksum, so its work is done again");
            }
            Ok(intact.then_some(bytes))
        })
    }

    /// Removes every record and slot whose name starts with `prefix`.
    pub fn remove(&self, prefix: &[u8]) -> Result<(), StoreError> {
        self.with(|db| {
            for space in [MANIFESTS, CHUNKS] {
                for key in db.scan_prefix([&[space], prefix].concat()).keys() {
                    let removed = db.remove(key?)?.map_or(0, |value| value.len());
                    self.0.removed_bytes.fetch_add(removed as u64, Relaxed);
                }
            }
            Ok(())
        })
    }

    /// Replaces a slot's contents, and keeps the generation before.
    pub fn save(&self, slot: &[u8], bytes: &[u8]) -> Result<(), StoreError> {
        let newest = self.list(slot)?.into_iter().map(|(_, manifest)| manifest.generation).max();
        let generation = newest.map_or(0, |newest| newest.wrapping_add(1));
        self.write(&halves(slot)[(generation % 2) as usize], generation, bytes)
    }

    /// A slot's newest intact contents.
    pub fn load(&self, slot: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        let mut halves = self.list(slot)?;
        halves.sort_by_key(|(_, manifest)| *manifest);
        halves.iter().rev().find_map(|(name, _)| self.read(name).transpose()).transpose()
    }

    /// The slots whose names start with `prefix`, in order: the rest of the name, and the size.
    pub fn slots(&self, prefix: &[u8]) -> Result<Vec<(Vec<u8>, u64)>, StoreError> {
        let slot = |(mut name, manifest): (Vec<u8>, Manifest)| {
            name.pop();
            Some((name.strip_prefix(prefix)?.to_vec(), manifest.length))
        };
        let mut slots: Vec<_> = self.list(prefix)?.into_iter().filter_map(slot).collect();
        slots.dedup_by(|a, b| a.0 == b.0);
        Ok(slots)
    }
}

impl Drop for OpenStore {
    fn drop(&mut self) {
        if let Some(database) = self.database.get_mut().take() {
            database.close(&self.path);
        }
        // Closing the file is not enough while a child that another thread is starting shares it.
        let _ = self.lock.unlock();
    }
}
