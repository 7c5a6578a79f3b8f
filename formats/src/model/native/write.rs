//! From a model to its file.

use std::io::{self, Write};

use svmcert_common::{self as common, Expansion, Model, Parts, SparseRow};

use super::schema::{
    FORMAT, StoredHeader, StoredLine, StoredPipeline, StoredProjection, StoredStep, VERSION,
};
use crate::Labelling;

/// Writes a model for samples with `features` features, which may have names. `probabilities`
/// says whether the estimator also has those, if that is known.
pub fn write_model(
    mut file: impl Write,
    model: &Model,
    features: usize,
    feature_names: Option<&[String]>,
    probabilities: Option<bool>,
    labelling: &Labelling,
) -> io::Result<()> {
    let Parts {
        pipeline,
        kernel,
        gammas,
        classes,
        vectors,
        scores,
        rule,
        runtime,
        output,
        undecided,
    } = model.parts();
    if *undecided > 0.0 {
        return Err(io::Error::other("a model file holds a model and its decision apart"));
    }
    let projection = pipeline.as_ref().and_then(|pipeline| pipeline.projection.as_ref());
    let header = StoredHeader {
        format: FORMAT.to_owned(),
        version: VERSION,
        features,
        feature_names: feature_names.map(<[_]>::to_vec),
        classes: classes.clone(),
        rule: *rule,
        runtime: *runtime,
        kernel: *kernel,
        gammas: gammas.clone(),
        pipeline: pipeline.as_ref().map(|pipeline| StoredPipeline {
            columns: pipeline.columns.clone(),
            steps: stored_steps(&pipeline.steps),
            projection: projection.map(|common::Projection { matrix, steps }| StoredProjection {
                outputs: matrix.len(),
                steps: stored_steps(steps),
            }),
        }),
        vectors: vectors.len(),
        output: stored_steps(output),
        probabilities,
        decision: Some(labelling.clone()).filter(|own| !own.is_vote_only()),
    };
    let outputs = (projection.iter().flat_map(|projection| projection.matrix.iter()))
        .map(|row| StoredLine::Output { indices: row.columns.into(), values: row.values.into() });
    let scores = scores.iter().map(|Expansion { rows, coefficients, bias }| StoredLine::Score {
        vectors: rows.into(),
        coefficients: coefficients.into(),
        bias: *bias,
    });
    let vectors = vectors.iter().map(|SparseRow { columns, values }| StoredLine::Vector {
        indices: columns.into(),
        values: values.into(),
    });
    serde_json::to_writer(&mut file, &header)?;
    for line in outputs.chain(scores).chain(vectors) {
        writeln!(file)?;
        serde_json::to_writer(&mut file, &line)?;
    }
    writeln!(file)
}

fn stored_steps(steps: &[common::Step]) -> Vec<StoredStep> {
    let ends = |ends: &[f64]| ends.iter().map(|&end| end.is_finite().then_some(end)).collect();
    let store = |step: &common::Step| match step.clone() {
        common::Step::Add(operands) => StoredStep::Add(operands),
        common::Step::Multiply(operands) => StoredStep::Multiply(operands),
        common::Step::Divide(operands) => StoredStep::Divide(operands),
        common::Step::Clip(to) => StoredStep::Clip { low: ends(&to.low), high: ends(&to.high) },
        common::Step::Normalise { is_single: false } => StoredStep::Normalise,
        common::Step::Normalise { is_single: true } => StoredStep::NormaliseInSingle,
        common::Step::Curves(curves) => StoredStep::Curves(curves),
        common::Step::RoundToSingle => StoredStep::RoundToSingle,
        common::Step::RoundToDigits(digits) => StoredStep::RoundToDigits(digits),
    };
    steps.iter().map(store).collect()
}
