//! Which feature each index means, and how many features there are.
//!
//! A file that uses index 0 counts from 0. One that does not may count from 1, or from 0 with a
//! first feature that is always zero, as the corner of an image is. Reading it the wrong way shifts
//! every feature by one and raises no other error. So where the indices allow two readings, they
//! are compared on how often each feature is not zero: support vectors are samples, so under the
//! right reading they use the same features as the data.

use std::path::Path;

use svmcert_common::Parts;

use super::usage::{Usage, has_only_weights};
use crate::IndexBase::{One, Zero};
use crate::rows::{Layout, RawRows};
use crate::{Cause, Error, IndexBase, ReadOptions};

/// A reading is clearly better than another if its misfit is under this share of the other's.
const CLEARLY_BETTER: f32 = 0.85;
/// The same, against the usual reading of a table with few rows. One image, shifted by a pixel, can
/// fit a model a fifth better by chance.
const FAR_BETTER: f32 = 0.7;
const FEW_ROWS: usize = 30;
/// How many of those few rows are compared with every support vector.
const NEAREST_SAMPLES: usize = 8;
/// The same, to choose a reading where neither is the usual one. Any number of images of one class,
/// such as shoes, can fit a model a quarter better when shifted by a pixel.
const DECISIVELY_BETTER: f32 = 0.5;
/// Chance alone can lower the misfit by about this much, divided by the number of rows.
const CHANCE: f32 = 4.0;

/// One file's rows, and what it says about them.
#[derive(Debug, Clone, Copy)]
pub(crate) struct FileRows<'a> {
    pub path: &'a Path,
    pub rows: &'a RawRows,
    pub layout: Layout,
    /// A model's parts, which have the vectors if `rows` does not.
    pub parts: Option<&'a Parts>,
}

/// How to read the files together. A dense file's base is 0.
#[derive(Debug)]
pub(crate) struct Alignment {
    pub features: usize,
    pub data: IndexBase,
    pub models: Vec<ModelAlignment>,
    /// Whether a file or an option gives the number of features.
    pub is_width_stated: bool,
    /// Whether only convention says that the files count from 1, and not all from 0.
    pub all_may_count_from_zero: bool,
}

#[derive(Debug)]
pub(crate) struct ModelAlignment {
    pub base: IndexBase,
    /// Set if the model counts from 1 by its format, and the data is only assumed to, which
    /// [`super::shift`] must then check. It says whether the data lacks the model's last index.
    pub data_stops_short: Option<bool>,
}

/// One way to read the files: the model's index base, and the data's.
type Reading = (IndexBase, IndexBase);

