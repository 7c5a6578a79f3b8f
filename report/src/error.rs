//! Why a report could not be made.

use std::io;
use std::path::{Path, PathBuf};

/// A failure to write a report.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum Error {
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("sample {sample} of classifier {classifier} is out of order, or not in the job")]
    Order { classifier: usize, sample: u32 },
    #[error("the findings of sample {sample} do not fit the job's model and data")]
    Mismatch { sample: u32 },
    #[error("cannot draw the HTML page: {0}")]
    Page(String),
}

impl Error {
    pub(crate) fn page(cause: impl std::fmt::Display) -> Self {
        Self::Page(cause.to_string())
    }

    /// Names the file in a failed operation's error.
    pub(crate) fn writing<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> Self {
        move |cause| Self::Write { path: path.to_owned(), cause: cause.into() }
    }
}
