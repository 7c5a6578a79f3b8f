//! Loads models and data together.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use svmcert_common::limits::MAX_FEATURES;
use svmcert_common::{
    Arithmetic, Dataset, Field, Invalid, Kernel, MISSING, Model, RowLabels, Runtime, Vary,
};

use crate::checks::alignment::{Alignment, FileRows, align};
use crate::checks::usage::{has_only_weights, may_omit_features};
use crate::checks::{scaling, scores, shift, units};
use crate::data::label_file;
use crate::fields::{Join, warn_of_unknown};
use crate::model::scale::Scaler;
use crate::raw_model::{RawModel, ScoreConvention, SvmType};
use crate::requirements::ModelRequirements;
use crate::rows::Layout;
use crate::samples::{ColumnType, RawData, TableColumns};
use crate::text::Text;
use crate::{
    Cause, DecimalMark, Error, IndexBase, Labelling, ReadOptions, Role, Scale, Source, SourceMap,
    Trained, data, model, names, source,
};

const COMPRESSION_SUFFIXES: [&str; 6] = ["xz", "gz", "bz2", "zst", "zstd", "zip"];

/// Models and data whose features match.
#[derive(Debug)]
pub struct Inputs {
    /// The models, in the order given.
    pub models: Vec<NamedModel>,
    /// The samples. Their number of features is the models' too.
    pub data: Arc<Dataset>,
    /// The first feature's index in the data or, if that is a CSV, in the first LIBSVM model.
    pub index_base: Option<IndexBase>,
    /// Every file read so far: the models, any scale, the data, any labels, then any region files.
    pub sources: Vec<Source>,
    /// One sample's axes, if the data is an array that gives it more than one.
    pub sample_axes: Vec<usize>,
    /// Empty, or each feature's name and categories. One with no name has its number.
    pub fields: Vec<Field>,
    /// About categories that the models take for unknown, and empty rows that were left out.
    pub warnings: Vec<String>,
    /// Once the region is read, `--vary` with each column under its own name.
    pub vary: Option<Vary>,
    /// The columns in that which no model uses.
    pub varied_unused: Vec<String>,
    /// The samples' ids and groups, and those that are to be left out.
    pub row_labels: RowLabels,
    /// Where each sample is in the data file.
    pub source_map: SourceMap,
    /// Where each sample's explicit box is, if it has one.
    pub(crate) box_map: Option<SourceMap>,
    /// The features' names, from the data's header or else from a model.
    pub(crate) feature_names: Option<Vec<String>>,
    /// Each feature's type, in a table.
    pub(crate) types: Vec<ColumnType>,
    /// The columns that the models were trained with, and do not use.
    pub(crate) unused: Vec<String>,
    /// Whether a model uses each feature. They use those past its end.
    used: Vec<bool>,
    pub(crate) decimal: Option<DecimalMark>,
    pub(crate) alignment: Alignment,
}

/// A model and what its file says about it.
#[derive(Debug, Clone)]
pub struct NamedModel {
    /// The file's name without its extension and any compression suffix. Two may be the same.
    pub name: String,
    /// The model.
    pub model: Arc<Model>,
    /// How it was trained, if the file says. Only LIBSVM's do, and LIBLINEAR's one-class models.
    pub svm_type: Option<SvmType>,
    /// The same for an exported model, with its parameters.
    pub trained: Option<Trained>,
    /// Whether it also has probabilities, whose most likely class can differ from its label.
    pub has_probabilities: bool,
    /// How its users can turn its scores into labels.
    pub labelling: Labelling,
    /// Whether its runtime gives an answer where a logarithm, root or power has no value.
    pub ignores_nan: bool,
    score: ScoreConvention,
}

impl NamedModel {
    /// Whether its users may have probabilities from it, even if those never change its label.
    pub fn may_have_probabilities(&self) -> bool {
        self.score.may_have_probabilities
    }

    /// The class that its own library's score is high for, if it has two.
    pub fn positive_score(&self) -> usize {
        self.score.positive
    }

    /// The model, for a question about the value of its score and not just the sign.
    pub fn for_scores(&self) -> Model {
        let Self { model, svm_type, .. } = self;
        let mut parts = model.parts().clone();
        // Among LIBSVM files, only those with an e1071 scale file get this runtime.
        if svm_type.is_some() && parts.runtime == Runtime::Double {
            parts.runtime = Runtime::DoubleWithLongerVectors;
        }
        parts.try_into().expect("a LIBSVM file has no projection")
    }
}

