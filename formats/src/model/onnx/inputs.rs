//! The graph's inputs, which lie side by side in a sample, and the field that each feature is.

use std::collections::HashMap;

use svmcert_common::limits::MAX_FEATURES;
use svmcert_common::{Field, Pipeline};

use super::column::{Column, Stage};
use super::features::{Element, FeatureTensor};
use super::graph::GraphReader;
use super::schema::{BOOL, DOUBLE, FLOAT, INT32, INT64, NodeProto, STRING, ValueInfoProto, size};
use crate::Cause;
use crate::error::quote;
use crate::limits::MAX_ONNX_DEPTH;

#[derive(Debug, Clone, Copy)]
struct Input {
    element: i32,
    start: usize,
    width: usize,
}

#[derive(Debug, Default)]
pub struct GraphInputs<'a> {
    by_name: HashMap<&'a str, Input>,
    /// The width of all inputs.
    pub features: usize,
    /// The features that an encoder takes.
    encoded: HashMap<u32, Field>,
}

impl<'a> GraphInputs<'a> {
    /// The inputs' names, if there is one for each column of a data frame.
    fn names(&self) -> Option<Vec<String>> {
        let mut names: Vec<_> = self.by_name.iter().map(|(&name, own)| (own.start, name)).collect();
        names.sort_unstable();
        let is_frame = self.features > 1 && names.len() == self.features;
        is_frame.then(|| names.into_iter().map(|(_, name)| name.to_owned()).collect())
    }

    pub fn element(&self, name: &str) -> Option<i32> {
        self.by_name.get(name).map(|input| input.element)
    }

    /// Each feature's field, given the columns that the kernel gets. Empty for a matrix of plain numbers.
    fn fields(&self, features: &[u32], columns: &[Column]) -> Result<Vec<Field>, Cause> {
        let is_integer = |input: &&Input| matches!(input.element, INT32 | INT64);
        let mut integers = self.by_name.values().filter(is_integer).peekable();
        let names = self.names();
        let is_plain = names.is_none() && self.encoded.is_empty() && integers.peek().is_none();
        if is_plain && !columns.iter().any(Column::takes_missing) {
            return Ok(Vec::new());
        }
        let number = |feature| {
            let unused = || Field { takes_missing: true, ..Field::number(String::new()) };
            self.encoded.get(&feature).cloned().unwrap_or_else(unused)
        };
        let mut fields: Vec<Field> = (0..self.features as u32).map(number).collect();
        for input in integers {
            fields[input.start..][..input.width].iter_mut().for_each(|own| own.is_whole = true);
        }
        fields.iter_mut().zip(names.into_iter().flatten()).for_each(|(own, name)| own.name = name);
        for (&feature, column) in features.iter().zip(columns) {
            let field = &mut fields[feature as usize];
            field.takes_missing &= column.takes_missing();
            match column {
                Column::Encoded { otherwise, .. } => field.takes_unknown &= otherwise.is_finite(),
                _ if field.is_categorical() => {
                    return Err(Cause::Unsupported("a column that is both encoded and a number"));
                }
                _ => {}
            }
        }
        Ok(fields)
    }
}

impl<'a> GraphReader<'a> {
    /// Lays out the inputs. `predictor` is the node that takes the features.
    pub fn add_inputs(
        &mut self,
        inputs: &'a [ValueInfoProto],
        predictor: &'a NodeProto,
    ) -> Result<(), Cause> {
        let inputs: Vec<_> = inputs.iter().filter(|input| !self.is_constant(&input.name)).collect();
        for input in &inputs {
            let expected = "an input of the shape [samples, N], with N stated";
            let wrong = || Cause::expected(expected, input.name.as_bytes());
            let (element, width) = input.matrix().ok_or_else(wrong)?;
            let implied = || self.implied_width(predictor).filter(|_| inputs.len() == 1);
            let width = width.or_else(implied).filter(|&width| width > 0).ok_or_else(wrong)?;
            let start = self.inputs.features;
            self.inputs.features =
                Cause::limit("features", start.saturating_add(width), MAX_FEATURES)?;
            self.inputs.by_name.insert(&input.name, Input { element, start, width });
        }
        Ok(())
    }