pub(crate) fn align(
    models: &[FileRows<'_>],
    data: FileRows<'_>,
    options: &ReadOptions,
) -> Result<Alignment, Error> {
    let files = || models.iter().chain([&data]);
    let dense =
        files().find_map(|file| Some((file.dense_width()?, file.path.display().to_string())));
    let fixed = options.features.map(|features| (features, "--features".to_owned())).or(dense);
    let (stated_data, stated_model) = match data.layout {
        Layout::Indexed(declared) => (options.index_base.or(declared), options.model_index_base),
        Layout::Dense(_) => (None, options.model_index_base.or(options.index_base)),
    };

    let mut data_bases = data.bases(stated_data, fixed.as_ref())?;
    let is_data_open = data_bases.len() > 1;
    let (mut aligned, mut all_may_count_from_zero) = (Vec::new(), is_data_open);
    for model in models {
        // A format that fixes its base is not overruled by a flag meant for another file.
        let declared = if let Layout::Indexed(base) = model.layout { base } else { None };
        let model_bases = model.bases(declared.or(stated_model), fixed.as_ref())?;
        if options.features.is_none() && stated_model.is_none() {
            check_not_wider(model, model_bases[0], &data)?;
        }
        all_may_count_from_zero &= model_bases.len() > 1;
        let is_assumed = declared.is_some() && is_data_open;
        let readings = model_bases.iter().flat_map(|&m| data_bases.iter().map(move |&d| (m, d)));
        let readings: Vec<_> = readings.take(if is_assumed { 1 } else { usize::MAX }).collect();
        let (base, data_base) = choose(model, &data, &readings, stated_data)?;
        let data_stops_short = (is_assumed && !vectors_show_base_one(model, &data))
            .then(|| data.width(One) < model.width(One));
        aligned.push(ModelAlignment { base, data_stops_short });
        data_bases = vec![data_base];
    }
    let widths = models.iter().zip(&aligned).map(|(file, model)| file.width(model.base));
    let widest = widths.fold(data.width(data_bases[0]).max(1), usize::max);
    Ok(Alignment {
        features: fixed.as_ref().map_or(widest, |fixed| fixed.0),
        data: data_bases[0],
        models: aligned,
        is_width_stated: fixed.is_some(),
        all_may_count_from_zero,
    })
}

impl FileRows<'_> {
    fn dense_width(&self) -> Option<usize> {
        match self.layout {
            Layout::Dense(features) => Some(features),
            Layout::Indexed(_) => None,
        }
    }

    fn usage(&self) -> Usage {
        match (self.parts, self.layout) {
            (Some(parts), Layout::Dense(features)) if self.rows.len() == 0 => {
                Usage::of_model(parts, features)
            }
            _ => Usage::count(self.rows.len(), self.rows.columns()),
        }
    }

    /// The features that an indexed file needs under a base.
    fn width(&self, base: IndexBase) -> usize {
        self.rows.largest.map_or(0, |(index, _)| index + 1 - base as usize)
    }

    /// The bases that the file allows, the usual one first. `fixed` is the number of features and
    /// its origin.
    fn bases(
        &self,
        stated: Option<IndexBase>,
        fixed: Option<&(usize, String)>,
    ) -> Result<Vec<IndexBase>, Error> {
        let stated =
            if let Layout::Indexed(declared) = self.layout { stated.or(declared) } else { stated };
        let refuse = |cause: Cause, line| Err(Error { line, ..cause.into() }.in_file(self.path));
        let mut bases = match (self.layout, stated, self.rows.zero_line) {
            (Layout::Dense(_), ..) | (_, None, Some(_)) => vec![Zero],
            (_, Some(One), Some(line)) => return refuse(Cause::IndexZero, Some(line)),
            (_, Some(stated), _) => vec![stated],
            _ if self.rows.largest.is_none() => vec![One],
            _ => vec![One, Zero],
        };
        let Some((expected, other)) = fixed.cloned() else { return Ok(bases) };
        if let Some(found) = self.dense_width().filter(|&found| found != expected) {
            return refuse(Cause::Dimension { found, expected, other }, None);
        }
        let found = self.width(bases[0]);
        bases.retain(|&base| self.width(base) <= expected);
        if bases.is_empty() {
            return refuse(
                Cause::TooWide { found, expected, other },
                self.rows.largest.map(|l| l.1),
            );
        }
        Ok(bases)
    }
}

/// Whether a model that counts from 1 has support vectors whose zeros show that the data does too.
fn vectors_show_base_one(model: &FileRows<'_>, data: &FileRows<'_>) -> bool {
    model.parts.is_some_and(|parts| !has_only_weights(parts)) && {
        let (in_model, in_data) = (model.usage(), data.usage());
        in_model.misfit(One, &in_data, One)
            < DECISIVELY_BETTER * in_model.misfit(One, &in_data, Zero)
    }
}

/// Refuses dense data with a column too many. A model may lack the last features if they are
/// mostly zero, as an image's are, but not if its own last one and the data's are both in common use.
fn check_not_wider(
    model: &FileRows<'_>,
    base: IndexBase,
    data: &FileRows<'_>,
) -> Result<(), Error> {
    let (Some(found), None) = (data.dense_width(), model.dense_width()) else { return Ok(()) };
    let is_in_use = |file: &FileRows<'_>, index: usize| {
        let ends_there = |&row: &usize| file.rows.last(row).is_some_and(|entry| entry.0 == index);
        2 * (0..file.rows.len()).filter(ends_there).count() > file.rows.len()
    };
    let used = model.width(base);
    if (1..found).contains(&used)
        && is_in_use(model, used - 1 + base as usize)
        && is_in_use(data, found - 1)
    {
        let cause = Cause::Wider { found, used, model: model.path.display().to_string() };
        return Err(cause.in_file(data.path));
    }
    Ok(())
}