impl Inputs {
    /// Restates an error from validating a job or a region in the terms of the user's files.
    pub fn explain(&self, invalid: Invalid) -> Error {
        let name = |feature| self.source_map.feature(feature);
        let wrong =
            |feature, value, problem| Cause::Value { feature: name(feature), value, problem };
        let (sample, cause) = match invalid {
            Invalid::OutsideDomain { sample, feature, value, low, high } => {
                let cause =
                    Cause::OutsideDomain { sample, feature: name(feature), value, low, high };
                let map = self.box_map.as_ref().unwrap_or(&self.source_map);
                return Error { line: map.line(sample), ..cause.into() }.in_file(&map.path);
            }
            Invalid::NotWhole { sample, feature, value } => {
                (sample, wrong(feature, value, "which is to stay a whole number"))
            }
            Invalid::Refused { sample, feature, value } => (
                sample,
                wrong(feature, value, "where the model's logarithm, root or power has no value"),
            ),
            Invalid::ReachesNan { sample, feature, value } => (
                sample,
                wrong(
                    feature,
                    value,
                    "at the edge of its region. The graph's logarithm, root or power has no value \
                     there, but its runtime still answers. Keep the region away from that with \
                     --domain or --clip",
                ),
            ),
            _ => return invalid.into(),
        };
        self.source_map.in_row(sample, cause).in_file(&self.source_map.path)
    }

    pub(crate) fn is_used(&self, feature: usize) -> bool {
        self.used.get(feature).is_none_or(|&is_used| is_used)
    }

    /// Whether any feature is a category, or may be missing.
    pub fn has_categories_or_gaps(&self) -> bool {
        self.fields.iter().any(|field| field.is_categorical() || field.takes_missing)
    }

    /// Refuses to perturb samples that may have features which no file mentions. Those are zero,
    /// so they change no prediction, but moving one changes an RBF score. A region that
    /// `lists_features` has shown their number, but must then number them as the data does.
    pub fn check_unmentioned_features(&self, lists_features: bool) -> Result<(), Error> {
        let sees_them = |named: &&NamedModel| {
            let parts = named.model.parts();
            matches!(parts.kernel, Kernel::Rbf { .. }) && parts.pipeline.is_none()
        };
        let is_sparse = |named: &NamedModel| may_omit_features(named.model.vectors(), &self.data);
        let cause = match (self.alignment.is_width_stated, lists_features) {
            (false, false) if self.models.iter().filter(sees_them).any(is_sparse) => {
                Cause::FeatureCount(self.data.features())
            }
            (true, true) if self.alignment.all_may_count_from_zero => Cause::RegionIndexBase,
            _ => return Ok(()),
        };
        Err(cause.in_file(&self.source_map.path))
    }
}

/// Reads the files, on the current rayon pool.
pub fn load(
    models: &[impl AsRef<Path>],
    data: impl AsRef<Path>,
    options: &ReadOptions,
) -> Result<Inputs, Error> {
    let paths: Vec<_> = models.iter().map(AsRef::as_ref).collect();
    load_data(read_models(&paths, options)?, data.as_ref(), options)
}

/// Like [`load`] for each of two data files, but the model is read once, by the first's options.
pub fn load_both(model: &Path, data: [&(PathBuf, ReadOptions); 2]) -> Result<[Inputs; 2], Error> {
    let mut models = read_models(&[model], &data[0].1)?;
    // Its callers make estimates, to which the type of an array does not matter.
    models.models[0].input_bits = None;
    let load = |models, (path, options): &(PathBuf, _)| load_data(models, path, options);
    let both = [load(models.clone(), data[0])?, load(models, data[1])?];
    let is_plain = |own: &Inputs| {
        own.row_labels.skipped.is_empty()
            && !own.fields.iter().any(Field::is_categorical)
            && !own.data.points().iter().any(|row| row.values.contains(&MISSING))
    };
    if !both.iter().all(is_plain) {
        return Err(Cause::Unsupported("the sensitivity of a table with categories or gaps").into());
    }
    Ok(both)
}

#[derive(Clone)]
struct ModelFiles {
    models: Vec<RawModel>,
    scaler: Option<Scaler>,
    /// The models' files in the same order, followed by any scale file.
    sources: Vec<Source>,
}

