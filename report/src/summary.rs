//! The contents of `summary.json`.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use svmcert_common::{Arithmetic, Field, Property, RowLabels, Settings};

use crate::table_options::{TableOptions, is_default};
use crate::tally::spread;
use crate::{FieldFlips, GroupSummary, RegionSummary};

/// A radius search's summary has the curve at the ends of this many intervals.
const CURVE_INTERVALS: usize = 100;
/// The version of the layout of a run's files.
pub(crate) const FORMAT: u32 = 1;

/// What a run asks of each sample.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Question {
    /// A verdict at each radius.
    #[default]
    Verify,
    /// The radius at which the verdict changes. The job's radii are a grid from 0.
    Radius {
        /// The grid's step.
        tolerance: f64,
    },
    /// The range of the output at each radius. The job's property is a range.
    Bounds,
}

impl Question {
    /// Which of a job's `count` radii its summary shows.
    pub fn shown_radii(self, count: usize) -> impl Iterator<Item = usize> {
        spread(count, self.step().map_or(usize::MAX, |_| CURVE_INTERVALS))
    }

    /// The same once the results are in. `spent` is where nearly every sample has been refuted. If that is
    /// early in a search's grid, they end soon after it, so that they show where the radii lie.
    pub(crate) fn shown_until(self, count: usize, spent: Option<usize>) -> Vec<usize> {
        let ends = (1..9).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_usize.pow(power)));
        let mut ends = ends.take_while(|end| self.step().is_some() && 4 * end < count);
        let end = spent.and_then(|spent| ends.find(|&end| end >= spent));
        self.shown_radii(end.map_or(count, |end| end + 1)).collect()
    }

    /// The step of a radius search.
    pub fn step(self) -> Option<f64> {
        match self {
            Self::Radius { tolerance } => Some(tolerance),
            Self::Verify | Self::Bounds => None,
        }
    }
}

/// A file that a run read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputFile {
    /// What it held, such as `model` or `data`.
    pub role: String,
    /// Its path, as the user gave it.
    pub path: String,
    /// The hash of its bytes, in hexadecimal.
    pub blake3: String,
}

/// What a report records that the job does not hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    /// The version of svmcert.
    pub version: String,
    /// What was asked.
    pub question: Question,
    /// The files that were read.
    pub inputs: Vec<InputFile>,
    /// The index of the first feature, if any input has indices.
    pub index_base: Option<u8>,
    /// Each feature's heading and categories, if the data has either.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "feature_names", with = "crate::table_options::fields")]
    pub fields: Vec<Field>,
    /// The rows' ids and groups, and those that were left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub row_labels: RowLabels,
    /// The options that are about a table's columns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: TableOptions,
    /// The radii that were typed as fractions, ascending, and their text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fractions: Vec<(f64, String)>,
    /// One sample's axes, if the data is an array that gives it more than one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sample_axes: Vec<usize>,
    /// What gives the label, such as `vote` or `predict`, if a model also has probabilities.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<String>,
    /// What the features are measured in, such as `tf-idf`, if the samples were not numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub units: Option<String>,
    /// How the job was made, if it has certificates. `check` makes it again from this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<serde_json::Value>,
}

/// A whole run's result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The version of this layout.
    pub format: u32,
    /// Whether no task is pending or failed.
    pub complete: bool,
    /// The version of svmcert.
    pub version: String,
    /// The version of the proofs behind the verdicts.
    #[serde(default)]
    pub proof_version: u32,
    /// Each classifier's result.
    pub classifiers: Vec<ClassifierSummary>,
    /// The radii of the classifiers' rows.
    pub radii: Vec<f64>,
    /// The resolution of a radius search. None for any other run.
    pub tolerance: Option<f64>,
    /// What was asked about each region.
    #[serde(default, skip_serializing_if = "Property::is_label")]
    pub property: Property,
    /// The shape of the regions.
    pub region: RegionSummary,
    /// The options that are about a table's columns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: TableOptions,
    /// The radii that were typed as fractions, ascending, and their text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fractions: Vec<(f64, String)>,
    /// The rows that `--skip-incomplete` left out. No figure counts them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped_rows: u64,
    /// The number of features.
    pub features: usize,
    /// The index of the first feature, if any input has indices.
    pub index_base: Option<u8>,
    /// What gives the label, such as `vote` or `predict`, if a model also has probabilities.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<String>,
    /// The arithmetic that the verdicts are about.
    #[serde(default)]
    pub arithmetic: Arithmetic,
    /// The method and its limits.
    pub settings: Settings,
    /// The files that were read.
    pub inputs: Vec<InputFile>,
    /// How the job was made, if it has certificates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<serde_json::Value>,
}

