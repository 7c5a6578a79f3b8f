//! A tensor of features, as the pipeline that computes it from a sample.

use std::collections::VecDeque;
use std::mem::{discriminant, take};

use svmcert_common::limits::MAX_STEPS;
use svmcert_common::{Bounds, Pipeline, Projection, SparseRows, Step};

use crate::rows::RawRows;
use crate::{Cause, IndexBase};

/// A tensor with at least one column.
#[derive(Debug)]
pub struct FeatureTensor {
    pub pipeline: Pipeline,
    /// Whether its elements are f32, and not f64.
    pub is_single: bool,
}

impl FeatureTensor {
    pub fn width(&self) -> usize {
        self.pipeline.outputs()
    }

    fn last_steps(&mut self) -> &mut Vec<Step> {
        self.pipeline.projection.as_mut().map_or(&mut self.pipeline.steps, |later| &mut later.steps)
    }

    /// Converts the elements to f32.
    pub fn round(&mut self) {
        if !self.is_single {
            self.last_steps().push(Step::RoundToSingle);
            self.is_single = true;
        }
    }

    /// Applies an operation in the elements' own precision.
    pub fn apply(&mut self, step: Step) {
        self.last_steps().push(step);
        if self.is_single {
            self.last_steps().push(Step::RoundToSingle);
        }
    }

    /// Multiplies by a matrix that has a row for each output.
    pub fn project(&mut self, matrix: SparseRows) -> Result<(), Cause> {
        let steps = if self.is_single { vec![Step::RoundToSingle] } else { Vec::new() };
        match self.pipeline.projection.replace(Projection { matrix, steps }) {
            Some(_) => Err(Cause::Unsupported("a second projection")),
            None => Ok(()),
        }
    }

    /// Keeps the columns at these positions, which are in range.
    pub fn select(&mut self, kept: &[u32]) {
        fn pick<T: Copy>(list: &mut Vec<T>, kept: &[u32]) {
            *list = kept.iter().map(|&position| list[position as usize]).collect();
        }
        self.last_steps().iter_mut().flat_map(operands).for_each(|list| pick(list.0, kept));
        match &mut self.pipeline.projection {
            Some(projection) => projection.matrix = projection.matrix.select(kept),
            None => pick(&mut self.pipeline.columns, kept),
        }
    }

    /// An upper bound on the numbers that it would hold with `width` columns.
    pub fn size(&self, width: usize) -> usize {
        let Pipeline { steps, projection, .. } = &self.pipeline;
        let later = projection.as_ref().map_or(0, |later| 2 * later.steps.len());
        width.saturating_mul(1 + 2 * steps.len() + later)
    }

    /// Puts tensors side by side. `reserve` is told of each allocation first.
    pub fn concatenate(
        mut inputs: Vec<Self>,
        reserve: &mut dyn FnMut(usize) -> Result<(), Cause>,
    ) -> Result<Self, Cause> {
        let is_single = inputs.first().ok_or(Cause::expected("an input", b""))?.is_single;
        let has_projection = inputs.iter().any(|tensor| tensor.pipeline.projection.is_some());
        let (mut columns, mut matrix) = (Vec::new(), RawRows::default());
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for tensor in &mut inputs {
            let Pipeline { columns: own, steps, projection, .. } = &mut tensor.pipeline;
            reserve(own.len() + projection.as_ref().map_or(0, |own| own.matrix.entries()))?;
            before.push(Branch::new(own.len(), take(steps), false));
            if let Some(projection) = projection {
                for row in projection.matrix.iter() {
                    row.iter().for_each(|(column, x)| matrix.push(columns.len() + column, x));
                    matrix.end_row();
                }
                after.push(Branch::new(
                    projection.matrix.len(),
                    take(&mut projection.steps),
                    false,
                ));
            } else if has_projection {
                for column in 0..own.len() {
                    matrix.push(columns.len() + column, 1.0);
                    matrix.end_row();
                }
                after.push(Branch::new(own.len(), Vec::new(), tensor.is_single));
            }
            columns.append(own);
        }
        let (matrix, steps) = (matrix.finish(IndexBase::Zero)?, merge(after, reserve)?);
        let projection = has_projection.then_some(Projection { matrix, steps });
        Ok(Self {
            pipeline: Pipeline {
                columns,
                steps: merge(before, reserve)?,
                lookups: Vec::new(),
                projection,
            },
            is_single,
        })
    }
}

/// Some columns, and the steps that are still to be applied to them.
struct Branch {
    width: usize,
    steps: VecDeque<Step>,
    /// Whether its values are f32 by now, so that rounding them changes nothing.
    is_rounded: bool,
}

impl Branch {
    fn new(width: usize, steps: Vec<Step>, is_rounded: bool) -> Self {
        Self { width, steps: steps.into(), is_rounded }
    }
}

/// Steps that do to each branch's columns exactly what its own do. While one branch computes, the
/// others get operands that change nothing. Rounding has no operand, so it waits for every branch.
fn merge(
    mut branches: Vec<Branch>,
    reserve: &mut dyn FnMut(usize) -> Result<(), Cause>,
) -> Result<Vec<Step>, Cause> {
    let (width, mut merged): (usize, _) =
        (branches.iter().map(|branch| branch.width).sum(), Vec::new());
    loop {
        let next = branches.iter().filter_map(|branch| branch.steps.front());
        let Some(mut step) = next.min_by_key(|step| **step == Step::RoundToSingle).cloned() else {
            return Ok(merged);
        };
        reserve(2 * width)?;
        Cause::limit("steps", merged.len(), MAX_STEPS)?;
        operands(&mut step).into_iter().for_each(|list| list.0.clear());
        let rounds = step == Step::RoundToSingle;
        for branch in &mut branches {
            match branch.steps.pop_front_if(|own| discriminant(own) == discriminant(&step)) {
                Some(mut own) => {
                    let lists = operands(&mut step).into_iter().zip(operands(&mut own));
                    lists.for_each(|(all, own)| all.0.append(own.0));
                    branch.is_rounded = rounds;
                }
                None if rounds && !branch.is_rounded => {
                    return Err(Cause::Unsupported("joining float and double columns"));
                }
                None => {
                    for (list, neutral) in operands(&mut step) {
                        list.resize(list.len() + branch.width, neutral);
                    }
                }
            }
        }
        merged.push(step);
    }
}

/// Each of a step's lists of operands, and the operand that changes nothing.
fn operands(step: &mut Step) -> Vec<(&mut Vec<f64>, f64)> {
    match step {
        Step::Add(list) => vec![(list, 0.0)],
        Step::Multiply(list) | Step::Divide(list) => vec![(list, 1.0)],
        Step::Clip(Bounds { low, high }) => vec![(low, f64::NEG_INFINITY), (high, f64::INFINITY)],
        Step::RoundToSingle | Step::RoundToDigits(_) | Step::Normalise { .. } | Step::Curves(_) => {
            Vec::new()
        }
    }
}
