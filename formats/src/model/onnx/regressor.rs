//! The node that turns prepared features into a number, and the arithmetic on that number.

use std::sync::Arc;

use svmcert_common::{Kernel, Parts, Rule, Runtime, SparseRows, Step};

use super::column::Column;
use super::features::{Element, FeatureTensor};
use super::graph::GraphReader;
use super::schema::NodeProto;
use super::{classifier, unsupported};
use crate::Cause;
use crate::model::scores::linear_scores;

/// `path` has the nodes from `node` to the graph's output.
pub fn read(
    node: &NodeProto,
    path: &[&NodeProto],
    reader: &mut GraphReader<'_>,
) -> Result<Parts, Cause> {
    let mut parts = match node.standard_operator() {
        // It computes what a one-class model takes the sign of.
        "SVMRegressor" => classifier::read(node, reader)?,
        _ => linear(node, reader)?,
    };
    let element = if parts.runtime.is_single() { Element::Single } else { Element::Double };
    let mut output = FeatureTensor::new(vec![0], vec![Column::COMPUTED], element);
    for later in path {
        match later.standard_operator() {
            "Reshape" => {}
            "Sign" => return Err(unsupported(later)),
            _ => reader.apply(later, &mut output).map_err(|cause| later.locate(cause))?,
        }
    }
    let (classes, mut output) = (Vec::new(), output.pipeline.steps);
    // onnxruntime fuses this addition into the product, so it is rounded as a bias is.
    if node.operator == "MatMul"
        && let Some(Step::Add(offset)) = output.first()
    {
        parts.scores[0].bias = offset[0];
        output.remove(0);
    }
    Ok(Parts { classes, rule: Rule::Regression, output, ..parts })
}

/// A `LinearRegressor`, or the `MatMul` that stands for one on double input.
fn linear(node: &NodeProto, reader: &mut GraphReader<'_>) -> Result<Parts, Cause> {
    let tensor = reader.features_of(node.input(0), 0)?;
    let (weights, bias) = if tensor.element == Element::Integer {
        return Err(Cause::Unsupported("arithmetic on integers"));
    } else if node.operator == "MatMul" {
        (reader.matrix(node.input(1), tensor.width())?, 0.0)
    } else if node.has_post_transform() {
        return Err(Cause::Unsupported("a post_transform"));
    } else if !tensor.is_single() {
        return Err(Cause::Unsupported("double input, on which onnxruntime cannot run it,"));
    } else {
        let targets = node.attribute("targets").map_or(1, |targets| targets.int);
        let (weights, intercepts) = (node.floats("coefficients"), node.floats("intercepts"));
        if targets != 1 || intercepts.len() > 1 {
            return Err(Cause::Unsupported(SEVERAL_OUTPUTS));
        }
        Cause::count("coefficients", tensor.width(), weights.len())?;
        (SparseRows::from_dense([weights])?, intercepts.first().copied().unwrap_or(0.0))
    };
    if weights.len() != 1 {
        return Err(Cause::Unsupported(SEVERAL_OUTPUTS));
    }
    Ok(Parts {
        runtime: if tensor.is_single() { Runtime::Single } else { Runtime::Double },
        pipeline: Some(reader.finish(tensor)?),
        kernel: Kernel::Linear,
        gammas: Vec::new(),
        classes: Vec::new(),
        vectors: Arc::new(weights),
        scores: linear_scores(&[bias]),
        rule: Rule::Regression,
        output: Vec::new(),
        undecided: 0.0,
        crossings: Vec::new(),
        ensemble: None,
    })
}

const SEVERAL_OUTPUTS: &str = "a regressor with several outputs";