    /// The width that the constants nearest to the only input are made for. Reading checks it.
    fn implied_width(&self, predictor: &'a NodeProto) -> Option<usize> {
        let chain = std::iter::successors(Some(predictor), |node| self.producer(node.input(0)));
        chain.take(MAX_ONNX_DEPTH).fold(None, |later, node| {
            let count = |name| node.attribute(name).map_or(0, |own| own.floats.len());
            let several = |count: usize| Some(count).filter(|&count| count > 1).or(later);
            let shape = self.shape(node.input(1));
            match node.standard_operator() {
                "SVMClassifier" => {
                    let counts = node.ints("vectors_per_class").iter().map(|&count| size(count));
                    count("support_vectors").checked_div(counts.fold(0, usize::saturating_add))
                }
                "SVMRegressor" => {
                    count("support_vectors").checked_div(size(node.int("n_supports")))
                }
                "LinearClassifier" => count("coefficients").checked_div(count("intercepts")),
                "LinearRegressor" => Some(count("coefficients")),
                "MatMul" => shape.first().copied().map(size),
                "Scaler" => several(count("offset").max(count("scale"))),
                "Imputer" => several(count("imputed_value_floats")),
                "Add" | "Sub" | "Mul" | "Div" => several(shape.last().copied().map_or(0, size)),
                "Cast" | "Clip" | "Identity" => later,
                _ => None,
            }
        })
    }

    /// The input of this name.
    pub(super) fn input(&mut self, name: &str) -> Result<FeatureTensor, Cause> {
        let missing = || Cause::expected("features", name.as_bytes());
        let Input { element, start, width } = *self.inputs.by_name.get(name).ok_or_else(missing)?;
        self.reserve(8 * width)?;
        let features: Vec<u32> = (start as u32..(start + width) as u32).collect();
        let (column, kind) = match element {
            FLOAT | DOUBLE => {
                (Column::Number { stage: Stage::Real, gap: Some(f64::NAN) }, Element::Double)
            }
            INT32 | INT64 => (Column::Number { stage: Stage::Whole, gap: None }, Element::Integer),
            STRING => (Column::Text(None), Element::Text),
            BOOL => {
                let categories = vec!["False".to_owned(), "True".to_owned()];
                let field = Field {
                    categories,
                    known: 2,
                    is_numeric: true,
                    ..Field::number(String::new())
                };
                self.reserve(32 * width)?;
                features.iter().try_for_each(|&feature| self.record(feature, field.clone()))?;
                (Column::Encoded { cases: vec![(1.0, 1.0)], otherwise: 0.0 }, Element::Integer)
            }
            _ => return Err(Cause::InputType(quote(name.as_bytes()))),
        };
        let mut tensor = FeatureTensor::new(features, vec![column; width], kind);
        if element == FLOAT {
            tensor.round();
        }
        Ok(tensor)
    }

    /// Notes that an encoder takes a feature as this field.
    pub(super) fn record(&mut self, feature: u32, field: Field) -> Result<(), Cause> {
        let known = self.inputs.encoded.entry(feature).or_insert_with(|| field.clone());
        known.takes_unknown &= field.takes_unknown;
        known.takes_missing &= field.takes_missing;
        match known.categories == field.categories {
            true => Ok(()),
            false => Err(Cause::Unsupported("encoding one column with two lists of categories")),
        }
    }

    /// The pipeline that gives the kernel this tensor. It also settles [`Self::fields`].
    pub fn finish(&mut self, tensor: FeatureTensor) -> Result<Pipeline, Cause> {
        tensor.check_values()?;
        self.fields = self.inputs.fields(&tensor.pipeline.columns, &tensor.columns)?;
        tensor.into_pipeline()
    }
}
