//! Why a run could not start or go on.

use std::io::ErrorKind;

use svmcert_coordinator::service::ServeError;
use svmcert_proto::LinkError;
use svmcert_solver::GpuError;
use svmcert_store::StoreError;

use crate::{CheckError, FolderError, GridError};

/// A failure of a whole command. A failure of one task is a verdict.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum Error {
    #[error(transparent)]
    Input(#[from] svmcert_formats::Error),
    #[error(transparent)]
    Radii(#[from] GridError),
    #[error("{model} has no class {label:?}; its classes are {classes}")]
    UnknownClass { model: String, label: String, classes: String },
    #[error("--classes names class {0:?} twice")]
    SameClass(String),
    #[error("no sample's label is one of the selected classes of {0}")]
    NoSamples(String),
    #[error(
        "{0} is a regressor, so say what must hold: --within D for an output that moves by at most \
         D, or --threshold T for one that stays on its side of T. `bounds` gives its whole range"
    )]
    NoProperty(String),
    #[error(
        "{0} is a classifier, and --within is for a regressor. --threshold can be about a score"
    )]
    NotRegressor(String),
    #[error(
        "{0} may also have probabilities. If --threshold is for those, pass --decision \
         probability, and if it is for its plain score, --decision score"
    )]
    ScoreOrProbability(String),
    #[error("{0} {1}")]
    Rule(String, svmcert_formats::RuleError),
    #[error("{0} takes its labels from a calibration or a threshold, so leave out --decision vote")]
    NoVote(String),
    #[error(
        "{0} puts its own threshold on minus its score. Leave out --threshold to verify that, or \
         add --decision score for a threshold on the score itself"
    )]
    MirroredThreshold(String),
    #[error("--threshold is for a probability here, so it must lie between 0 and 1")]
    NotProbability,
    #[error("the range of a probability cannot be bounded. With --decision score, the score's can")]
    ProbabilityRange,
    #[error("--threshold would be for one model's probability and another's score; run them apart")]
    MixedThresholds,
    #[error("{0} has no single score: only a regressor or a two-class model has one")]
    NoScore(String),
    #[error("--classes and --pairs choose labels to verify, and cannot be used for an output")]
    PairsOfOutputs,
    #[error("{0} is listed twice")]
    RepeatedName(String),
    #[error("stopped while reading the inputs")]
    Stopped,
    #[error("cannot use the GPU: {0}")]
    NoGpu(GpuError),
    #[error(
        "the GPU failed: {0}. The verdicts so far hold. Another worker, or a run with the same \
         output folder, continues on any device"
    )]
    GpuFault(GpuError),
    #[error("cannot start the threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    #[error(transparent)]
    Sensitivity(#[from] crate::sensitivity::Error),
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error(transparent)]
    Check(#[from] CheckError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Report(#[from] svmcert_report::Error),
    #[error(transparent)]
    Cluster(#[from] LinkError),
    #[error(transparent)]
    Serve(#[from] ServeError),
}

impl Error {
    /// Whether the command or its files must change. Otherwise the same command may succeed later.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Store(StoreError::Io { cause, .. })
            | Self::Folder(FolderError::Store(StoreError::Io { cause, .. }))
            | Self::Serve(ServeError::Store(StoreError::Io { cause, .. }))
            | Self::Report(svmcert_report::Error::File(StoreError::Io { cause, .. })) => matches!(
                cause.kind(),
                ErrorKind::PermissionDenied
                    | ErrorKind::NotFound
                    | ErrorKind::NotADirectory
                    | ErrorKind::AlreadyExists
                    | ErrorKind::ReadOnlyFilesystem
            ),
            Self::Cluster(LinkError::Refused(status)) => status.code() != tonic::Code::DataLoss,
            Self::Cluster(error) => {
                matches!(error, LinkError::Access { .. } | LinkError::Untrusted { .. })
            }
            Self::Store(StoreError::Gone { .. })
            | Self::Serve(ServeError::Store(StoreError::Gone { .. }))
            | Self::Report(_)
            | Self::Check(CheckError::Stopped)
            | Self::GpuFault(_)
            | Self::Stopped => false,
            _ => true,
        }
    }
}
