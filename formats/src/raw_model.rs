//! A model as a reader returns it, with the file's own feature indices.

use std::sync::Arc;

use svmcert_common::limits::MAX_FEATURES;
use svmcert_common::{
    Dataset, Expansion, Field, Invalid, Kernel, Lookup, MISSING, Model, Parts, Pipeline, Rule,
    Runtime,
};

use crate::error::quote;
use crate::rows::{Layout, RawRows};
use crate::{Cause, Error, IndexBase, Labelling, ReadOptions, Trained, names};

/// The problem that training solved, which a model's numbers do not show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SvmType {
    /// LIBSVM's `c_svc`.
    CSvc,
    /// Its `nu_svc`.
    NuSvc,
    /// Its `one_class`.
    OneClass,
    /// Its `epsilon_svr` or `nu_svr`.
    Svr,
}

/// What the users of a two-class model know as its score.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct ScoreConvention {
    /// The class that it is high for. In LIBSVM and its like, that is the first.
    pub positive: usize,
    /// Whether they may also have probabilities, for which a threshold could be meant.
    pub may_have_probabilities: bool,
}

/// A model that has yet to be matched with the data's features.
#[derive(Debug, Clone)]
pub(crate) struct RawModel {
    pub parts: Parts,
    /// The support vectors, unless `parts` has them already.
    pub vectors: RawRows,
    pub layout: Layout,
    /// Empty, or one for each feature of a sample. If they have names, a table's columns are
    /// matched by those.
    pub fields: Vec<Field>,
    pub svm_type: Option<SvmType>,
    pub trained: Option<Trained>,
    /// Whether it also has probabilities, whose most likely class can differ from its label.
    pub has_probabilities: bool,
    /// The size of the floats that its pipeline is about, if its runtime computes in the input's.
    pub input_bits: Option<usize>,
    /// Whether its runtime computes on with a curve's NaN, where scikit-learn refuses the point.
    pub ignores_nan: bool,
    pub score: ScoreConvention,
    pub labelling: Labelling,
}

impl RawModel {
    /// A model with no pipeline, computed as LIBSVM does.
    pub fn new(
        kernel: Kernel,
        classes: Vec<String>,
        scores: Vec<Expansion>,
        rule: Rule,
        vectors: RawRows,
        layout: Layout,
    ) -> Self {
        let parts = Parts {
            pipeline: None,
            kernel,
            gammas: Vec::new(),
            classes,
            vectors: Arc::default(),
            scores,
            rule,
            runtime: Runtime::Libsvm,
            output: Vec::new(),
            undecided: 0.0,
            crossings: Vec::new(),
            ensemble: None,
        };
        Self::from_parts(parts, vectors, layout)
    }

    fn from_parts(parts: Parts, vectors: RawRows, layout: Layout) -> Self {
        Self {
            parts,
            vectors,
            layout,
            fields: Vec::new(),
            svm_type: None,
            trained: None,
            has_probabilities: false,
            input_bits: None,
            ignores_nan: false,
            score: ScoreConvention::default(),
            labelling: Labelling::default(),
        }
    }

    /// A complete model, for samples of exactly `features` features.
    pub fn with_dense_layout(
        parts: Parts,
        features: usize,
        fields: Vec<Field>,
    ) -> Result<Self, Error> {
        Cause::limit("features", features, MAX_FEATURES)?;
        Cause::limit("features in the model", Model::try_from(parts.clone())?.inputs(), features)?;
        if !fields.is_empty() {
            Cause::count("feature names", features, fields.len())?;
        }
        Ok(Self { fields, ..Self::from_parts(parts, RawRows::default(), Layout::Dense(features)) })
    }

    /// The name of each feature, if it has any.
    pub fn feature_names(&self) -> Option<Vec<String>> {
        let names = self.fields.iter().map(|field| field.name.clone());
        self.is_named().then(|| names.collect())
    }

    pub fn is_named(&self) -> bool {
        self.fields.iter().any(|field| !field.name.is_empty())
    }