impl Summary {
    /// The text of `summary.json`.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a summary has no map, so it serialises") + "\n"
    }

    /// Writes that text without holding it.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut out, self)?;
        writeln!(out).and_then(|()| out.flush())
    }

    /// A radius as it was typed, if that was as a fraction.
    pub fn fraction(&self, eps: f64) -> Option<&str> {
        let found = self.fractions.binary_search_by(|own| own.0.total_cmp(&eps));
        found.ok().map(|at| self.fractions[at].1.as_str())
    }

    /// Whether any task has yet to finish.
    pub fn has_pending(&self) -> bool {
        self.classifiers.iter().any(|own| {
            own.rows.iter().any(|row| row.pending > 0)
                || own.ranges.iter().any(|row| row.pending > 0)
        })
    }

    /// What to do about unknowns with the reason `rounding`, for each precision that has some.
    pub(crate) fn rounding_advice(&self) -> Vec<String> {
        let single = "the model runs in float32, whose rounding could change their label. Scale \
            the features before training, verify the scikit-learn estimator or its exported \
            float64 model, or prove the stored parameters in real arithmetic with --arithmetic exact.";
        let double =
            "their scores come within rounding of zero, so more effort will not decide them.";
        let single_output = "the model runs in float32, and the proofs cover its rounding. Verify \
            the scikit-learn estimator or its exported float64 model, or prove the stored \
            parameters in real arithmetic with --arithmetic exact.";
        let (state, single, double) = match self.property {
            Property::Label => ("unknown", single, double),
            Property::Threshold(_) | Property::Within(_) => (
                "unknown",
                single_output,
                "their outputs come within rounding of a limit, so more effort will not decide them.",
            ),
            Property::Range(_) => (
                "short of the tolerance",
                single_output,
                "it is finer than the rounding of the outputs, so more effort will not reach it.",
            ),
        };
        let advice = |(is_single, why)| {
            let own = self.classifiers.iter().filter(|own| own.single_precision == is_single);
            let count: u64 = own.map(|own| own.unknown_by_rounding).sum();
            (count > 0).then(|| format!("Rounding leaves {count} of the samples {state}: {why}"))
        };
        [(true, single), (false, double)].into_iter().filter_map(advice).collect()
    }
}

/// One classifier's result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClassifierSummary {
    /// Its name.
    pub name: String,
    /// The selected samples: the denominator of every percentage.
    pub samples: u64,
    /// The samples whose prediction agrees with their label. None if the data has no labels, and
    /// for ranges.
    pub correct: Option<u64>,
    /// The labelled samples that are pending or failed before the model had predicted them.
    #[serde(default)]
    pub unpredicted: u64,
    /// The samples whose label is none of the classifier's classes.
    pub unknown_labels: u64,
    /// The first few such labels.
    pub unknown_label_examples: Vec<String>,
    /// The samples that are unknown at some radius only because of the runtime's rounding.
    #[serde(default)]
    pub unknown_by_rounding: u64,
    /// Whether the model's runtime computes in float32.
    #[serde(default)]
    pub single_precision: bool,
    /// The middle sample's radius, in a radius search.
    pub median_radius: Option<MedianRadii>,
    /// The counts at each radius, or at up to 101 radii of a radius search.
    pub rows: Vec<Row>,
    /// In place of those, the figures of a run of `bounds`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranges: Vec<RangeRow>,
    /// If the output is a two-class model's score, the class that it is high for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub positive_class: Option<String>,
    /// The figures of each group, with `--group-by`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupSummary>,
    /// The fields that its counterexamples change, the most frequent first. Only with `--vary` or whole
    /// numbers, since any other counterexample moves every feature.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flips: Vec<FieldFlips>,
    /// How many counterexamples those counts are of.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counterexamples: u64,
}

/// One model's ranges at one radius. A width is None if there is no range, or one is infinite.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct RangeRow {
    /// The radius.
    pub eps: f64,
    /// Samples whose range is within the tolerance.
    pub tight: u64,
    /// Samples whose range is proved, but may be wider than it need be.
    pub loose: u64,
    /// Samples whose task failed.
    pub errors: u64,
    /// Samples whose task has not finished.
    pub pending: u64,
    /// The mean of `upper` − `lower`.
    pub mean_width: Option<f64>,
    /// The largest of those.
    pub max_width: Option<f64>,
    /// The sample that has it.
    pub widest_sample: Option<u32>,
    /// The mean of `greatest` − `least`.
    pub mean_attained_width: Option<f64>,
    /// The largest of those.
    pub max_attained_width: Option<f64>,
}

/// Bounds on the median of the samples' true radii.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct MedianRadii {
    /// The largest radius at which at least half of the samples are robust.
    pub proved: Option<f64>,
    /// The smallest radius at which more than half of the samples are vulnerable.
    pub refuted: Option<f64>,
}

/// One classifier's counts at one radius. Those that need labels are None if the data has none.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// The radius.
    pub eps: f64,
    /// Samples with a proof.
    pub robust: u64,
    /// Samples with a counterexample.
    pub vulnerable: u64,
    /// Samples with neither.
    pub unknown: u64,
    /// Samples whose task failed.
    pub errors: u64,
    /// Samples whose task has not finished.
    pub pending: u64,
    /// Samples whose whole region is proved to agree with their label.
    pub certified: Option<u64>,
    /// `robust`, in percent.
    pub provable_robustness: f64,
    /// `certified`, in percent.
    pub certified_accuracy: Option<f64>,
    /// The samples with no counterexample, in percent.
    pub robustness_upper_bound: f64,
    /// The samples that are not misclassified and have no counterexample, in percent.
    pub accuracy_upper_bound: Option<f64>,
}
