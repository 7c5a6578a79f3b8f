//! The options that say what to read.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use svmcert_common::{Arithmetic, Vary};
use svmcert_engine::Selection;
use svmcert_formats::{
    DecimalMark, Decision, HasHeader, ImageFrame, IndexBase, LabelColumn, ReadOptions,
    RegionOptions, Scale,
};

use super::values;

#[derive(Debug, Args)]
#[command(next_help_heading = "Data")]
pub struct DataArgs {
    /// The samples, as CSV, Parquet, .xlsx, ARFF, .npy, .npz, IDX or in LIBSVM's format, plain or compressed
    #[arg(long = "data", value_name = "FILE")]
    pub path: PathBuf,
    /// The samples' labels or targets, where the data has none: .npy, IDX, or a table of one column
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The svm-scale or e1071 file that the model was trained behind. The data is then unscaled.
    /// `none` says that the data is in the model's units, however far from its vectors it lies
    #[arg(long, value_name = "FILE|none")]
    scale: Option<PathBuf>,
    /// The yscale.file of an e1071 regressor [default: the --scale file's name, ending in .yscale]
    #[arg(long, value_name = "FILE", requires = "scale")]
    target_scale: Option<PathBuf>,
    /// What you use of a model that also has probabilities: its vote, its plain score or, with two
    /// classes, those probabilities, as in `svm-predict -b 1`
    #[arg(long, value_name = "vote|score|probability")]
    decision: Option<Decision>,
    /// `runtime` covers the rounding of the program that runs the model. `exact` is about its
    /// stored parameters in real arithmetic
    #[arg(long, value_name = "runtime|exact", default_value = "runtime")]
    arithmetic: Arithmetic,
    /// Names for a model's numbered classes, in ascending order, such as an R factor's levels
    #[arg(long, value_name = "A,B,...", value_delimiter = ',', allow_hyphen_values = true)]
    class_names: Vec<String>,
    /// The number of features, where no file states it and the last may be zero in all of them
    #[arg(long, value_name = "N")]
    features: Option<usize>,
    /// The first feature's index in the data or, if that is a CSV, in the models
    #[arg(long, value_name = "0|1")]
    index_base: Option<IndexBase>,
    /// The first feature's index in LIBSVM models
    #[arg(long, value_name = "0|1")]
    model_index_base: Option<IndexBase>,
    /// Where a table has its labels, if that is ambiguous. A column may be given by its number from 1
    #[arg(long, value_name = "first|last|none|NAME")]
    label_column: Option<LabelColumn>,
    /// Columns of a table to leave out, by name or by number from 1
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    ignore_columns: Vec<String>,
    /// Name the samples by this column of a table
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    /// Break the figures down by this column of a table
    #[arg(long, value_name = "NAME")]
    group_by: Option<String>,
    /// Leave out rows with a missing value that the model cannot take, and count them
    #[arg(long)]
    skip_incomplete: bool,
    /// Which sheet of a workbook to read, if several could have the samples
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Whether a CSV's first line of numbers is a header, if that is ambiguous
    #[arg(long, value_name = "yes|no")]
    header: Option<HasHeader>,
    /// Which arrays of an .npz to read, if that is ambiguous
    #[arg(long, value_name = "SAMPLES[,LABELS]", value_delimiter = ',')]
    arrays: Vec<String>,
    /// The decimal mark of CSV and region files, where it is ambiguous
    #[arg(long, value_name = "point|comma")]
    decimal: Option<DecimalMark>,
}

impl DataArgs {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            features: self.features,
            index_base: self.index_base,
            model_index_base: self.model_index_base,
            label_column: self.label_column.clone(),
            decimal: self.decimal,
            header: self.header,
            ignore_columns: self.ignore_columns.clone(),
            arrays: self.arrays.clone(),
            sheet: self.sheet.clone(),
            id_column: self.id_column.clone(),
            group_by: self.group_by.clone(),
            skip_incomplete: self.skip_incomplete,
            labels: self.labels.clone(),
            scale: self.scale.clone().map(Scale::from),
            target_scale: self.target_scale.clone(),
            decision: self.decision,
            arithmetic: self.arithmetic,
            class_names: self.class_names.clone(),
        }
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionArgs {
    /// Verify that pair's binary classifier, on the samples with those labels
    #[arg(long, value_name = "A,B", value_parser = values::labels, allow_hyphen_values = true)]
    classes: Option<[String; 2]>,
    /// The same for every pair, each as its own classifier
    #[arg(long, conflicts_with = "classes")]
    pairs: bool,
    /// Take the first N samples, counted after --classes
    #[arg(long, value_name = "N")]
    pub limit: Option<NonZeroUsize>,
}

impl SelectionArgs {
    pub fn selection(&self) -> Selection {
        match self.classes.clone() {
            Some([a, b]) => Selection::Classes(a, b),
            None if self.pairs => Selection::Pairs,
            None => Selection::Whole,
        }
    }
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Region")]
pub struct RegionArgs {
    /// Move only these columns: by a share of their value, by an amount, or among categories, as in
    /// income=5%,age=2,sex=any,job=clerk|sales. --eps multiplies shares and amounts, and defaults to 1
    #[arg(long, value_name = "NAME=CHANGE,...", conflicts_with_all = ["feature_radii", "frame", "boxes"])]
    vary: Vec<Vary>,
    /// Columns that stay whole. Under --vary, Parquet's integer and boolean columns always do
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    integers: Vec<String>,
    /// How eps is measured: inf, 2, 1, or cosine among points as long as the sample
    #[arg(long, value_name = "NORM", default_value = "inf")]
    norm: svmcert_common::Norm,
    /// Keep every feature in this interval, which must hold the samples [default: no clipping]
    #[arg(long, value_name = "LO,HI", value_parser = values::interval, allow_hyphen_values = true)]
    clip: Option<[f64; 2]>,
    /// Each feature's lowest and highest value, in two columns or two rows
    #[arg(long, value_name = "FILE")]
    domain: Option<PathBuf>,
    /// Each feature's radius as a multiple of eps, in one column or row. Zero freezes it
    #[arg(long, value_name = "FILE")]
    feature_radii: Option<PathBuf>,
    /// Perturb only the frame of an image, whose pixels are stored row by row
    #[arg(long, value_name = "WIDTH,HEIGHT,FRAME_WIDTH,FRAME_HEIGHT")]
    frame: Option<ImageFrame>,
    /// A box for each sample, a line each: LOW HIGH for every feature. --eps then widens the
    /// boxes, and defaults to 0
    #[arg(long, value_name = "FILE")]
    boxes: Option<PathBuf>,
}

impl RegionArgs {
    /// The radius to take when none is given.
    pub fn default_eps(&self) -> &'static str {
        if self.vary.is_empty() { "0" } else { "1" }
    }
}

impl From<RegionArgs> for RegionOptions {
    fn from(args: RegionArgs) -> Self {
        let RegionArgs { vary, integers, norm, clip, domain, feature_radii, frame, boxes } = args;
        let vary = vary.into_iter().reduce(|all, more| Vary([all.0, more.0].concat()));
        Self { norm, clip, domain, feature_radii, frame, boxes, vary, integers }
    }
}