/// Chooses among the possible `readings`, of which the first is the usual one, or asks the user.
/// The table under "Index base" in `docs/formats.md` lists the cases.
fn choose(
    model: &FileRows<'_>,
    data: &FileRows<'_>,
    readings: &[Reading],
    stated_data: Option<IndexBase>,
) -> Result<Reading, Error> {
    if readings.len() == 1 || (readings[0] == (One, One) && stated_data == Some(One)) {
        return Ok(readings[0]);
    }
    let (in_model, in_data) = rayon::join(|| model.usage(), || data.usage());
    let misfit = |(m, d): Reading| in_model.misfit(m, &in_data, d);
    let beats = |a: Reading, b: Reading| misfit(a) < DECISIVELY_BETTER * misfit(b);
    let winner =
        readings.iter().copied().find(|&a| readings.iter().all(|&b| a == b || beats(a, b)));
    let rows = in_model.rows.min(in_data.rows);
    let is_clearly_better = |a: Reading, b: Reading, share: f32| {
        misfit(a) < share * misfit(b) && misfit(b) - misfit(a) > CHANCE / rows as f32
    };

    // A few rows say little about how often a feature is zero, but still resemble some vector.
    let is_nearer = |a: Reading, b: Reading| {
        (a != b && in_data.rows < FEW_ROWS && model.rows.len() >= FEW_ROWS)
            && distance_to_vectors(model, data, a) < distance_to_vectors(model, data, b)
    };

    let both_indexed = model.dense_width().or(data.dense_width()).is_none();
    let is_table = data.dense_width().is_some();
    let accepted = match winner {
        // With no index 0 anywhere, the files are read as svm-predict does, short of evidence.
        _ if readings[0] == (One, One) || (is_table && readings[0].0 == One) => {
            let share = if is_table && rows < FEW_ROWS { FAR_BETTER } else { CLEARLY_BETTER };
            Some(readings[0]).filter(|&usual| {
                !readings
                    .iter()
                    .any(|&other| is_clearly_better(other, usual, share) || is_nearer(other, usual))
            })
        }
        Some(_) if stated_data.is_some() => winner,
        _ if both_indexed => winner.filter(|&reading| reading == (Zero, Zero)),
        _ => Some(readings[0])
            .filter(|&usual| is_clearly_better(usual, readings[1], DECISIVELY_BETTER)),
    };
    accepted.ok_or_else(|| ambiguity(model, data).in_file(data.path))
}

/// The sum over the first samples of the square distance to the nearest support vector.
fn distance_to_vectors(model: &FileRows<'_>, data: &FileRows<'_>, (m, d): Reading) -> f64 {
    let nearest = |sample: usize| {
        // Indexed as the model is.
        let width = data.dense_width().unwrap_or(data.width(Zero));
        let mut point = vec![0.0; model.width(Zero).max(width + 1)];
        data.rows.row(sample).for_each(|(index, x)| point[index + m as usize - d as usize] = x);
        let distance =
            |row| model.rows.row(row).map(|(index, s)| s * (s - 2.0 * point[index])).sum();
        let square: f64 = data.rows.row(sample).map(|(_, x)| x * x).sum();
        square + (0..model.rows.len()).map(distance).fold(f64::INFINITY, f64::min)
    };
    (0..data.rows.len().min(NEAREST_SAMPLES)).map(nearest).sum()
}

fn ambiguity(model: &FileRows<'_>, data: &FileRows<'_>) -> Error {
    let describe = |file: &FileRows<'_>| match (file.layout, file.rows.zero_line) {
        (Layout::Dense(features), _) => format!("has {features} features"),
        (_, Some(_)) => "uses index 0".to_owned(),
        _ => format!("has no index 0 and none above {}", file.width(One)),
    };
    let mut evidence = format!("the model {}, and the data {}", describe(model), describe(data));
    let remedy = match (model.layout, data.layout) {
        (_, Layout::Dense(_)) => "--index-base 0 or 1, for the first column's index in the model",
        (Layout::Dense(_), _) => "--index-base 0 or 1, for the first feature's index in the data",
        _ => {
            if model.rows.zero_line.or(data.rows.zero_line).is_none() {
                evidence += ", but they fit better when one is shifted";
            }
            "--index-base 0 or 1 for the data, and --model-index-base 0 or 1 for the model"
        }
    };
    let cause = Cause::IndexBase { model: model.path.display().to_string(), evidence, remedy };
    Error { line: data.rows.zero_line, ..cause.into() }
}
