//! ONNX graphs as skl2onnx writes them and onnxruntime runs them.
//!
//! Only the nodes that the label depends on are read. Each of those is modelled exactly, or refused.

mod classifier;
mod features;
mod graph;
mod schema;

use prost::Message;

use crate::limits::MAX_ONNX_DEPTH;
use crate::raw_model::RawModel;
use crate::{Cause, Error};
use graph::GraphReader;
use schema::{DOUBLE, FLOAT, INT64, ModelProto, NodeProto, STRING};

/// The tag of `ir_version`, which is the first field that a writer emits.
pub(crate) const MAGIC: &[u8] = b"\x08";

pub(crate) fn read(bytes: &[u8]) -> Result<RawModel, Error> {
    let graph = ModelProto::decode(bytes).map_err(Cause::Onnx)?.graph.unwrap_or_default();
    let label = graph.outputs.iter().find(|output| output.name.contains("label"));
    let label =
        label.or(graph.outputs.first()).ok_or(Cause::expected("a graph with an output", b""))?;
    let mut reader = GraphReader::new(&graph, bytes.len())?;
    let node = find_classifier(&reader, &label.name)?;
    let parts = classifier::read(node, &mut reader).map_err(|cause| node.locate(cause))?;
    let model = RawModel::with_dense_layout(parts, reader.features, reader.feature_names())?;
    Ok(RawModel {
        has_probabilities: node.attribute("prob_a").is_some_and(|a| !a.floats.is_empty()),
        ..model
    })
}

/// The node whose decision reaches the output unchanged.
fn find_classifier<'a>(reader: &GraphReader<'a>, output: &'a str) -> Result<&'a NodeProto, Cause> {
    let unsupported =
        |node: &NodeProto| node.locate(Cause::Unsupported("a label that this node decides"));
    let (mut name, mut path) = (output, Vec::new());
    let node = loop {
        let node = reader
            .producer(name)
            .ok_or(Cause::expected("a label from a classifier", name.as_bytes()))?;
        Cause::limit("nodes in a row", path.len(), MAX_ONNX_DEPTH)?;
        match node.standard_operator() {
            _ if node.outputs[0] != name => return Err(unsupported(node)),
            "SVMClassifier" | "LinearClassifier" | "SVMRegressor" => break node,
            "Identity" | "Reshape" | "Cast" | "Sign" => name = node.input(0),
            // It looks up a class by its position, so name the node that chooses the position.
            "ArrayFeatureExtractor" => {
                return Err(unsupported(reader.producer(node.input(1)).unwrap_or(node)));
            }
            _ => return Err(unsupported(node)),
        }
        path.push(node);
    };

    let mut is_score = node.operator == "SVMRegressor" && node.int("one_class") == 0;
    let is_text = node.attribute("classlabels_strings").is_some();
    for later in path.iter().rev() {
        match later.standard_operator() {
            "Identity" | "Reshape" => {}
            "Sign" if node.operator == "SVMRegressor" => is_score = false,
            _ if is_score && (later.casts_to(FLOAT) || later.casts_to(DOUBLE)) => {}
            _ if !is_score && later.casts_to(if is_text { STRING } else { INT64 }) => {}
            _ => return Err(unsupported(later)),
        }
    }
    if is_score { Err(node.locate(Cause::Unsupported("a regression model"))) } else { Ok(node) }
}
