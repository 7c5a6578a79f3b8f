//! Why input was refused, and where.

use std::fmt;
use std::path::{Path, PathBuf};

use svmcert_common::Invalid;

/// Bad input, with its place as far as it has one.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    /// The file at fault.
    pub file: Option<PathBuf>,
    /// The line at fault, counted from 1.
    pub line: Option<u64>,
    /// What is wrong.
    pub cause: Box<Cause>,
}

/// What is wrong with the input. Text from the file is shortened and escaped.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum Cause {
    #[error("cannot be read: {0}")]
    Read(#[from] std::io::Error),
    #[error("{what} exceeds the limit of {limit} bytes")]
    TooLong { what: &'static str, limit: u64 },
    #[error("there is not enough memory to hold it")]
    Memory(#[from] std::collections::TryReserveError),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("expected {expected}, found {found}")]
    Expected { expected: &'static str, found: String },
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("the header has no `{0}` line")]
    MissingField(&'static str),
    #[error("the header has a second {0} line")]
    RepeatedField(String),
    #[error("the file is cut short: it ends after {found} of {expected} {what}")]
    Truncated { what: &'static str, expected: usize, found: usize },
    #[error("the last line has no line end, so the file may be cut short; if it is whole, add one")]
    Unterminated,
    #[error("the file goes on after the {expected} {what} that its header declares")]
    Surplus { what: &'static str, expected: usize },
    #[error("index {index} follows {before}, but indices must ascend")]
    Unordered { index: usize, before: usize },
    #[error("column {column}{heading}: {cause}")]
    InColumn { column: usize, heading: String, cause: Box<Cause> },
    #[error("the line starts with `#` but is a whole sample; delete it, or quote its label")]
    CommentOrSample,
    #[error("the line may be a header or a sample; pass --header yes or no")]
    HeaderOrSample,
    #[error(
        "the first column seems to number the rows; if so, pass --ignore-columns 1 or --id-column 1"
    )]
    IndexColumn,
    #[error(
        "cannot tell which column has the labels or targets; pass --label-column first, last, none or NAME"
    )]
    LabelColumn,
    #[error(
        "the model needs {0} features, which is every column, but one looks like labels; if it is a feature, pass --label-column none"
    )]
    NoRoomForLabels(usize),
    #[error("{0} is neither the heading of exactly one column nor a column's number")]
    NoColumn(String),
    #[error("the header does not name the model's feature {0} exactly once")]
    NoFeature(String),
    #[error("row {row}, column {column}, both from 0: {cause}")]
    InCell { row: usize, column: usize, cause: Box<Cause> },
    #[error("row {row}, from 0: {cause}")]
    InRow { row: usize, cause: Box<Cause> },
    #[error("feature {feature}: {cause}")]
    InFeature { feature: String, cause: Box<Cause> },
    #[error(
        "the value is missing, and the model has no imputer for it; fill it in, or pass --skip-incomplete to leave out such rows"
    )]
    MissingValue,
    #[error("expected a label, found nothing; pass --skip-incomplete to leave out such rows")]
    MissingLabel,
    #[error("its formula has no stored value; open the workbook in a spreadsheet, and save it")]
    UncomputedFormula,
    #[error(
        "{0} is no class. If it is a heading, a label is missing below it; if it is a label, start the file with the heading `label`"
    )]
    HeadingOrLabel(String),
    #[error("every row lacks a value that the model needs")]
    AllIncomplete,
    #[error(
        "it holds text, such as {example}, but the model takes numbers. If it is no feature, pass --ignore-columns {argument}, or --id-column {argument} to name the samples by it. If it has the labels, pass --label-column {argument}"
    )]
    TextColumn { example: String, argument: String },
    #[error(
        "{cause}. If column {argument} is an id, pass --id-column {argument} or --ignore-columns {argument}"
    )]
    LikelyId { cause: Box<Cause>, argument: String },
    #[error("{0}. If a column is no feature, pass --ignore-columns, --id-column or --label-column")]
    SpareColumn(Box<Cause>),
    #[error(
        "the model has no category {found}, only {known}. Correct or delete the row, or fit the encoder to take unknown categories, with handle_unknown"
    )]
    UnknownCategory { found: String, known: String },
    #[error(
        "the model has several categories that are {0} but for spaces, which a text file does not tell apart; save the table as Parquet"
    )]
    PaddedCategory(String),
    #[error(
        "{found} may be {other} or a new category, and the model tells those apart. Correct the cell or, if it is new, save the table as Parquet, with this column as text"
    )]
    NearCategory { found: String, other: String },
    #[error(
        "the value is missing, which the model may or may not see as its category {0}. Write the category that is meant, or pass --skip-incomplete to leave out such rows"
    )]
    GapOrCategory(String),
    #[error(
        "the cell is empty, and the model tells empty text from a missing value. Write `nan` if it is missing, or save the table as Parquet"
    )]
    EmptyOrGap,
    #[error("{0} is not valid UTF-8; save the file in that encoding")]
    NotUtf8(String),
    #[error(
        "the models have different categories in column {0}, so verify each in a run of its own"
    )]
    OtherCategories(String),
    #[error("it has {value} in feature {feature}, {problem}")]
    Value { feature: String, value: f64, problem: &'static str },
    #[error("row {0}, from 0, is not one-hot; save one label for each sample, such as the argmax")]
    NotOneHot(usize),
    #[error("pass --sheet NAME to choose among the sheets {0}")]
    Sheets(String),
    #[error("it is a damaged or unfinished {what}: {cause}")]
    Damaged { what: &'static str, cause: String },
    #[error("row {0}, from 0, has no label")]
    NoLabel(usize),
    #[error("pass --arrays SAMPLES or --arrays SAMPLES,LABELS to choose among the arrays {0}")]
    Arrays(String),
    #[error("it holds a Python pickle, which is never loaded because that can run code; {0}")]
    Pickle(&'static str),
    #[error("it is {what}; {remedy}")]
    OtherFormat { what: &'static str, remedy: &'static str },
    #[error("the graph has what skl2onnx writes for {0}")]
    Estimators(String),
    #[error("it is not a whole ONNX file: {0}")]
    Onnx(prost::DecodeError),
    #[error("node {name}, of type {operator}: {cause}")]
    InNode { name: String, operator: String, cause: Box<Cause> },
    #[error(
        "input {0} is not float, double, int32, int64, bool or string; export with one of those"
    )]
    InputType(String),
    #[error(
        "the model uses feature {0}, which the scale file leaves out, so they do not belong together"
    )]
    NotScaled(usize),
    #[error(
        "the model has {expected} features, but the scale file has {found} rows; e1071 leaves out factors and other columns that it did not scale, and does not say which"
    )]
    ScaleRows { found: usize, expected: usize },
    #[error(
        "the data has {found} features, but {model} uses only {used}; pass --ignore-columns or --label-column if a column is no feature, and else --features {found}"
    )]
    Wider { found: usize, used: usize, model: String },
    #[error("{0} may have a decimal mark or a thousands separator; pass --decimal point or comma")]
    DecimalMark(String),
    #[error("{0} has another decimal mark than the rest; save numbers with no thousands separator")]
    MixedMarks(String),
    #[error("it has {found} features, but {other} has {expected}")]
    Dimension { found: usize, expected: usize, other: String },
    #[error("it needs {found} features, but {other} has {expected}")]
    TooWide { found: usize, expected: usize, other: String },
    #[error("it uses index 0, but the index base was given as 1")]
    IndexZero,
    #[error("cannot tell which features match those of {model}: {evidence}; pass {remedy}")]
    IndexBase { model: String, evidence: String, remedy: &'static str },
    #[error(
        "cannot tell which features match those of {0}: the data has no index 0, but may count from 0, as dump_svmlight_file's does; pass --index-base 0 or 1, for the first feature's index in the data"
    )]
    DataIndexBase(String),
    #[error(
        "no file uses index 0 or the last of --features, so the region's features could be off by one; pass --index-base 0 or 1, for the first feature's index"
    )]
    RegionIndexBase,
    #[error(
        "no file states the number of features, and they are sparse enough that some may follow the {0} in use. Moving those changes an RBF score; pass --features N, with the true number"
    )]
    FeatureCount(usize),
    #[error(
        "the samples {sign} in {model}, so they are probably not in the units that it was trained in. Pass --scale FILE, with the file from svm-scale or e1071, or scale the samples yourself; if they are right as they are, pass --scale none"
    )]
    Units { sign: &'static str, model: String },
    #[error(
        "the samples look as if they are already scaled, and --scale would scale them again. Pass the unscaled samples, or leave out --scale, and then eps is in scaled units"
    )]
    ScaledTwice,
    #[error(
        "{0} is beside the model, and the samples have not been scaled by it. Pass --scale {0} if the model was trained on scaled data, or else --scale none"
    )]
    ScaleBeside(String),
    #[error(
        "the data is float{bits}, so scikit-learn's predict would scale it in that type, but {model} was not exported for it. For float32, export with --float32, or svmcert.export(estimator, path, X). Otherwise save X.astype(float), and predict on that"
    )]
    FloatType { bits: usize, model: String },
    #[error(
        "the labels count from 0, but e1071 numbers a factor's levels from 1; pass --class-names with the levels in order, such as 0,1"
    )]
    FactorCodes,
    #[error(
        "the model has probabilities, and `svm-predict -b 1` or R's `probability = TRUE` can give another label than the vote; pass --decision vote if you predict without them, and --decision probability if with"
    )]
    Decision,
    #[error(
        "e1071 scaled this regressor's targets too. Pass --target-scale FILE, with the yscale.file from write.svm"
    )]
    TargetScale,
    #[error(
        "--target-scale is for an e1071 regressor, with the --scale FILE that write.svm wrote beside it"
    )]
    NeedlessTargetScale,
    #[error("expected {expected}, for {features} features, but found {rows} × {columns} numbers")]
    Shape { expected: &'static str, features: usize, rows: usize, columns: usize },
    #[error("with two features, a feature may be a row or a column; add the header `low,high`")]
    RowsOrColumns,
    #[error("it has {found}, and does not name the data's feature {lacking} exactly once")]
    FeatureName { found: String, lacking: String },
    #[error("feature {feature} has its lower end {low} above its upper end {high}")]
    Reversed { feature: String, low: f64, high: f64 },
    #[error("sample {sample} has {value} in feature {feature}, outside its domain [{low}, {high}]")]
    OutsideDomain { sample: usize, feature: String, value: f64, low: f64, high: f64 },
    #[error("an image of {width} × {height} pixels does not have the data's {features} features")]
    Image { width: usize, height: usize, features: usize },
}

