//! The node that turns prepared features into a label.
//!
//! onnxruntime converts the features to f32 first. `SVMClassifier` labels by the vote, whatever its
//! probabilities and `post_transform`, and `LinearClassifier` by its raw scores.

use std::sync::Arc;

use svmcert_common::limits::{MAX_CLASSES, MAX_VECTORS};
use svmcert_common::{Kernel, Parts, Rule, Runtime, SparseRows, ZeroVote};

use super::graph::GraphReader;
use super::schema::{NodeProto, size};
use crate::Cause;
use crate::model::scores::{expansions, linear_scores, one_class, pair_count};

pub fn read(node: &NodeProto, reader: &mut GraphReader<'_>) -> Result<Parts, Cause> {
    let mut tensor = reader.features_of(node.input(0), 0)?;
    if node.operator == "SVMRegressor" && !tensor.is_single() {
        return Err(Cause::Unsupported("double input, on which onnxruntime cannot run it,"));
    }
    tensor.round();
    let width = tensor.width();
    let pipeline = reader.finish(tensor)?;
    let mut parts = match node.standard_operator() {
        "LinearClassifier" => linear(node, width)?,
        "SVMClassifier" => {
            let counts: Vec<usize> =
                node.ints("vectors_per_class").iter().map(|&n| size(n)).collect();
            voting(node, width, (classes(node)?, counts), Runtime::SingleWithDoubleSums)?
        }
        _ if node.has_post_transform() => {
            return Err(Cause::Unsupported("a post_transform"));
        }
        _ => voting(node, width, one_class(size(node.int("n_supports"))), Runtime::Single)?,
    };
    parts.pipeline = Some(pipeline);
    Ok(parts)
}

fn classes(node: &NodeProto) -> Result<Vec<String>, Cause> {
    let classes: Vec<String> = match node.attribute("classlabels_strings") {
        Some(attribute) => attribute.strings.clone(),
        None => node.ints("classlabels_ints").iter().map(i64::to_string).collect(),
    };
    match Cause::limit("classes", classes.len(), MAX_CLASSES)? {
        0 | 1 => Err(Cause::Unsupported("a classifier with fewer than two classes")),
        _ => Ok(classes),
    }
}

/// The values of an attribute that must have `count` of them.
fn floats(node: &NodeProto, name: &'static str, count: usize) -> Result<Vec<f64>, Cause> {
    let values = node.floats(name);
    Cause::count(name, count, values.len())?;
    Ok(values)
}

/// The same for a matrix.
fn rows(
    node: &NodeProto,
    name: &'static str,
    rows: usize,
    width: usize,
) -> Result<Vec<f64>, Cause> {
    let found = node.attribute(name).map_or(0, |own| own.floats.len());
    if found.is_multiple_of(rows) && found / rows > width {
        let what = "an SVM with more features than the graph gives it, as when skl2onnx leaves out \
            a SimpleImputer's indicator (use svmcert.export),";
        return Err(Cause::Unsupported(what));
    }
    floats(node, name, rows.saturating_mul(width))
}

fn voting(
    node: &NodeProto,
    width: usize,
    (classes, counts): (Vec<String>, Vec<usize>),
    runtime: Runtime,
) -> Result<Parts, Cause> {
    let total = counts.iter().fold(0_usize, |sum, &count| sum.saturating_add(count));
    if Cause::limit("support vectors", total, MAX_VECTORS)? == 0 {
        return Err(Cause::Unsupported("a model with no support vectors"));
    }
    Cause::count("vectors_per_class", classes.len(), counts.len())?;
    let vectors = rows(node, "support_vectors", total, width)?;
    let coefficients = floats(node, "coefficients", total * (classes.len() - 1))?;
    let biases = floats(node, "rho", pair_count(classes.len()))?;
    Ok(Parts {
        pipeline: None,
        kernel: kernel(node)?,
        gammas: Vec::new(),
        classes,
        vectors: Arc::new(SparseRows::from_dense(vectors.chunks(width))?),
        scores: expansions(&counts, &biases, |vector, other| coefficients[other * total + vector]),
        rule: Rule::Vote(ZeroVote::Second),
        runtime,
        output: Vec::new(),
        undecided: 0.0,
        crossings: Vec::new(),
        ensemble: None,
    })
}

fn kernel(node: &NodeProto) -> Result<Kernel, Cause> {
    let name = node.attribute("kernel_type").map_or("LINEAR", |attribute| &attribute.string);
    if name == "LINEAR" {
        return Ok(Kernel::Linear);
    }
    let parameters = floats(node, "kernel_params", 3)?;
    let (gamma, coef0, degree) = (parameters[0], parameters[1], parameters[2]);
    match name {
        "POLY" if degree >= 0.0 && degree.fract() == 0.0 => {
            Ok(Kernel::Polynomial { gamma, coef0, degree: degree as u32 })
        }
        "POLY" => Err(Cause::Unsupported("a degree that is not a whole number")),
        "RBF" => Ok(Kernel::Rbf { gamma }),
        "SIGMOID" => Ok(Kernel::Sigmoid { gamma, coef0 }),
        _ => Err(Cause::expected("LINEAR, POLY, RBF or SIGMOID", name.as_bytes())),
    }
}

fn linear(node: &NodeProto, width: usize) -> Result<Parts, Cause> {
    let classes = classes(node)?;
    let biases = floats(node, "intercepts", classes.len())?;
    let weights = rows(node, "coefficients", classes.len(), width)?;
    Ok(Parts {
        pipeline: None,
        kernel: Kernel::Linear,
        gammas: Vec::new(),
        classes,
        vectors: Arc::new(SparseRows::from_dense(weights.chunks(width))?),
        scores: linear_scores(&biases),
        rule: Rule::Argmax,
        runtime: Runtime::Single,
        output: Vec::new(),
        undecided: 0.0,
        crossings: Vec::new(),
        ensemble: None,
    })
}