    /// Whether it uses each of its fields.
    pub fn used_features(&self) -> Vec<bool> {
        let pipeline = self.parts.pipeline.as_ref();
        let mut used = vec![pipeline.is_none(); self.fields.len()];
        let columns =
            pipeline.iter().flat_map(|own| &own.columns).filter(|_| !self.fields.is_empty());
        columns.for_each(|&feature| used[feature as usize] = true);
        used
    }

    /// For each feature that it names, its column under these headings, and whether it is used.
    pub fn named_columns(&self, headings: &[String]) -> Result<Vec<(Option<usize>, bool)>, Cause> {
        let wanted = self.feature_names().unwrap_or_default();
        let positions = names::positions(&wanted, headings).into_iter();
        let found: Vec<_> = positions.zip(self.used_features()).collect();
        match found.iter().position(|&entry| entry == (None, true)) {
            Some(missing) => Err(Cause::NoFeature(quote(wanted[missing].as_bytes()))),
            None => Ok(found),
        }
    }

    /// Makes a model that names its features take them from the columns with those headings.
    pub fn match_columns(&mut self, headings: &[String]) -> Result<(), Cause> {
        if self.feature_names().is_none_or(|names| names == headings) {
            return Ok(());
        }
        let found = self.named_columns(headings)?;
        let columns = (0..found.len() as u32).collect();
        let pipeline = self.parts.pipeline.get_or_insert(Pipeline {
            lookups: Vec::new(),
            columns,
            steps: Vec::new(),
            projection: None,
        });
        for column in &mut pipeline.columns {
            *column = found[*column as usize].0.expect("every feature in use was found") as u32;
        }
        self.layout = Layout::Dense(headings.len());
        Ok(())
    }

    /// Renames the classes, taken in ascending order of their numbers.
    pub fn rename_classes(&mut self, names: &[String]) -> Result<(), Cause> {
        Cause::count("names in --class-names", self.parts.classes.len(), names.len())?;
        let numbered = self.parts.classes.iter_mut().map(|class| match class.parse::<i64>() {
            Ok(number) => Ok((number, class)),
            Err(_) => Err(Cause::Unsupported("--class-names for classes that have names")),
        });
        let mut numbered = numbered.collect::<Result<Vec<_>, _>>()?;
        numbered.sort();
        numbered.into_iter().zip(names).for_each(|((_, class), name)| class.clone_from(name));
        Ok(())
    }

    /// Whether it predicts a number.
    pub fn is_regressor(&self) -> bool {
        self.parts.rule == Rule::Regression
    }

    /// Refuses labels 0, 1, … beside e1071's classes 1, 2, …, which would match the wrong ones.
    pub fn check_factor_codes(&self, data: &Dataset, options: &ReadOptions) -> Result<(), Cause> {
        // Among LIBSVM files, only those with an e1071 scale file get this runtime.
        let is_from_r = self.svm_type.is_some() && self.parts.runtime == Runtime::Double;
        let has = |names: &[String], code| names.iter().any(|name| name.parse() == Ok(code));
        let (labels, classes) = (data.label_names(), &self.parts.classes);
        let is_shifted = has(labels, 0.0) && has(labels, 1.0) && !has(classes, 0.0);
        let is_misread = is_from_r && is_shifted && options.class_names.is_empty();
        if is_misread && self.svm_type != Some(SvmType::OneClass) {
            Err(Cause::FactorCodes)
        } else {
            Ok(())
        }
    }

    /// Leaves out imputers that are a model's only lookups, if the data has no gaps. The job then has
    /// the hash that it had in releases without them, so its stored results still open.
    pub fn drop_idle_imputers(&mut self, data: &Dataset) {
        let Some(Pipeline { lookups, .. }) = &mut self.parts.pipeline else { return };
        let is_imputer =
            |own: &Lookup| matches!((&own.cases[..], own.otherwise), ([(MISSING, _)], None));
        let has_gaps = || data.points().iter().any(|row| row.values.contains(&MISSING));
        if !lookups.is_empty() && lookups.iter().all(is_imputer) && !has_gaps() {
            lookups.clear();
        }
    }

    pub fn finish(mut self, base: IndexBase) -> Result<Model, Invalid> {
        if self.vectors.len() > 0 {
            self.parts.vectors = Arc::new(self.vectors.finish(base)?);
        }
        self.parts.try_into()
    }
}