fn read_models(paths: &[&Path], options: &ReadOptions) -> Result<ModelFiles, Error> {
    let (scaler, scale_source) = match &options.scale {
        Some(Scale::File(path)) => Some(source::read(Role::Scale, path, Scaler::read)?).unzip(),
        Some(Scale::Identity) | None => (None, None),
    };
    let is_scaled_by_r = scaler.as_ref().is_some_and(Scaler::has_moments);
    // `write.svm` writes Rdata.yscale beside Rdata.scale.
    let beside = scale_source.as_ref().map(|scale| scale.path.with_extension("yscale"));
    let beside = beside.filter(|path| is_scaled_by_r && path.is_file());
    let read_targets = |path| source::read(Role::TargetScale, path, Scaler::read_targets);
    let targets = options.target_scale.as_deref().or(beside.as_deref()).map(read_targets);
    let (targets, target_source) = targets.transpose()?.unzip();
    let read = |text: &mut Text<'_>| {
        let mut model = model::read(text)?;
        if options.target_scale.is_some() && !(is_scaled_by_r && model.is_regressor()) {
            return Err(Cause::NeedlessTargetScale.into());
        }
        scaler.iter().try_for_each(|scaler| scaler.apply(&mut model, targets))?;
        if !options.class_names.is_empty() {
            model.rename_classes(&options.class_names)?;
        }
        // An ONNX graph has one label output, so only LIBSVM's users have a choice to state.
        if options.decision.is_none() && model.has_probabilities && model.svm_type.is_some() {
            return Err(Cause::Decision.into());
        }
        Ok(model)
    };
    let models: Vec<_> =
        paths.par_iter().map(|path| source::read(Role::Model, path, read)).collect();
    let (models, mut sources): (Vec<RawModel>, Vec<_>) =
        models.into_iter().collect::<Result<_, _>>()?;
    sources.extend(scale_source);
    sources.extend(target_source.filter(|_| models.iter().any(RawModel::is_regressor)));
    Ok(ModelFiles { models, scaler, sources })
}

fn load_data(
    ModelFiles { mut models, scaler, mut sources }: ModelFiles,
    path: &Path,
    options: &ReadOptions,
) -> Result<Inputs, Error> {
    Cause::limit("features", options.features.unwrap_or(0), MAX_FEATURES)?;
    let required = ModelRequirements::new(&models, options.features);
    let (mut data, data_source) =
        source::read(Role::Data, path, |text| data::read(text, options, &required))?;
    sources.push(data_source);
    if let Some(path) = &options.labels {
        let read = |text: &mut Text<'_>| label_file::read(text, &mut data.samples, &required);
        sources.push(source::read(Role::Labels, path, read)?.1);
    }
    if required.has_targets {
        let file = options.labels.as_deref().unwrap_or(path);
        data.samples
            .check_targets(options.labels.is_none())
            .map_err(|error| error.in_file(file))?;
    }
    let RawData { samples, layout, names, axes, float_bits, table } = data;
    let width = if let Layout::Dense(width) = layout { width } else { required.features };
    let mut fields =
        required.fields(names.as_deref(), width).map_err(|cause| cause.in_file(path))?;
    let unused = unused_names(&models);
    match_names(&mut models, names.as_deref()).map_err(|cause| cause.in_file(path))?;
    let feature_names = names.clone().or_else(|| models.iter().find_map(RawModel::feature_names));

    let files: Vec<_> = (models.iter().zip(&sources))
        .map(|(RawModel { vectors, layout, parts, .. }, Source { path, .. })| FileRows {
            path,
            rows: vectors,
            layout: *layout,
            parts: Some(parts),
        })
        .collect();
    let data_file = FileRows { path, rows: &samples.rows, layout, parts: None };
    let alignment =
        align(&files, data_file, options).map_err(|error| advise(error, table.as_ref(), path))?;
    let indexed =
        |file: &FileRows<'_>, base| matches!(file.layout, Layout::Indexed(_)).then_some(base);
    let data_base = indexed(&data_file, alignment.data);
    let model_base =
        files.iter().zip(&alignment.models).find_map(|(file, m)| indexed(file, m.base));

    let first_feature = data_base.unwrap_or(IndexBase::One) as usize;
    let source_map =
        SourceMap { path: path.to_owned(), lines: samples.lines, first_feature, names };
    let known: Vec<_> =
        fields.iter().map(|own| own.as_ref().map_or(0, |f| f.categories.len())).collect();
    let build = || {
        let mut join = Join { fields: &mut fields, table: table.as_ref(), map: &source_map };
        let points = join.encode(samples.rows.finish(alignment.data)?)?;
        let may_skip = options.skip_incomplete;
        let skipped = join.incomplete(&points, samples.has_gaps, &samples.labels, may_skip)?;
        let (names, labels) = (samples.labels.names, samples.labels.codes);
        let all = Dataset::new(alignment.features, points, names, labels)?;
        Ok((scores::without_rows(&all, &skipped)?, all, skipped))
    };
    let (complete, all, skipped) = build().map_err(|error: Error| error.in_file(path))?;
    let data = complete.as_ref().unwrap_or(&all);

    let finish = |(position, mut raw): (usize, RawModel)| {
        let (file, reading) = (&sources[position].path, &alignment.models[position]);
        raw.check_factor_codes(data, options).map_err(|cause| cause.in_file(path))?;
        let RawModel {
            svm_type, has_probabilities, ignores_nan, layout, input_bits, score, ..
        } = raw;
        raw.drop_idle_imputers(&all);
        let (labelling, trained) = (raw.labelling.clone(), raw.trained.clone());
        let model =
            raw.finish(reading.base).map_err(|invalid| Cause::from(invalid).in_file(file))?;
        let name = || file.display().to_string();
        if reading
            .data_stops_short
            .is_some_and(|short| shift::may_count_from_zero(&model, data, short))
        {
            return Err(Cause::DataIndexBase(name()).in_file(path));
        }
        if scaler.as_ref().is_some_and(|scaler| scaling::is_repeated(scaler, &model, data)) {
            return Err(Cause::ScaledTwice.in_file(path));
        }
        if options.scale.is_none() {
            if matches!(layout, Layout::Indexed(_))
                && let Some(found) = scaling::forgotten_file(file, &model, data)
            {
                return Err(Cause::ScaleBeside(found.display().to_string()).in_file(path));
            }
            // LIBLINEAR's one-class scores grow with the training set, so they show no units.
            let has_units = svm_type != Some(SvmType::OneClass) || !has_only_weights(model.parts());
            if has_units && let Some(sign) = units::mismatch(&model, data) {
                return Err(Cause::Units { sign, model: name() }.in_file(path));
            }
        }
        if let (Some(bits), Some(exported)) = (float_bits, input_bits)
            && bits < exported
            && options.arithmetic == Arithmetic::Runtime
        {
            return Err(Cause::FloatType { bits, model: name() }.in_file(path));
        }
        let model = options.arithmetic.apply(Arc::new(model));
        Ok(NamedModel {
            name: default_name(file),
            model,
            svm_type,
            trained,
            has_probabilities,
            ignores_nan,
            labelling,
            score,
        })
    };
    let models: Vec<_> = models.into_par_iter().enumerate().map(finish).collect();
    let used = fields.iter().map(Option::is_some).collect();
    let fields = source_map.name(fields);
    let TableColumns { types, row_labels, warning, .. } = table.unwrap_or_default();
    Ok(Inputs {
        models: models.into_iter().collect::<Result<_, _>>()?,
        data: Arc::new(all),
        warnings: fields.iter().zip(known).filter_map(warn_of_unknown).chain(warning).collect(),
        fields,
        row_labels: RowLabels { skipped, ..row_labels },
        types,
        unused,
        used,
        vary: None,
        varied_unused: Vec::new(),
        index_base: data_base.or(model_base),
        sources,
        sample_axes: axes,
        source_map,
        box_map: None,
        feature_names,
        decimal: options.decimal,
        alignment,
    })
}