impl Cause {
    pub(crate) fn expected(expected: &'static str, found: &[u8]) -> Self {
        let found = if found.is_empty() { "nothing".to_owned() } else { quote(found) };
        Self::Expected { expected, found }
    }

    pub(crate) fn count(what: &'static str, expected: usize, found: usize) -> Result<(), Self> {
        Ok(Invalid::check_count(what, expected, found)?)
    }

    pub(crate) fn limit(what: &'static str, found: usize, limit: usize) -> Result<usize, Self> {
        Invalid::check_limit(what, found, limit)?;
        Ok(found)
    }

    /// Places the cause in a cell, given by its position from 0.
    pub(crate) fn in_cell(self, position: usize) -> Self {
        self.in_column(position, None)
    }

    /// The same, in a column that may have a heading.
    pub(crate) fn in_column(self, position: usize, heading: Option<&str>) -> Self {
        let heading = heading.map(|name| format!(" ({})", quote(name.as_bytes())));
        Self::InColumn {
            column: position + 1,
            heading: heading.unwrap_or_default(),
            cause: self.into(),
        }
    }

    pub(crate) fn text_column(example: &[u8], argument: String) -> Self {
        Self::TextColumn { example: quote(example), argument }
    }

    /// A library's account of a damaged file, which may quote from it.
    pub(crate) fn damaged(what: &'static str, cause: &dyn fmt::Display) -> Self {
        let is_plain = |c: &char| c.is_ascii_graphic() || *c == ' ';
        Self::Damaged {
            what,
            cause: cause.to_string().chars().filter(is_plain).take(200).collect(),
        }
    }

