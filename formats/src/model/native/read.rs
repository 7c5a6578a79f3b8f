//! From a file to its model.

use std::sync::Arc;

use serde::Deserialize;
use svmcert_common::{
    self as common, Bounds, Expansion, Field, Lookup, MISSING, Parts, SparseRows,
};

use super::schema::{
    FORMAT, Signature, StoredField, StoredHeader, StoredLine, StoredLookup, StoredPipeline,
    StoredStep, VERSION,
};
use crate::raw_model::{RawModel, ScoreConvention};
use crate::text::{Lines, Text};
use crate::{Cause, Error};

/// Rows as they arrive.
#[derive(Default)]
struct CsrBuilder {
    ends: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl CsrBuilder {
    fn push(&mut self, indices: &[u32], values: &[f64]) -> Result<(), Cause> {
        self.indices.try_reserve(indices.len())?;
        self.values.try_reserve(values.len())?;
        self.indices.extend_from_slice(indices);
        self.values.extend_from_slice(values);
        self.ends.push(self.values.len());
        Cause::count("values", indices.len(), values.len())
    }

    fn finish(self, what: &'static str, expected: usize) -> Result<SparseRows, Cause> {
        Cause::count(what, expected, self.ends.len())?;
        Ok(SparseRows::new(self.ends, self.indices, self.values)?)
    }
}

fn parse<'a, T: Deserialize<'a>>(number: u64, line: &'a [u8]) -> Result<T, Error> {
    serde_json::from_slice(line).map_err(|error| {
        let found = error.to_string().escape_debug().take(200).collect();
        Cause::Expected { expected: "a line of a model that svmcert exported", found }.at(number)
    })
}

pub(crate) fn read(text: &mut Text<'_>) -> Result<RawModel, Error> {
    let (number, line) = text.next_line()?.unwrap_or_default();
    let Signature { format, version } = parse(number, &line)?;
    if format != FORMAT {
        return Err(Cause::expected("the format `svmcert-model`", format.as_bytes()).at(number));
    }
    if version != VERSION {
        return Err(Cause::Unsupported("a model file from a newer svmcert").at(number));
    }
    let header: StoredHeader = parse(number, &line)?;

    let (mut outputs, mut vectors, mut scores) =
        (CsrBuilder::default(), CsrBuilder::default(), Vec::new());
    let parse_lines = |lines: Lines<'_>| -> Result<Vec<(u64, StoredLine<'static>)>, Error> {
        lines.map(|(number, line)| Ok((number, parse(number, line)?))).collect()
    };
    let mut take = |line| match line {
        StoredLine::Output { indices, values } => outputs.push(&indices, &values),
        StoredLine::Vector { indices, values } => vectors.push(&indices, &values),
        StoredLine::Score { vectors, coefficients, bias } => {
            scores.push(Expansion {
                rows: vectors.into(),
                coefficients: coefficients.into(),
                bias,
            });
            Ok(())
        }
    };
    text.parse(parse_lines, |lines| {
        lines.into_iter().try_for_each(|(at, line)| take(line).map_err(|cause| cause.at(at)))
    })?;

    let projection = header.pipeline.as_ref().and_then(|pipeline| pipeline.projection.as_ref());
    let matrix = outputs.finish("outputs", projection.map_or(0, |stated| stated.outputs))?;
    let parts = Parts {
        pipeline: header.pipeline.map(|StoredPipeline { columns, steps, lookups, projection }| {
            common::Pipeline {
                columns,
                steps: loaded_steps(steps),
                lookups: lookups.into_iter().map(loaded_lookup).collect(),
                projection: projection
                    .map(|stated| common::Projection { matrix, steps: loaded_steps(stated.steps) }),
            }
        }),
        kernel: header.kernel,
        gammas: header.gammas,
        classes: header.classes,
        vectors: Arc::new(vectors.finish("vectors", header.vectors)?),
        scores,
        rule: header.rule,
        runtime: header.runtime,
        output: loaded_steps(header.output),
        undecided: 0.0,
    };
    let labelling = header.decision.unwrap_or_default();
    labelling.validate(parts.classes.len())?;
    let input_bits = parts.pipeline.as_ref().and_then(input_bits);
    let fields = loaded_fields(header.fields, header.feature_names, &parts)?;
    let model = RawModel::with_dense_layout(parts, header.features, fields)?;
    let may_have_probabilities = header.probabilities != Some(false);
    let score = ScoreConvention {
        positive: model.parts.positive_in_scikit_learn(),
        may_have_probabilities,
    };
    let has_probabilities = labelling.calibration.is_some();
    Ok(RawModel { input_bits, score, has_probabilities, labelling, ..model })
}

/// The size of the floats that an estimator was exported for, if it computes before its kernel.
/// A pipeline for float32 starts by rounding to that.
fn input_bits(pipeline: &common::Pipeline) -> Option<usize> {
    let rounds = |step: &common::Step| *step == common::Step::RoundToSingle;
    let computes = pipeline.projection.is_some() || !pipeline.steps.iter().all(rounds);
    computes.then(|| if pipeline.steps.first().is_some_and(rounds) { 32 } else { 64 })
}

/// One for each feature, or none if they are plain numbers with no names.
fn loaded_fields(
    stored: Vec<StoredField>,
    names: Option<Vec<String>>,
    parts: &Parts,
) -> Result<Vec<Field>, Cause> {
    if stored.is_empty() {
        if parts.pipeline.as_ref().is_some_and(|pipeline| !pipeline.lookups.is_empty()) {
            return Err(Cause::Unsupported("a model with lookups but no fields"));
        }
        return Ok(names.into_iter().flatten().map(Field::number).collect());
    }
    let names = names.unwrap_or_else(|| vec![String::new(); stored.len()]);
    Cause::count("fields", names.len(), stored.len())?;
    let load = |(stored, name): (StoredField, String)| Field {
        known: stored.categories.len(),
        categories: [stored.categories, stored.other_categories].concat(),
        takes_unknown: stored.takes_unknown,
        takes_missing: stored.takes_missing,
        ..Field::number(name)
    };
    Ok(stored.into_iter().zip(names).map(load).collect())
}

fn loaded_lookup(StoredLookup { column, missing, cases, otherwise }: StoredLookup) -> Lookup {
    let cases = missing.map(|value| (MISSING, value)).into_iter().chain(cases).collect();
    Lookup { column, cases, otherwise }
}

fn loaded_steps(steps: Vec<StoredStep>) -> Vec<common::Step> {
    let ends = |ends: Vec<Option<f64>>, open| ends.iter().map(|end| end.unwrap_or(open)).collect();
    let load = |step| match step {
        StoredStep::Add(operands) => common::Step::Add(operands),
        StoredStep::Multiply(operands) => common::Step::Multiply(operands),
        StoredStep::Divide(operands) => common::Step::Divide(operands),
        StoredStep::Clip { low, high } => common::Step::Clip(Bounds {
            low: ends(low, f64::NEG_INFINITY),
            high: ends(high, f64::INFINITY),
        }),
        StoredStep::Curves(curves) => {
            common::Step::Curves(curves.iter().map(|own| own.0).collect())
        }
        StoredStep::Normalise => common::Step::Normalise { is_single: false },
        StoredStep::NormaliseInSingle => common::Step::Normalise { is_single: true },
        StoredStep::RoundToSingle => common::Step::RoundToSingle,
        StoredStep::RoundToDigits(digits) => common::Step::RoundToDigits(digits),
    };
    steps.into_iter().map(load).collect()
}
