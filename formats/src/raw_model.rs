//! A model as its file has it, before its indices have a meaning.

use std::sync::Arc;

use svmcert_common::limits::MAX_FEATURES;
use svmcert_common::{Expansion, Invalid, Kernel, Model, Parts, Pipeline, Rule, Runtime};

use crate::error::quote;
use crate::rows::{Layout, Rows};
use crate::text::{Text, split_word};
use crate::{Cause, Error, IndexBase, liblinear, libsvm, names, native, onnx, saver};

/// The problem that training solved, which a model's numbers do not show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SvmType {
    /// LIBSVM's `c_svc`.
    CSvc,
    /// Its `nu_svc`.
    NuSvc,
    /// Its `one_class`.
    OneClass,
}

/// A model that has yet to be matched with the data's features.
#[derive(Debug, Clone)]
pub(crate) struct RawModel {
    pub parts: Parts,
    /// The support vectors, unless `parts` has them already.
    pub vectors: Rows,
    pub layout: Layout,
    /// The name of each feature of a sample. A table's columns are then matched by name.
    pub feature_names: Option<Vec<String>>,
    pub svm_type: Option<SvmType>,
}

impl RawModel {
    /// A model with no pipeline, computed as LIBSVM does.
    pub fn new(
        kernel: Kernel,
        classes: Vec<String>,
        scores: Vec<Expansion>,
        rule: Rule,
        vectors: Rows,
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
        };
        Self { parts, vectors, layout, feature_names: None, svm_type: None }
    }

    /// A complete model, for samples of exactly `features` features.
    pub fn whole(
        parts: Parts,
        features: usize,
        feature_names: Option<Vec<String>>,
    ) -> Result<Self, Error> {
        Cause::limit("features", features, MAX_FEATURES)?;
        Cause::limit("features in the model", Model::try_from(parts.clone())?.inputs(), features)?;
        Cause::count("feature names", features, feature_names.as_ref().map_or(features, Vec::len))?;
        let (vectors, layout) = (Rows::default(), Layout::Dense(features));
        Ok(Self { parts, vectors, layout, feature_names, svm_type: None })
    }

    /// Reads a model in any format, told by its start.
    pub fn read(text: &mut Text<'_>) -> Result<Self, Error> {
        match text.head()? {
            head if head.starts_with(onnx::MAGIC) => return onnx::read(&text.bytes()?),
            [0x80, ..] => {
                return Err(
                    Cause::Pickle("export the model with svmcert.export or skl2onnx").into()
                );
            }
            _ => {}
        }
        let Some(&(number, line)) = text.peek(1)?.first() else {
            return Err(Cause::expected("a model", b"").into());
        };
        let unsupported = |what| Err(Cause::Unsupported(what).at(number));
        match split_word(line).0 {
            [b'{', ..] => native::read(text),
            b"ovo" => saver::read(text),
            b"ovr" | b"binary" => unsupported("a SAVer model that is not `ovo`"),
            b"solver_type" => liblinear::read(text),
            word if libsvm::FIELDS.iter().any(|field| field.as_bytes() == word) => {
                libsvm::read(text)
            }
            word => Err(Cause::expected("a LIBSVM, LIBLINEAR, ONNX, SAVer or svmcert model", word)
                .at(number)),
        }
    }

    /// For each feature that it names, its column under these headings, and whether it is used.
    pub fn named_columns(&self, headings: &[String]) -> Result<Vec<(Option<usize>, bool)>, Cause> {
        let (wanted, pipeline) =
            (self.feature_names.as_deref().unwrap_or_default(), &self.parts.pipeline);
        let positions = names::positions(wanted, headings).into_iter();
        let mut found: Vec<_> = positions.map(|column| (column, pipeline.is_none())).collect();
        pipeline.iter().flat_map(|p| &p.columns).for_each(|&used| found[used as usize].1 = true);
        match found.iter().position(|&entry| entry == (None, true)) {
            Some(missing) => Err(Cause::NoFeature(quote(wanted[missing].as_bytes()))),
            None => Ok(found),
        }
    }

    /// Makes a model that names its features take them from the columns with those headings.
    pub fn match_columns(&mut self, headings: &[String]) -> Result<(), Cause> {
        if self.feature_names.as_ref().is_none_or(|names| names == headings) {
            return Ok(());
        }
        let found = self.named_columns(headings)?;
        let columns = (0..found.len() as u32).collect();
        let pipeline = self.parts.pipeline.get_or_insert(Pipeline {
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

    pub fn finish(mut self, base: IndexBase) -> Result<Model, Invalid> {
        if self.vectors.len() > 0 {
            self.parts.vectors = Arc::new(self.vectors.finish(base)?);
        }
        self.parts.try_into()
    }
}
