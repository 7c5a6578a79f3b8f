//! Why a report could not be made.

use svmcert_store::StoreError;

/// A failure to write a report.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum Error {
    #[error(transparent)]
    File(#[from] StoreError),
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
}
