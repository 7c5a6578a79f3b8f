//! Follows the features back from the classifier to the graph's inputs.

use std::collections::HashMap;

use svmcert_common::limits::MAX_FEATURES;
use svmcert_common::{Bounds, Invalid, Pipeline, SparseRows, Step};

use super::features::FeatureTensor;
use super::schema::{DOUBLE, FLOAT, GraphProto, NodeProto, TensorProto, size};
use crate::Cause;
use crate::error::quote;
use crate::limits::MAX_ONNX_DEPTH;

/// A small graph can describe a huge pipeline, so the numbers that reading it allocates are limited
/// to this many, plus `BUDGET_PER_BYTE` for each byte of the file.
const BASE_BUDGET: usize = 1 << 24;
const BUDGET_PER_BYTE: usize = 64;
/// What visiting a node costs, in numbers.
const NODE_COST: usize = 64;

/// One of the graph's inputs, which lie side by side in a sample.
struct Input {
    element: i32,
    start: usize,
    width: usize,
}

pub struct GraphReader<'a> {
    producers: HashMap<&'a str, &'a NodeProto>,
    constants: HashMap<&'a str, &'a TensorProto>,
    inputs: HashMap<&'a str, Input>,
    /// The width of all inputs.
    pub features: usize,
    spent: usize,
    budget: usize,
}

impl<'a> GraphReader<'a> {
    pub fn new(graph: &'a GraphProto, file_bytes: usize) -> Result<Self, Cause> {
        let outputs =
            |node: &'a NodeProto| node.outputs.iter().map(move |name| (name.as_str(), node));
        let producers = graph.nodes.iter().flat_map(outputs).collect();
        let constants: HashMap<_, _> =
            graph.constants.iter().map(|c| (c.name.as_str(), c)).collect();
        let (mut inputs, mut features) = (HashMap::new(), 0_usize);
        for input in graph.inputs.iter().filter(|input| !constants.contains_key(&*input.name)) {
            let wrong = || {
                Cause::expected(
                    "an input of the shape [samples, N], with N stated",
                    input.name.as_bytes(),
                )
            };
            let (element, width) = input.matrix().ok_or_else(wrong)?;
            inputs.insert(input.name.as_str(), Input { element, start: features, width });
            features = Cause::limit("features", features.saturating_add(width), MAX_FEATURES)?;
        }
        let budget = BASE_BUDGET + BUDGET_PER_BYTE * file_bytes;
        Ok(Self { producers, constants, inputs, features, spent: 0, budget })
    }

    /// The inputs' names, if there is one for each column of a data frame.
    pub fn feature_names(&self) -> Option<Vec<String>> {
        let mut names: Vec<_> =
            self.inputs.iter().map(|(&name, input)| (input.start, name)).collect();
        names.sort_unstable();
        let is_frame = self.features > 1 && names.len() == self.features;
        is_frame.then(|| names.into_iter().map(|(_, name)| name.to_owned()).collect())
    }

