//! Keeps compiled kernels between runs, where only this user can write.
//!
//! An entry is named by the hash of all that went into it. It holds a checksum, keyed by that hash,
//! and then the machine code.

use std::fs::{DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use blake3::Hash;

#[derive(Debug)]
pub struct Entry {
    folder: PathBuf,
    key: Hash,
}

impl Entry {
    /// The place for what `recipe` gives. Fails unless there is a private folder for it.
    pub fn new(recipe: &str) -> io::Result<Self> {
        let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let usual = std::env::home_dir().map(|home| home.join(".cache"));
        let root = [chosen, usual].into_iter().flatten().find(|path| path.is_absolute());
        let folder = root.ok_or(io::ErrorKind::NotFound)?.join("svmcert/kernels");
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        require_private(&folder.metadata()?)?;
        Ok(Self { folder, key: blake3::hash(recipe.as_bytes()) })
    }

    /// Fails if the entry is missing or damaged, or if someone else could have written it.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut file = File::open(self.path())?;
        require_private(&file.metadata()?)?;
        let (mut checksum, mut code) = ([0; blake3::OUT_LEN], Vec::new());
        file.read_exact(&mut checksum)?;
        file.read_to_end(&mut code)?;
        if self.checksum(&code) == checksum { Ok(code) } else { Err(io::Error::other("damaged")) }
    }

    /// Another process sees all of the entry or none of it.
    pub fn write(&self, code: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(self.checksum(code).as_bytes())?;
        file.write_all(code)?;
        file.persist(self.path())?;
        Ok(())
    }

    fn path(&self) -> PathBuf {
        self.folder.join(self.key.to_string())
    }

    fn checksum(&self, code: &[u8]) -> Hash {
        blake3::keyed_hash(self.key.as_bytes(), code)
    }
}

fn require_private(metadata: &Metadata) -> io::Result<()> {
    // SAFETY: this call has no arguments and cannot fail.
    let is_own = metadata.uid() == unsafe { libc::geteuid() };
    let is_private = is_own && metadata.mode() & 0o022 == 0;
    if is_private { Ok(()) } else { Err(io::Error::other("another user can write there")) }
}
