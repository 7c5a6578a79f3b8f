//! Follows the features back from the classifier to the graph's inputs.

use std::collections::HashMap;

use svmcert_common::{Bounds, Curve, Field, Invalid, SparseRows, Step};

use super::column::Column;
use super::features::{Element, FeatureTensor};
use super::inputs::GraphInputs;
use super::schema::{DOUBLE, FLOAT, GraphProto, INT64, NodeProto, TensorProto, size};
use crate::Cause;
use crate::limits::MAX_ONNX_DEPTH;

/// A small graph can describe a huge pipeline, so the numbers that reading it allocates are limited
/// to this many, plus `BUDGET_PER_BYTE` for each byte of the file.
const BASE_BUDGET: usize = 1 << 24;
const BUDGET_PER_BYTE: usize = 64;
/// What visiting a node costs, in numbers.
const NODE_COST: usize = 64;

pub struct GraphReader<'a> {
    producers: HashMap<&'a str, &'a NodeProto>,
    constants: HashMap<&'a str, &'a TensorProto>,
    pub inputs: GraphInputs<'a>,
    /// Each feature's field, once the features are read. Empty for a matrix of plain numbers.
    pub fields: Vec<Field>,
    spent: usize,
    budget: usize,
}

impl<'a> GraphReader<'a> {
    pub fn new(graph: &'a GraphProto, file_bytes: usize) -> Self {
        let outputs =
            |node: &'a NodeProto| node.outputs.iter().map(move |name| (name.as_str(), node));
        Self {
            producers: graph.nodes.iter().flat_map(outputs).collect(),
            constants: graph.constants.iter().map(|own| (own.name.as_str(), own)).collect(),
            inputs: GraphInputs::default(),
            fields: Vec::new(),
            spent: 0,
            budget: BASE_BUDGET + BUDGET_PER_BYTE * file_bytes,
        }
    }

