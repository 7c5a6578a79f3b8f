//! Loads models and data together.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use svmcert_common::limits::MAX_FEATURES;
use svmcert_common::{Dataset, Invalid, Model};

use crate::alignment::{Side, align};
use crate::raw_model::{RawModel, SvmType};
use crate::rows::Layout;
use crate::samples::RawData;
use crate::scale::Scale;
use crate::text::Text;
use crate::wanted::Wanted;
use crate::{
    Cause, DecimalMark, Error, IndexBase, Locator, Options, Role, Source, label_file, source,
};

const COMPRESSION_SUFFIXES: [&str; 5] = ["xz", "gz", "bz2", "zst", "zstd"];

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
    /// Where each sample is in the data file.
    pub locator: Locator,
    /// Where each sample's explicit box is, if it has one.
    pub(crate) box_locator: Option<Locator>,
    pub(crate) decimal: Option<DecimalMark>,
}

/// A model and its default name.
#[derive(Debug, Clone)]
pub struct NamedModel {
    /// The file's name without its extension and any compression suffix. Two may be the same.
    pub name: String,
    /// The model.
    pub model: Arc<Model>,
    /// How it was trained, if the file says. Only LIBSVM's do.
    pub svm_type: Option<SvmType>,
}

impl Inputs {
    /// Restates an error from validating a job or a region in the terms of the user's files.
    pub fn explain(&self, invalid: Invalid) -> Error {
        let Invalid::OutsideDomain { sample, feature, value, low, high } = invalid else {
            return invalid.into();
        };
        let feature = self.locator.feature(feature);
        let cause = Cause::OutsideDomain { sample, feature, value, low, high };
        let locator = self.box_locator.as_ref().unwrap_or(&self.locator);
        Error { line: locator.line(sample), ..cause.into() }.in_file(&locator.path)
    }
}

/// Reads the files, on the current rayon pool.
pub fn load(
    models: &[impl AsRef<Path>],
    data: impl AsRef<Path>,
    options: &Options,
) -> Result<Inputs, Error> {
    let paths: Vec<_> = models.iter().map(AsRef::as_ref).collect();
    load_data(&paths, read_models(&paths, options)?, data.as_ref(), options)
}

/// Like [`load`] for each of two data files, but the model is read once, by the first's options.
pub fn load_both(model: &Path, data: [&(PathBuf, Options); 2]) -> Result<[Inputs; 2], Error> {
    let models = read_models(&[model], &data[0].1)?;
    let load = |models, (path, options): &(PathBuf, _)| load_data(&[model], models, path, options);
    Ok([load(models.clone(), data[0])?, load(models, data[1])?])
}

/// Whether two models give one feature's name different places.
fn orders_differ(models: &[RawModel]) -> bool {
    let mut orders = models.iter().filter_map(|model| model.feature_names.as_ref());
    let Some(first) = orders.next() else { return false };
    let is_moved = |(own, found): (usize, Option<usize>)| found.is_some_and(|found| found != own);
    orders.any(|other| crate::names::positions(other, first).into_iter().enumerate().any(is_moved))
}

fn load_data(
    paths: &[&Path],
    (mut models, mut sources): (Vec<RawModel>, Vec<Source>),
    data_path: &Path,
    options: &Options,
) -> Result<Inputs, Error> {
    Cause::limit("features", options.features.unwrap_or(0), MAX_FEATURES)?;
    let wanted = Wanted::new(&models, options.features);
    let (mut data, data_source) =
        source::read(Role::Data, data_path, |text| RawData::read(text, options, &wanted))?;
    sources.push(data_source);
    if let Some(path) = &options.labels {
        let read = |text: &mut Text<'_>| label_file::read(text, &mut data.samples, &wanted);
        sources.push(source::read(Role::Labels, path, read)?.1);
    }
    if let Some(headings) = &data.names {
        let matched = models.iter_mut().try_for_each(|model| model.match_columns(headings));
        matched.map_err(|cause| Error::from(cause).in_file(data_path))?;
    } else if orders_differ(&models) {
        let what = "data with no header, for models that order their features differently,";
        return Err(Error::from(Cause::Unsupported(what)).in_file(data_path));
    }

    let sides: Vec<Side<'_>> = (models.iter().zip(paths))
        .map(|(model, path)| Side {
            path,
            rows: &model.vectors,
            layout: model.layout,
            parts: Some(&model.parts),
        })
        .collect();
    let data_side =
        Side { path: data_path, rows: &data.samples.rows, layout: data.layout, parts: None };
    let alignment = align(&sides, data_side, options)?;
    let indexed = |side: &Side<'_>, base| matches!(side.layout, Layout::Indexed(_)).then_some(base);
    let data_base = indexed(&data_side, alignment.data);
    let model_base =
        sides.iter().zip(&alignment.models).find_map(|(side, &base)| indexed(side, base));

    let RawData { samples, names, axes, .. } = data;
    let finish_model = |((model, path), &base): ((RawModel, &&Path), &IndexBase)| {
        let svm_type = model.svm_type;
        let model = model.finish(base).map_err(|invalid| Error::from(invalid).in_file(path))?;
        Ok::<_, Error>(NamedModel { name: default_name(path), model: Arc::new(model), svm_type })
    };
    let finish_data = || {
        let points = samples.rows.finish(alignment.data)?;
        Dataset::new(alignment.features, points, samples.label_names, samples.labels)
    };
    let (models, dataset) = rayon::join(
        || {
            models
                .into_iter()
                .zip(paths)
                .zip(&alignment.models)
                .map(finish_model)
                .collect::<Result<_, _>>()
        },
        finish_data,
    );
    Ok(Inputs {
        models: models?,
        data: Arc::new(dataset.map_err(|invalid| Error::from(invalid).in_file(data_path))?),
        index_base: data_base.or(model_base),
        sources,
        sample_axes: axes,
        locator: Locator {
            path: data_path.to_owned(),
            lines: samples.lines,
            first_feature: data_base.unwrap_or(IndexBase::One) as usize,
            names,
        },
        box_locator: None,
        decimal: options.decimal,
    })
}

fn read_models(paths: &[&Path], options: &Options) -> Result<(Vec<RawModel>, Vec<Source>), Error> {
    let scale = options.scale.as_ref().map(|path| source::read(Role::Scale, path, Scale::read));
    let (scale, scale_source) = scale.transpose()?.unzip();
    let read = |text: &mut Text<'_>| {
        let mut model = RawModel::read(text)?;
        scale.iter().try_for_each(|scale| scale.apply(&mut model))?;
        if !options.class_names.is_empty() {
            model.rename_classes(&options.class_names)?;
        }
        Ok(model)
    };
    let models: Vec<_> =
        paths.par_iter().map(|path| source::read(Role::Model, path, read)).collect();
    let (models, mut sources): (Vec<_>, Vec<_>) = models.into_iter().collect::<Result<_, _>>()?;
    sources.extend(scale_source);
    Ok((models, sources))
}

fn default_name(path: &Path) -> String {
    let is_compressed = (path.extension()).is_some_and(|found| {
        COMPRESSION_SUFFIXES.iter().any(|known| found.eq_ignore_ascii_case(known))
    });
    let plain = if is_compressed { path.with_extension("") } else { path.to_owned() };
    plain.file_stem().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
