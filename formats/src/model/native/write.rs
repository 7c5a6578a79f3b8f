//! From a model to its file.

use std::io::{self, Write};

use svmcert_common::{
    self as common, Calibrated, Expansion, Field, Lookup, MISSING, Model, Parts, SparseRow,
};

use super::schema::{
    FORMAT, StoredCurve, StoredField, StoredHeader, StoredLine, StoredLookup, StoredMember,
    StoredPipeline, StoredProjection, StoredStep, VERSION,
};
use crate::{Labelling, Trained};

/// What a model file says beside the model itself.
#[derive(Debug, Clone, Default)]
pub struct ModelInfo {
    /// The length of a sample.
    pub features: usize,
    /// A name for each feature.
    pub feature_names: Option<Vec<String>>,
    /// One for each feature, or none if all are plain numbers.
    pub fields: Vec<Field>,
    /// Whether the estimator also has probabilities, if that is known.
    pub probabilities: Option<bool>,
    /// How its scores become labels.
    pub labelling: Labelling,
    /// How it was fitted, if that is known.
    pub trained: Option<Trained>,
}

/// Writes a model file.
pub fn write_model(mut file: impl Write, model: &Model, info: ModelInfo) -> io::Result<()> {
    let ModelInfo { features, feature_names, fields, probabilities, labelling, trained } = info;
    let Parts {
        pipeline,
        kernel,
        gammas,
        classes,
        vectors,
        rule,
        runtime,
        output,
        undecided,
        ensemble,
        ..
    } = model.parts();
    if *undecided > 0.0 || ensemble.as_ref().is_some_and(|own| own.threshold != 0.5) {
        return Err(io::Error::other("a model file holds a model and its decision apart"));
    }
    let header = StoredHeader {
        format: FORMAT.to_owned(),
        version: VERSION,
        features,
        feature_names,
        classes: classes.clone(),
        rule: *rule,
        runtime: *runtime,
        kernel: *kernel,
        gammas: gammas.clone(),
        pipeline: pipeline.as_ref().map(stored_pipeline),
        vectors: vectors.len(),
        output: stored_steps(output),
        probabilities,
        trained,
        decision: Some(labelling).filter(|own| !own.is_vote_only()),
        fields: fields.iter().map(stored_field).collect(),
        members: ensemble.as_ref().map(|own| own.members.len()),
    };
    serde_json::to_writer(&mut file, &header)?;
    write_lines(&mut file, None, model.parts())?;
    for Calibrated { model, calibration } in ensemble.iter().flat_map(|own| &own.members) {
        let member = StoredMember {
            calibration: calibration.clone(),
            runtime: model.parts().runtime,
            kernel: model.kernel(),
            pipeline: model.parts().pipeline.as_ref().map(stored_pipeline),
            vectors: model.vectors().len(),
        };
        write_lines(&mut file, Some(StoredLine::Member(member.into())), model.parts())?;
    }
    writeln!(file)
}

fn write_lines(
    mut file: impl Write,
    first: Option<StoredLine<'static>>,
    Parts { pipeline, scores, vectors, .. }: &Parts,
) -> io::Result<()> {
    let projection = pipeline.as_ref().and_then(|pipeline| pipeline.projection.as_ref());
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
    for line in first.into_iter().chain(outputs).chain(scores).chain(vectors) {
        writeln!(file)?;
        serde_json::to_writer(&mut file, &line)?;
    }
    Ok(())
}

fn stored_pipeline(pipeline: &common::Pipeline) -> StoredPipeline {
    let stored = |common::Projection { matrix, steps }: &common::Projection| StoredProjection {
        outputs: matrix.len(),
        steps: stored_steps(steps),
    };
    StoredPipeline {
        columns: pipeline.columns.clone(),
        steps: stored_steps(&pipeline.steps),
        lookups: pipeline.lookups.iter().map(stored_lookup).collect(),
        projection: pipeline.projection.as_ref().map(stored),
    }
}

fn stored_field(field: &Field) -> StoredField {
    let (own, others) = field.categories.split_at(field.known.min(field.categories.len()));
    StoredField {
        categories: own.to_vec(),
        other_categories: others.to_vec(),
        takes_unknown: field.takes_unknown,
        takes_missing: field.takes_missing,
        is_numeric: field.is_numeric,
    }
}

fn stored_lookup(Lookup { column, cases, otherwise }: &Lookup) -> StoredLookup {
    StoredLookup {
        column: *column,
        missing: cases.iter().find(|case| case.0 == MISSING).map(|case| case.1),
        cases: cases.iter().copied().filter(|case| case.0 != MISSING).collect(),
        otherwise: *otherwise,
    }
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
        common::Step::Curves(curves) => {
            StoredStep::Curves(curves.into_iter().map(StoredCurve).collect())
        }
        common::Step::RoundToSingle => StoredStep::RoundToSingle,
        common::Step::RoundToDigits(digits) => StoredStep::RoundToDigits(digits),
    };
    steps.iter().map(store).collect()
}