    pub fn producer(&self, name: &str) -> Option<&'a NodeProto> {
        self.producers.get(name).copied()
    }

    pub fn is_constant(&self, name: &str) -> bool {
        self.constants.contains_key(name)
    }

    /// A constant's shape, which is empty for any other tensor.
    pub fn shape(&self, name: &str) -> &'a [i64] {
        self.constants.get(name).map_or(&[], |own| &own.shape)
    }

    pub fn reserve(&mut self, numbers: usize) -> Result<(), Cause> {
        self.spent = self.spent.saturating_add(numbers);
        Cause::limit("operands in the graph", self.spent, self.budget).map(drop)
    }

    /// The tensor of this name, `depth` nodes before the classifier.
    pub fn features_of(&mut self, name: &str, depth: usize) -> Result<FeatureTensor, Cause> {
        Cause::limit("nodes in a row", depth, MAX_ONNX_DEPTH)?;
        self.reserve(NODE_COST)?;
        match self.producer(name) {
            Some(node) => self.through(node, name, depth + 1).map_err(|cause| node.locate(cause)),
            None => self.input(name),
        }
    }

    /// A node's output of this name.
    fn through(
        &mut self,
        node: &'a NodeProto,
        output: &str,
        depth: usize,
    ) -> Result<FeatureTensor, Cause> {
        self.reserve(node.attributes.len() + node.outputs.len())?;
        if let Some(tensor) = self.power_transformer(node, depth)? {
            return Ok(tensor);
        }
        match node.standard_operator() {
            "FeatureVectorizer" | "Concat" => return self.concatenate(node, depth),
            "Where" => return self.impute_text(node, depth),
            "LinearClassifier" | "SVMClassifier" => {
                let what = "a classifier as a step, such as LinearDiscriminantAnalysis,";
                return Err(Cause::Unsupported(what));
            }
            _ => {}
        }
        let mut tensor = self.features_of(node.input(0), depth)?;
        self.reserve(tensor.columns.iter().map(Column::size).sum::<usize>() / 4)?;
        let is_across = is_across(node.int("axis"), &tensor);
        match node.standard_operator() {
            "OneHotEncoder" if !tensor.is_nested => self.one_hot(node, &mut tensor)?,
            "LabelEncoder" if !tensor.is_nested => self.label_encoder(node, &mut tensor)?,
            "ArrayFeatureExtractor" if !tensor.is_nested => self.gather(node, &mut tensor)?,
            "Gather" if is_across && self.shape(node.input(1)).len() == 1 => {
                self.gather(node, &mut tensor)?;
            }
            "Split" if is_across => self.split(node, output, &mut tensor)?,
            "ReduceSum"
                if node.int("keepdims") == 1 && self.constant(node.input(1))?.1 == [-1.0] =>
            {
                tensor.sum()?;
            }
            "Reshape" if self.constant(node.input(1))?.1 == [-1.0, tensor.width() as f64] => {
                tensor.is_nested = false;
            }
            "Log" => tensor.bend(vec![Curve::Log; tensor.width()])?,
            "Sqrt" => tensor.bend(vec![Curve::Sqrt; tensor.width()])?,
            _ => self.apply(node, &mut tensor)?,
        }
        Ok(tensor)
    }

    /// Does to a tensor what an elementwise node or a product does to its first input.
    pub fn apply(&mut self, node: &NodeProto, tensor: &mut FeatureTensor) -> Result<(), Cause> {
        self.reserve(2 * tensor.width())?;
        match node.standard_operator() {
            "Identity" => Ok(()),
            "Imputer" => self.impute(node, tensor),
            "Cast" => cast(tensor, node.int("to").try_into().ok()),
            "CastLike" => cast(tensor, self.inputs.element(node.input(1))),
            "Scaler" => {
                // onnxruntime takes an integer as an f32 here.
                if tensor.element == Element::Integer {
                    tensor.round();
                }
                tensor.apply(subtract(tensor.broadcast(node.floats("offset"))?))?;
                tensor.apply(Step::Multiply(tensor.broadcast(node.floats("scale"))?))?;
                tensor.round();
                Ok(())
            }
            // Early operator sets gave these attributes, which changed their meaning.
            _ if !node.attributes.is_empty() => Err(Cause::Unsupported("this operator")),
            "Add" => tensor.apply(Step::Add(self.operands(node.input(1), tensor)?)),
            "Sub" => tensor.apply(subtract(self.operands(node.input(1), tensor)?)),
            "Mul" => tensor.apply(Step::Multiply(self.operands(node.input(1), tensor)?)),
            "Div" => tensor.apply(Step::Divide(self.operands(node.input(1), tensor)?)),
            "Clip" if tensor.pipeline.projection.is_none() => {
                let mut end = |position, open| match node.input(position) {
                    "" => Ok(vec![open; tensor.width()]),
                    name => self.operands(name, tensor),
                };
                let (low, high) = (end(1, f64::NEG_INFINITY)?, end(2, f64::INFINITY)?);
                tensor.apply(Step::Clip(Bounds { low, high }))
            }
            "Clip" => Err(Cause::Unsupported("clipping after a projection")),
            "MatMul" => tensor.project(self.matrix(node.input(1), tensor.width())?),
            _ => Err(Cause::Unsupported("this operator")),
        }
    }

    fn concatenate(&mut self, node: &NodeProto, depth: usize) -> Result<FeatureTensor, Cause> {
        let inputs = node.inputs.iter().map(|name| self.features_of(name, depth));
        let mut inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        if node.operator == "FeatureVectorizer" {
            let stated = node.ints("inputdimensions").iter().map(|&width| size(width));
            if !stated.eq(inputs.iter().map(FeatureTensor::width)) {
                return Err(Cause::Unsupported("padding or cutting an input"));
            }
            if inputs.iter().any(|own| own.element == Element::Text) {
                let what =
                    "one SimpleImputer for several text columns, which onnxruntime cannot run,";
                return Err(Cause::Unsupported(what));
            }
            inputs.iter().try_for_each(FeatureTensor::check_values)?;
            inputs.iter_mut().for_each(FeatureTensor::round);
        } else if !inputs.iter().all(|own| is_across(node.int("axis"), own)) {
            return Err(Cause::Unsupported("joining anything but columns"));
        }
        FeatureTensor::concatenate(inputs, &mut |numbers| self.reserve(numbers))
    }

    fn gather(&mut self, node: &NodeProto, tensor: &mut FeatureTensor) -> Result<(), Cause> {
        let positions = self.constant(node.input(1))?.1;
        self.select(tensor, &positions)
    }

    /// Keeps the part that the node gives this output.
    fn split(
        &mut self,
        node: &NodeProto,
        output: &str,
        tensor: &mut FeatureTensor,
    ) -> Result<(), Cause> {
        let widths = self.constant(node.input(1))?.1;
        Cause::count("parts", node.outputs.len(), widths.len())?;
        if widths.iter().any(|&width| width < 0.0)
            || widths.iter().sum::<f64>() != tensor.width() as f64
        {
            return Err(Invalid::Indices("the parts' widths").into());
        }
        let part = node.outputs.iter().take_while(|name| *name != output).count();
        let start: f64 = widths[..part].iter().sum();
        let positions: Vec<f64> =
            (0..widths[part] as u32).map(|at| start + f64::from(at)).collect();
        self.select(tensor, &positions)
    }

    fn select(&mut self, tensor: &mut FeatureTensor, positions: &[f64]) -> Result<(), Cause> {
        if positions.is_empty()
            || !positions.iter().all(|x| (0.0..tensor.width() as f64).contains(x))
        {
            return Err(Invalid::Indices("selected columns").into());
        }
        let kept: Vec<u32> = positions.iter().map(|&position| position as u32).collect();
        self.reserve(tensor.size(&kept))?;
        tensor.select(&kept);
        Ok(())
    }

    /// A constant's shape and values.
    pub fn constant(&mut self, name: &str) -> Result<(&'a [i64], Vec<f64>), Cause> {
        let missing = || Cause::expected("a constant operand", name.as_bytes());
        let tensor = *self.constants.get(name).ok_or_else(missing)?;
        let values = tensor.values()?;
        self.reserve(values.len() + tensor.shape.len())?;
        Ok((&tensor.shape, values))
    }

    /// A constant's value for each column.
    fn operands(&mut self, name: &str, tensor: &FeatureTensor) -> Result<Vec<f64>, Cause> {
        // Whitening divides by a root. The runtime's may be off in its last place, which only the
        // tolerance of a projection allows for.
        let is_root = |node: &&NodeProto| {
            node.standard_operator() == "Sqrt" && tensor.pipeline.projection.is_some()
        };
        let root = self.producer(name).filter(is_root);
        let (shape, mut values) = self.constant(root.map_or(name, |root| root.input(0)))?;
        if root.is_some() {
            values.iter_mut().for_each(|value| *value = value.sqrt());
        }
        match shape {
            [] | [_] | [1, _] => tensor.broadcast(values),
            _ => Err(Cause::Unsupported("an operand that differs between samples")),
        }
    }

    /// The transpose of a constant with `inputs` rows.
    pub fn matrix(&mut self, name: &str, inputs: usize) -> Result<SparseRows, Cause> {
        let (&[rows, outputs @ 1..=i64::MAX], values) = self.constant(name)? else {
            return Err(Cause::expected("a matrix", name.as_bytes()));
        };
        Cause::count("rows in the matrix", inputs, size(rows))?;
        let column =
            |output| values[output..].iter().step_by(size(outputs)).copied().collect::<Vec<_>>();
        Ok(SparseRows::from_dense((0..size(outputs)).map(column))?)
    }
}

/// Whether the axis is that of the tensor's columns.
fn is_across(axis: i64, tensor: &FeatureTensor) -> bool {
    axis == -1 || axis == 1 + i64::from(tensor.is_nested)
}

fn cast(tensor: &mut FeatureTensor, to: Option<i32>) -> Result<(), Cause> {
    match to {
        Some(FLOAT) => tensor.round(),
        Some(DOUBLE) => tensor.element = Element::Double,
        Some(INT64) => tensor.truncate()?,
        _ => return Err(Cause::Unsupported("a cast to anything but float, double or int64")),
    }
    Ok(())
}

fn subtract(operands: Vec<f64>) -> Step {
    Step::Add(operands.into_iter().map(|operand| -operand).collect())
}
