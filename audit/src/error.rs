//! Why an audit could not start or go on.

use std::io;
use std::path::{Path, PathBuf};

/// Something wrong at a line of the audit file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LineError {
    /// The line, counted from 1.
    pub line: usize,
    /// What is wrong, and how to mend it.
    pub message: String,
}

/// A failure of a whole audit. A failed gate is an outcome.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum Error {
    #[error("{} cannot be read: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{}, line {}: {}", path.display(), mistake.line, mistake.message)]
    File { path: PathBuf, mistake: LineError },
    #[error("{}, the check at line {line}: {cause}", path.display())]
    Check { path: PathBuf, line: usize, cause: Box<svmcert_engine::Error> },
    #[error("the files of the check {0:?} changed while the audit ran. Run it again")]
    Changed(String),
    #[error("{} is in use by another svmcert audit", .0.display())]
    Busy(PathBuf),
    #[error(
        "{} would be replaced, and there is no record that svmcert made it. Choose another --out, \
         or move it",
        .0.display()
    )]
    Foreign(PathBuf),
    #[error(
        "the baseline {} {cause}. Restore it from a backup, or pass --accept to start over from \
         this run",
        path.display()
    )]
    Baseline { path: PathBuf, cause: String },
    #[error(
        "{} holds the history of {owner}. Give each audit its own --out or, if this file replaces \
         that one, remove that one",
        out.display()
    )]
    OtherAudit { out: PathBuf, owner: String },
    #[error("--require-baseline was given, but {} holds no passing run", .0.display())]
    NoBaseline(PathBuf),
    #[error(transparent)]
    Engine(svmcert_engine::Error),
}

impl<E: Into<svmcert_engine::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        Self::Engine(error.into())
    }
}

impl Error {
    /// Whether the command or its files must change. Otherwise the same command may succeed later.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Check { cause, .. } => cause.is_bad_input(),
            Self::Engine(cause) => cause.is_bad_input(),
            Self::Changed(_) => false,
            _ => true,
        }
    }

    /// For `map_err` on reading `path`.
    pub(crate) fn reading<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Read { path: path.to_owned(), cause: cause.into() }
    }
}
