//! From a file to its model.

use std::sync::Arc;

use serde::Deserialize;
use svmcert_common::limits::MAX_MEMBERS;
use svmcert_common::{
    self as common, Bounds, Calibrated, Ensemble, Expansion, Field, Lookup, MISSING, Parts,
    SparseRows,
};

use super::schema::{
    FORMAT, Signature, StoredField, StoredHeader, StoredLine, StoredLookup, StoredMember,
    StoredPipeline, StoredStep, VERSION,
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

/// The lines of one model.
#[derive(Default)]
struct Body {
    outputs: CsrBuilder,
    vectors: CsrBuilder,
    scores: Vec<Expansion>,
}

impl Body {
    /// The regressor that has these lines, behind a pipeline and with this many vectors.
    fn finish(
        self,
        (pipeline, vectors): (Option<StoredPipeline>, usize),
        kernel: common::Kernel,
        runtime: common::Runtime,
    ) -> Result<Parts, Cause> {
        let projection = pipeline.as_ref().and_then(|pipeline| pipeline.projection.as_ref());
        let matrix = self.outputs.finish("outputs", projection.map_or(0, |own| own.outputs))?;
        let load = |StoredPipeline { columns, steps, lookups, projection }| common::Pipeline {
            columns,
            steps: loaded_steps(steps),
            lookups: lookups.into_iter().map(loaded_lookup).collect(),
            projection: projection
                .map(|stated| common::Projection { matrix, steps: loaded_steps(stated.steps) }),
        };
        Ok(Parts {
            pipeline: pipeline.map(load),
            kernel,
            gammas: Vec::new(),
            classes: Vec::new(),
            vectors: Arc::new(self.vectors.finish("vectors", vectors)?),
            scores: self.scores,
            rule: common::Rule::Regression,
            runtime,
            output: Vec::new(),
            undecided: 0.0,
            crossings: Vec::new(),
            ensemble: None,
        })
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

    let (mut own, mut members) = (Body::default(), Vec::<(StoredMember, Body)>::new());
    let parse_lines = |lines: Lines<'_>| -> Result<Vec<(u64, StoredLine<'static>)>, Error> {
        lines.map(|(number, line)| Ok((number, parse(number, line)?))).collect()
    };
    let mut take = |line| {
        let body = members.last_mut().map_or(&mut own, |member| &mut member.1);
        match line {
            StoredLine::Output { indices, values } => body.outputs.push(&indices, &values),
            StoredLine::Vector { indices, values } => body.vectors.push(&indices, &values),
            StoredLine::Score { vectors, coefficients, bias } => {
                let (rows, coefficients) = (vectors.into(), coefficients.into());
                body.scores.push(Expansion { rows, coefficients, bias });
                Ok(())
            }
            StoredLine::Member(member) => {
                members.push((*member, Body::default()));
                Cause::limit("models in a mean", members.len(), MAX_MEMBERS).map(drop)
            }
        }
    };
    text.parse(parse_lines, |lines| {
        lines.into_iter().try_for_each(|(at, line)| take(line).map_err(|cause| cause.at(at)))
    })?;

    Cause::count("models in the mean", header.members.unwrap_or(0), members.len())?;
    let member = |(stated, body): (StoredMember, Body)| -> Result<Calibrated, Cause> {
        let StoredMember { calibration, runtime, kernel, pipeline, vectors } = stated;
        let parts = body.finish((pipeline, vectors), kernel, runtime)?;
        Ok(Calibrated { model: Arc::new(parts.try_into()?), calibration })
    };
    let members = members.into_iter().map(member).collect::<Result<Vec<_>, _>>()?;
    let parts = Parts {
        gammas: header.gammas,
        classes: header.classes,
        rule: header.rule,
        output: loaded_steps(header.output),
        ensemble: header.members.map(|_| Ensemble { members, threshold: 0.5 }),
        ..own.finish((header.pipeline, header.vectors), header.kernel, header.runtime)?
    };
    let labelling = header.decision.unwrap_or_default();
    labelling.validate(parts.classes.len())?;
    let first = parts.ensemble.iter().flat_map(|own| &own.members).next();
    let input_bits =
        first.map_or(&parts, |own| own.model.parts()).pipeline.as_ref().and_then(input_bits);
    let fields = loaded_fields(header.fields, header.feature_names, &parts)?;
    let model = RawModel::with_dense_layout(parts, header.features, fields)?;
    let may_have_probabilities = header.probabilities != Some(false);
    let score = ScoreConvention {
        positive: model.parts.positive_in_scikit_learn(),
        may_have_probabilities,
    };
    let has_probabilities = labelling.calibration.is_some() || model.parts.ensemble.is_some();
    Ok(RawModel {
        input_bits,
        score,
        has_probabilities,
        labelling,
        trained: header.trained,
        ..model
    })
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
        is_numeric: stored.is_numeric,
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
