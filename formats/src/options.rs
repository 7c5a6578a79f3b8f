//! What the user can state, where the files do not say.

use std::convert::Infallible;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use svmcert_common::Arithmetic;

/// Settles what is ambiguous in a model or data file. Error messages name each field by its flag.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// `--features`: the number of features, where no file states it.
    pub features: Option<usize>,
    /// `--index-base`: the first feature's index in the data or, if that is a CSV, in the models.
    pub index_base: Option<IndexBase>,
    /// `--model-index-base`: the first feature's index in LIBSVM models.
    pub model_index_base: Option<IndexBase>,
    /// `--label-column`: where a CSV has its labels. By default the table shows it.
    pub label_column: Option<LabelColumn>,
    /// `--decimal`: the decimal mark of CSV and region files.
    pub decimal: Option<DecimalMark>,
    /// `--header`: whether a CSV's first line of numbers is a header.
    pub header: Option<HasHeader>,
    /// `--ignore-columns`: columns of a CSV to leave out, by heading or by number from 1.
    pub ignore_columns: Vec<String>,
    /// `--arrays`: the array of samples in an `.npz`, and perhaps that of their labels.
    pub arrays: Vec<String>,
    /// `--sheet`: the sheet of a workbook, if several could have the samples.
    pub sheet: Option<String>,
    /// `--id-column`: the column that names the samples, by heading or by number from 1.
    pub id_column: Option<String>,
    /// `--group-by`: the column that the figures are broken down by.
    pub group_by: Option<String>,
    /// `--skip-incomplete`: whether to leave out rows with a gap that the models cannot take.
    pub skip_incomplete: bool,
    /// `--labels`: a file with each sample's label.
    pub labels: Option<PathBuf>,
    /// `--scale`: how the models' training data was scaled.
    pub scale: Option<Scale>,
    /// `--target-scale`: e1071's file for a regressor's targets, if it is not beside `scale`.
    pub target_scale: Option<PathBuf>,
    /// `--class-names`: new names for the models' numbered classes, in ascending order of those.
    pub class_names: Vec<String>,
    /// `--decision`: what gives the label, for a model that also has probabilities.
    pub decision: Option<Decision>,
    /// `--arithmetic`: whether verdicts cover the rounding of the model's runtime.
    pub arithmetic: Arithmetic,
}

/// How the training data was scaled.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scale {
    /// As this svm-scale or e1071 file says. The samples are unscaled.
    File(PathBuf),
    /// The samples are in the model's units already.
    Identity,
}

impl Scale {
    /// The word that stands for [`Self::Identity`] in place of a path.
    pub const NONE: &str = "none";
}

impl From<PathBuf> for Scale {
    fn from(path: PathBuf) -> Self {
        if path.as_os_str() == Self::NONE { Self::Identity } else { Self::File(path) }
    }
}

/// What gives a sample its label.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// The signs of the scores, as in plain `svm-predict`.
    Vote,
    /// The probabilities, as in `svm-predict -b 1`.
    Probability,
    /// The plain score, which `--threshold` is then about. Labels are those of [`Self::Vote`].
    Score,
}

/// The index of the first feature.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IndexBase {
    /// As scikit-learn writes by default.
    Zero = 0,
    /// As is usual with LIBSVM.
    One = 1,
}

/// Where a CSV has its labels.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LabelColumn {
    /// Before the features.
    First,
    /// After the features.
    Last,
    /// Nowhere.
    Absent,
    /// Under this heading, or else in the column with this number from 1.
    Named(String),
}

impl FromStr for LabelColumn {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.to_ascii_lowercase().as_str() {
            "first" => Self::First,
            "last" => Self::Last,
            "none" => Self::Absent,
            _ => Self::Named(text.to_owned()),
        })
    }
}

/// Whether a CSV's first line of numbers names its columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HasHeader {
    /// It does.
    Yes,
    /// It is a sample.
    No,
}

/// What stands before a number's fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    /// 0.5
    Point,
    /// 0,5
    Comma,
}

/// Lets a command line parse an enum of two variants.
macro_rules! parse_either {
    ($type:ty, $a:literal => $first:ident, $b:literal => $second:ident) => {
        impl FromStr for $type {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                match text.to_ascii_lowercase().as_str() {
                    $a => Ok(Self::$first),
                    $b => Ok(Self::$second),
                    _ => Err(concat!("expected ", $a, " or ", $b)),
                }
            }
        }
    };
}

impl FromStr for Decision {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "vote" => Ok(Self::Vote),
            "score" => Ok(Self::Score),
            "probability" => Ok(Self::Probability),
            _ => Err("expected vote, score or probability"),
        }
    }
}

parse_either!(IndexBase, "0" => Zero, "1" => One);
parse_either!(HasHeader, "yes" => Yes, "no" => No);
parse_either!(DecimalMark, "point" => Point, "comma" => Comma);
