//! The options of `sensitivity`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use svmcert_engine::sensitivity::{ActiveSetSearch, Noise, Request};
use svmcert_formats::{LabelColumn, ReadOptions};

use super::{DataArgs, values};

/// Estimate, to first order, what errors in the training data can do to each prediction
#[derive(Debug, Args)]
#[command(after_help = "\
The results are first-order estimates, and never proofs. The model must be a one-vs-one C-SVC.
The options under Data apply to the training file too, but for --labels.

Example:
  svmcert sensitivity spam.model --train train.svm --data test.svm --noise 0.1% --out run/")]
pub struct SensitivityArgs {
    /// A C-SVC, in any format that keeps its support vectors
    #[arg(value_name = "MODEL")]
    model: PathBuf,
    /// The most that each feature of each training row may be off: a share of its standard
    /// deviation, an amount in the training file's units, or either for some features by name
    #[arg(long, value_name = "1%|ETA|NAME=ETA,...", allow_negative_numbers = true)]
    #[arg(default_value = "1%")]
    noise: Noise,
    /// A file with each feature's multiple of that noise. Zero holds a feature fixed
    #[arg(long, value_name = "FILE")]
    feature_radii: Option<PathBuf>,
    /// How to search for the noise at which a training row would first change its category
    #[arg(long, value_name = "SEARCH", default_value = "quick")]
    active_set: SearchArg,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    data: DataArgs,
    /// Take only that pair's binary classifier, on the samples with those labels
    #[arg(long, value_name = "A,B", value_parser = values::labels, allow_hyphen_values = true)]
    #[arg(help_heading = "Selection")]
    classes: Option<[String; 2]>,
    /// Take the first N samples, counted after --classes
    #[arg(long, value_name = "N", help_heading = "Selection")]
    limit: Option<NonZeroUsize>,
    /// The threads that compute, loading included [default: one for each core]
    #[arg(long, value_name = "N", help_heading = "Computing")]
    pub threads: Option<NonZeroUsize>,
    /// A folder for the CSV files, the JSON and the HTML page
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
    /// Print sensitivity.json in place of the table
    #[arg(long, help_heading = "Output")]
    pub json: bool,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum SearchArg {
    /// Stop after a fixed amount of work, and give a range if that was too little
    Quick,
    /// Exact, however long it takes
    Exact,
    /// Do not search
    Skip,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Training")]
struct TrainingArgs {
    /// The rows that the model was trained on, in any format that --data takes
    #[arg(long, value_name = "FILE")]
    train: PathBuf,
    /// Their labels, where that file has none
    #[arg(long, value_name = "FILE")]
    train_labels: Option<PathBuf>,
    /// Where that file has its labels [default: as --label-column]
    #[arg(long, value_name = "first|last|none|NAME")]
    train_label_column: Option<LabelColumn>,
    /// Which of its arrays to read, if it is an .npz [default: as --arrays]
    #[arg(long, value_name = "SAMPLES[,LABELS]", value_delimiter = ',')]
    train_arrays: Option<Vec<String>>,
    /// The C that the model was trained with [default: an exported model's own, or inferred for a LIBSVM model]
    #[arg(short, long, value_name = "C", allow_negative_numbers = true)]
    #[arg(value_parser = values::positive)]
    cost: Option<f64>,
    /// The weights by which classes multiplied C. They are needed only with --cost
    #[arg(long, value_name = "LABEL=WEIGHT,...", value_delimiter = ',')]
    #[arg(value_parser = class_weight, allow_hyphen_values = true)]
    class_weights: Vec<(String, f64)>,
    /// The weights by which training rows multiplied C: a table of one column, or an array
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// The tolerance at which training stopped: LIBSVM's -e, or scikit-learn's tol [default: an
    /// exported model's own, or 0.001]
    #[arg(long, value_name = "GAP", allow_negative_numbers = true)]
    #[arg(value_parser = values::not_negative)]
    train_tolerance: Option<f64>,
}

fn class_weight(text: &str) -> Result<(String, f64), &'static str> {
    let (label, weight) = text.rsplit_once('=').ok_or("expected LABEL=WEIGHT")?;
    Ok((label.trim().to_owned(), values::positive(weight)?))
}

impl SensitivityArgs {
    pub fn request(self) -> Request {
        let (reading, training) = (self.data.options(), self.training);
        let training_reading = ReadOptions {
            labels: training.train_labels,
            label_column: training.train_label_column.or_else(|| reading.label_column.clone()),
            arrays: training.train_arrays.unwrap_or_else(|| reading.arrays.clone()),
            ..reading.clone()
        };
        Request {
            model: self.model,
            training: (training.train, training_reading),
            data: (self.data.path, reading),
            cost: training.cost,
            class_weights: training.class_weights,
            weights: training.weights,
            tolerance: training.train_tolerance,
            classes: self.classes,
            limit: self.limit.map(NonZeroUsize::get),
            noise: self.noise,
            feature_radii: self.feature_radii,
            search: match self.active_set {
                SearchArg::Quick => Some(ActiveSetSearch::Quick),
                SearchArg::Exact => Some(ActiveSetSearch::Exact),
                SearchArg::Skip => None,
            },
            out: self.out,
        }
    }
}
