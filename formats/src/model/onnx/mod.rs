//! ONNX graphs as skl2onnx writes them and onnxruntime runs them.
//!
//! Only the nodes that the prediction depends on are read. Each of those is modelled exactly, or refused.

mod branches;
mod classifier;
mod column;
mod encoders;
mod estimators;
mod features;
mod graph;
mod inputs;
mod power;
mod regressor;
mod schema;

use prost::Message;

use crate::limits::MAX_ONNX_DEPTH;
use crate::raw_model::{RawModel, ScoreConvention};
use crate::{Cause, Error};
use graph::GraphReader;
use schema::{DOUBLE, FLOAT, GraphProto, INT64, ModelProto, NodeProto, STRING};

/// The tag of `ir_version`, which is the first field that a writer emits.
pub(crate) const MAGIC: &[u8] = b"\x08";

pub(crate) fn read(bytes: &[u8]) -> Result<RawModel, Error> {
    let graph = ModelProto::decode(bytes).map_err(Cause::Onnx)?.graph.unwrap_or_default();
    let label = graph.outputs.iter().find(|output| output.name.contains("label"));
    let label =
        label.or(graph.outputs.first()).ok_or(Cause::expected("a graph with an output", b""))?;
    read_graph(&graph, &label.name, bytes.len())
        .map_err(|error| estimators::refusal(&graph, &label.name).map_or(error, Error::from))
}

fn read_graph(graph: &GraphProto, label: &str, file_bytes: usize) -> Result<RawModel, Error> {
    let mut reader = GraphReader::new(graph, file_bytes);
    let (node, path) = find_predictor(&reader, label)?;
    reader.add_inputs(&graph.inputs, node)?;
    let is_regressor = match node.standard_operator() {
        "SVMRegressor" => node.int("one_class") == 0 && !path.iter().any(is_sign),
        operator => matches!(operator, "LinearRegressor" | "MatMul"),
    };
    let parts = if is_regressor {
        regressor::read(node, &path, &mut reader)
    } else {
        check_label_path(node, &path)?;
        classifier::read(node, &mut reader)
    };
    let parts = parts.map_err(|cause| node.locate(cause))?;
    let model = RawModel::with_dense_layout(parts, reader.inputs.features, reader.fields)?;
    let has_probabilities = node.attribute("prob_a").is_some_and(|a| !a.floats.is_empty());
    let may_have_probabilities = has_probabilities || node.has_post_transform();
    let score = ScoreConvention {
        positive: model.parts.positive_in_scikit_learn(),
        may_have_probabilities,
    };
    Ok(RawModel { has_probabilities, score, ignores_nan: true, ..model })
}

fn is_sign(node: &&NodeProto) -> bool {
    node.standard_operator() == "Sign"
}

fn unsupported(node: &NodeProto) -> Cause {
    node.locate(Cause::Unsupported("a prediction that this node decides"))
}

/// The node that makes the prediction, and the nodes from there to the output.
fn find_predictor<'a>(
    reader: &GraphReader<'a>,
    output: &'a str,
) -> Result<(&'a NodeProto, Vec<&'a NodeProto>), Cause> {
    let (mut name, mut path) = (output, Vec::new());
    loop {
        let missing =
            Cause::expected("a prediction from a classifier or a regressor", name.as_bytes());
        let node = reader.producer(name).ok_or(missing)?;
        Cause::limit("nodes in a row", path.len(), MAX_ONNX_DEPTH)?;
        match node.standard_operator() {
            _ if node.outputs[0] != name => return Err(unsupported(node)),
            "SVMClassifier" | "LinearClassifier" | "SVMRegressor" | "LinearRegressor"
            | "MatMul" => {
                path.reverse();
                return Ok((node, path));
            }
            "Identity" | "Reshape" | "Cast" | "Sign" | "Add" | "Sub" | "Mul" | "Div" => {
                name = node.input(0);
            }
            // It looks up a class by its position, so name the node that chooses the position.
            "ArrayFeatureExtractor" => {
                return Err(unsupported(reader.producer(node.input(1)).unwrap_or(node)));
            }
            _ => return Err(unsupported(node)),
        }
        path.push(node);
    }
}

/// Checks that the node's decision reaches the output unchanged.
fn check_label_path(node: &NodeProto, path: &[&NodeProto]) -> Result<(), Cause> {
    let mut is_score = node.operator == "SVMRegressor" && node.int("one_class") == 0;
    let is_text = node.attribute("classlabels_strings").is_some();
    for later in path {
        match later.standard_operator() {
            "Identity" | "Reshape" => {}
            "Sign" if node.operator == "SVMRegressor" => is_score = false,
            _ if is_score && (later.casts_to(FLOAT) || later.casts_to(DOUBLE)) => {}
            _ if !is_score && later.casts_to(if is_text { STRING } else { INT64 }) => {}
            _ => return Err(unsupported(later)),
        }
    }
    Ok(())
}