    pub(crate) fn in_file(self, file: &Path) -> Error {
        Error::from(self).in_file(file)
    }

    pub(crate) fn at(self, line: u64) -> Error {
        Error { line: Some(line), ..self.into() }
    }
}

impl Error {
    pub(crate) fn in_file(self, file: &Path) -> Self {
        Self { file: Some(file.to_owned()), ..self }
    }
}

impl<C: Into<Cause>> From<C> for Error {
    fn from(cause: C) -> Self {
        Self { file: None, line: None, cause: Box::new(cause.into()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}, line {line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, _) => {}
        }
        self.cause.fmt(f)
    }
}

/// The first few of some names from a file, safe to print.
pub(crate) fn list(names: &[String]) -> String {
    const LISTED: usize = 8;
    let listed: Vec<_> = names.iter().take(LISTED).map(|name| quote(name.as_bytes())).collect();
    listed.join(", ") + if names.len() > LISTED { ", …" } else { "" }
}

/// The start of some text from a file, safe to print.
pub(crate) fn quote(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    let is_raw =
        |c: char| (c.is_control() && !c.is_whitespace()) || c == char::REPLACEMENT_CHARACTER;
    if start.contains('\0') || start.matches(is_raw).count() > 3.max(start.chars().count() / 4) {
        return "binary data".to_owned();
    }
    // An accent that is stored apart from its letter would look the same as one that is not.
    let show = |c: char| match c {
        '\u{300}'..='\u{36f}' => c.escape_unicode().to_string(),
        _ => c.to_string(),
    };
    let start: String = start.escape_debug().map(show).collect();
    format!("`{start}{}`", if text.len() > SHOWN { "…" } else { "" })
}