    pub fn producer(&self, name: &str) -> Option<&'a NodeProto> {
        self.producers.get(name).copied()
    }

    fn reserve(&mut self, numbers: usize) -> Result<(), Cause> {
        self.spent = self.spent.saturating_add(numbers);
        Cause::limit("operands in the graph", self.spent, self.budget).map(drop)
    }

    /// The tensor of this name, `depth` nodes before the classifier.
    pub fn features_of(&mut self, name: &str, depth: usize) -> Result<FeatureTensor, Cause> {
        Cause::limit("nodes in a row", depth, MAX_ONNX_DEPTH)?;
        self.reserve(NODE_COST)?;
        if let Some(node) = self.producer(name) {
            return self.through(node, depth + 1).map_err(|cause| node.locate(cause));
        }
        let missing = || Cause::expected("features", name.as_bytes());
        let &Input { element, start, width } = self.inputs.get(name).ok_or_else(missing)?;
        if element != FLOAT && element != DOUBLE {
            return Err(Cause::InputType(quote(name.as_bytes())));
        }
        self.reserve(width)?;
        let columns = (start as u32..(start + width) as u32).collect();
        let pipeline =
            Pipeline { lookups: Vec::new(), columns, steps: Vec::new(), projection: None };
        let mut tensor = FeatureTensor { pipeline, is_single: false };
        if element == FLOAT {
            tensor.round();
        }
        Ok(tensor)
    }

    fn through(&mut self, node: &NodeProto, depth: usize) -> Result<FeatureTensor, Cause> {
        self.reserve(node.attributes.len())?;
        let operator = node.standard_operator();
        if operator == "FeatureVectorizer"
            || (operator == "Concat" && matches!(node.int("axis"), 1 | -1))
        {
            return self.concatenate(node, depth);
        }
        let mut tensor = self.features_of(node.input(0), depth)?;
        self.apply(node, &mut tensor)?;
        Ok(tensor)
    }

    /// Does to a tensor what a node does to its first input.
    pub fn apply(&mut self, node: &NodeProto, tensor: &mut FeatureTensor) -> Result<(), Cause> {
        self.reserve(2 * tensor.width())?;
        match node.standard_operator() {
            "Identity" => {}
            // Samples are finite, so there is no NaN to replace.
            "Imputer"
                if node.attribute("replaced_value_float").is_some_and(|a| a.float.is_nan()) => {}
            "Cast" if node.casts_to(FLOAT) => tensor.round(),
            "Cast" if node.casts_to(DOUBLE) => tensor.is_single = false,
            "Scaler" => {
                tensor.apply(subtract(broadcast(node.floats("offset"), tensor)?));
                tensor.apply(Step::Multiply(broadcast(node.floats("scale"), tensor)?));
                tensor.round();
            }
            // Early operator sets gave these attributes, which changed their meaning.
            _ if !node.attributes.is_empty() => return Err(Cause::Unsupported("this operator")),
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
                tensor.apply(Step::Clip(Bounds { low, high }));
            }
            "Clip" => return Err(Cause::Unsupported("clipping after a projection")),
            "MatMul" => tensor.project(self.matrix(node.input(1), tensor.width())?)?,
            "ArrayFeatureExtractor" => self.select(tensor, node.input(1))?,
            _ => return Err(Cause::Unsupported("this operator")),
        }
        Ok(())
    }

    fn concatenate(&mut self, node: &NodeProto, depth: usize) -> Result<FeatureTensor, Cause> {
        let inputs = node.inputs.iter().map(|name| self.features_of(name, depth));
        let mut inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        if node.operator == "FeatureVectorizer" {
            let stated = node.ints("inputdimensions").iter().map(|&width| size(width));
            if !stated.eq(inputs.iter().map(FeatureTensor::width)) {
                return Err(Cause::Unsupported("padding or cutting an input"));
            }
            inputs.iter_mut().for_each(FeatureTensor::round);
        }
        FeatureTensor::concatenate(inputs, &mut |numbers| self.reserve(numbers))
    }

    fn select(&mut self, tensor: &mut FeatureTensor, name: &str) -> Result<(), Cause> {
        let positions = self.constant(name)?.1;
        if positions.is_empty()
            || !positions.iter().all(|x| (0.0..tensor.width() as f64).contains(x))
        {
            return Err(Invalid::Indices("selected columns").into());
        }
        let row = tensor.pipeline.projection.as_ref().map_or(0, |_| tensor.pipeline.columns.len());
        self.reserve(tensor.size(positions.len()).saturating_add(positions.len() * row))?;
        tensor.select(&positions.iter().map(|&position| position as u32).collect::<Vec<_>>());
        Ok(())
    }

    /// A constant's shape and values.
    fn constant(&mut self, name: &str) -> Result<(&'a [i64], Vec<f64>), Cause> {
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
            [] | [_] | [1, _] => broadcast(values, tensor),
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

fn broadcast(values: Vec<f64>, tensor: &FeatureTensor) -> Result<Vec<f64>, Cause> {
    match values[..] {
        [value] => Ok(vec![value; tensor.width()]),
        _ => Cause::count("operands", tensor.width(), values.len()).map(|()| values),
    }
}

fn subtract(operands: Vec<f64>) -> Step {
    Step::Add(operands.into_iter().map(|operand| -operand).collect())
}