/// The names of the columns that no model uses.
fn unused_names(models: &[RawModel]) -> Vec<String> {
    let fields = || models.iter().flat_map(|model| model.fields.iter().zip(model.used_features()));
    let mut seen: HashSet<_> =
        fields().filter(|entry| entry.1).map(|entry| &entry.0.name).collect();
    fields().map(|entry| &entry.0.name).filter(|&name| seen.insert(name)).cloned().collect()
}

/// Adds the way out to an error that a table has too many columns.
fn advise(error: Error, table: Option<&TableColumns>, data: &Path) -> Error {
    let Some(table) = table.filter(|_| error.file.as_deref() == Some(data)) else { return error };
    let is_wider =
        matches!(*error.cause, Cause::Dimension { found, expected, .. } if found > expected);
    let cause = match table.likely_id.clone() {
        Some(argument) if is_wider || matches!(*error.cause, Cause::Wider { .. }) => {
            Cause::LikelyId { cause: error.cause, argument }
        }
        None if is_wider => Cause::SpareColumn(error.cause),
        _ => *error.cause,
    };
    Error { cause: cause.into(), ..error }
}

/// Makes the models that name their features take them from the columns with those headings. With
/// no headings, those models must agree on the order.
fn match_names(models: &mut [RawModel], headings: Option<&[String]>) -> Result<(), Cause> {
    if let Some(headings) = headings {
        return models.iter_mut().try_for_each(|model| model.match_columns(headings));
    }
    let mut orders = models.iter().filter_map(RawModel::feature_names);
    let Some(first) = orders.next() else { return Ok(()) };
    let is_moved = |(own, found): (usize, Option<usize>)| found.is_some_and(|found| found != own);
    if orders.any(|other| names::positions(&other, &first).into_iter().enumerate().any(is_moved)) {
        let what = "data with no header, for models that order their features differently,";
        return Err(Cause::Unsupported(what));
    }
    Ok(())
}

fn default_name(path: &Path) -> String {
    let is_compressed = (path.extension()).is_some_and(|found| {
        COMPRESSION_SUFFIXES.iter().any(|known| found.eq_ignore_ascii_case(known))
    });
    let plain = if is_compressed { path.with_extension("") } else { path.to_owned() };
    plain.file_stem().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
