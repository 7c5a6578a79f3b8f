//! The scikit-learn estimators behind a graph that was refused, so that the message can name them.
//!
//! They are told by skl2onnx's operators and names for tensors. A wrong guess only changes a message.

use std::collections::{HashMap, HashSet};

use super::schema::{GraphProto, NodeProto};
use crate::Cause;

const EXPORT: &str = "is not read from ONNX: save the estimator with svmcert.export instead";
const TEXT: &str =
    "takes a string input: pass the pipeline and the texts to svmcert.verify in Python instead";
const STEP: &str =
    "cannot be verified: export the steps after it, and give them its output as data";
const NO_SVM: &str = "is not a single SVM";

/// An operator or the start of a tensor's name, the estimator that it shows, and the way out.
type Sign = (&'static str, &'static str, &'static str);

/// What decides the label. One may hold those after it, so the first that is found is named.
const PREDICTORS: [Sign; 15] = [
    ("stack_", "StackingClassifier", NO_SVM),
    ("wprob_name", "VotingClassifier", NO_SVM),
    ("merged_proba", "BaggingClassifier", NO_SVM),
    ("TreeEnsembleClassifier", "a decision tree or a forest", NO_SVM),
    ("TreeEnsembleRegressor", "a decision tree or a forest", NO_SVM),
    ("next_activations", "a neural network", NO_SVM),
    ("knny_", "nearest neighbours", NO_SVM),
    ("sigmoid_predict_result", "CalibratedClassifierCV", EXPORT),
    ("nearest_x_index", "CalibratedClassifierCV", EXPORT),
    ("concat_out_ovo", "OneVsOneClassifier", EXPORT),
    ("proba_0", "OneVsRestClassifier", EXPORT),
    ("probY_0", "OneVsRestClassifier", EXPORT),
    ("predicted_label", "SGDClassifier", EXPORT),
    ("class_prediction", "SGDOneClassSVM", "is not supported: use OneClassSVM"),
    ("ArgMax", "a classifier that takes the ArgMax of scores", EXPORT),
];

const STEPS: [Sign; 9] = [
    ("TfIdfVectorizer", "TfidfVectorizer or CountVectorizer (TfIdfVectorizer)", TEXT),
    ("Normalizer", "Normalizer", EXPORT),
    ("DictVectorizer", "DictVectorizer", STEP),
    ("Binarizer", "Binarizer", STEP),
    ("ReduceProd", "PolynomialFeatures", STEP),
    ("digitised_output", "KBinsDiscretizer", STEP),
    ("GreaterOrEqual", "QuantileTransformer", STEP),
    ("ReduceSumSquare", "KMeans", STEP),
    ("Scan", "KernelPCA", STEP),
];

/// Names each estimator that `output` depends on and that is not read, if there is any.
pub fn refusal(graph: &GraphProto, output: &str) -> Option<Cause> {
    let nodes = ancestors(graph, output);
    let is_shown = |&&(sign, ..): &&Sign| {
        let has_name = |node: &NodeProto| node.outputs.iter().any(|name| name.starts_with(sign));
        nodes.iter().any(|node| node.operator == sign || has_name(node))
    };
    let steps: Vec<_> = STEPS.iter().filter(is_shown).collect();
    // KBinsDiscretizer has an ArgMax of its own.
    let predictor = PREDICTORS.iter().find(is_shown);
    let predictor = predictor.filter(|found| found.0 != "ArgMax" || steps.is_empty());
    let is_final = predictor.is_some_and(|found| found.2 == NO_SVM);
    let mut found: Vec<_> = steps.into_iter().filter(|_| !is_final).chain(predictor).collect();
    // A vectoriser normalises too.
    if found.first().is_some_and(|first| first.2 == TEXT) {
        found.retain(|own| own.2 != EXPORT);
    }
    let clauses: Vec<_> =
        found.iter().map(|(_, name, why)| format!("{name}, which {why}")).collect();
    (!clauses.is_empty()).then(|| Cause::Estimators(clauses.join("; and for ")))
}

fn ancestors<'a>(graph: &'a GraphProto, output: &'a str) -> Vec<&'a NodeProto> {
    let producers: HashMap<&str, usize> = (graph.nodes.iter().zip(0..))
        .flat_map(|(node, at)| node.outputs.iter().map(move |name| (name.as_str(), at)))
        .collect();
    let (mut seen, mut open) = (HashSet::new(), vec![output]);
    while let Some(name) = open.pop() {
        if let Some(&at) = producers.get(name).filter(|&&at| seen.insert(at)) {
            open.extend(graph.nodes[at].inputs.iter().map(String::as_str));
        }
    }
    seen.into_iter().map(|at| &graph.nodes[at]).collect()
}
