//! Files that appear whole or not at all, and then survive a power cut.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

use crate::StoreError;

/// Who may read a file.
#[derive(Debug, Clone, Copy)]
pub enum Readers {
    /// Whoever the umask allows. The caller must hold a lock on the folder, since the draft has a
    /// fixed name, so that the next run replaces what a killed one left.
    Anyone,
    /// Only its owner. The draft's name is random, and ends in the file's.
    Owner,
}

/// A temporary file beside its destination. Dropping it leaves the destination as it was.
#[derive(Debug)]
pub struct Draft {
    temporary: NamedTempFile,
    /// The file that [`publish`] replaces.
    pub destination: PathBuf,
}

impl Draft {
    /// An empty draft, and a handle to write it with.
    pub fn create(destination: PathBuf, readers: Readers) -> Result<(Self, File), StoreError> {
        let (mut builder, folder) = (Builder::new(), parent(&destination));
        let name = destination.file_name().unwrap_or_default();
        let made = match readers {
            Readers::Anyone => {
                let name = format!(".{}.draft", name.display());
                builder.prefix(&name).rand_bytes(0).make_in(folder, |path| File::create(path))
            }
            Readers::Owner => builder.suffix(name).tempfile_in(folder),
        };
        let made = made.and_then(|made| Ok((made.as_file().try_clone()?, made)));
        let (file, temporary) = made.map_err(StoreError::io(&destination))?;
        Ok((Self { temporary, destination }, file))
    }

    /// A draft that holds `text`.
    pub fn with_text(
        destination: PathBuf,
        readers: Readers,
        text: &str,
    ) -> Result<Self, StoreError> {
        let (draft, mut file) = Self::create(destination, readers)?;
        file.write_all(text.as_bytes()).map_err(StoreError::io(&draft.destination))?;
        Ok(draft)
    }
}

/// Once all of a folder's drafts are on disk, removes the `obsolete` files, and puts the drafts in
/// place in their order.
pub fn publish(drafts: Vec<Draft>, obsolete: &[PathBuf]) -> Result<(), StoreError> {
    let folder = drafts.first().map(|draft| parent(&draft.destination).to_owned());
    for Draft { temporary, destination } in &drafts {
        temporary.as_file().sync_all().map_err(StoreError::io(destination))?;
    }
    obsolete.iter().try_for_each(|path| remove(path, fs::remove_file))?;
    for Draft { temporary, destination } in drafts {
        temporary.persist(&destination).map_err(StoreError::io(&destination))?;
    }
    folder.map_or(Ok(()), |folder| sync_folder(&folder).map_err(StoreError::io(&folder)))
}

/// Replaces one file.
pub fn write(path: PathBuf, readers: Readers, text: &str) -> Result<(), StoreError> {
    publish(vec![Draft::with_text(path, readers, text)?], &[])
}

/// Renames a file or folder durably.
pub fn rename(from: &Path, to: &Path) -> Result<(), StoreError> {
    fs::rename(from, to).and_then(|()| sync_folder(parent(to))).map_err(StoreError::io(to))
}

/// Removes `path` with one of the functions of [`fs`], unless it is already gone.
pub fn remove<'a>(path: &'a Path, with: fn(&'a Path) -> io::Result<()>) -> Result<(), StoreError> {
    match with(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(StoreError::io(path)),
    }
}

/// Makes a folder's entries durable. Only Unix needs that, or allows it.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
