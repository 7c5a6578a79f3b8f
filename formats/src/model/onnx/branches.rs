//! One list of steps for columns that each had their own, as in a `ColumnTransformer`.

use std::collections::VecDeque;
use std::mem::discriminant;

use svmcert_common::limits::MAX_STEPS;
use svmcert_common::{Bounds, Curve, Step};

use crate::Cause;

/// Some columns, and the steps that are still to be applied to them.
pub struct Branch {
    width: usize,
    steps: VecDeque<Step>,
    /// Whether rounding its values to f32 would change nothing.
    is_rounded: bool,
}

impl Branch {
    pub fn new(width: usize, steps: Vec<Step>, is_rounded: bool) -> Self {
        Self { width, steps: steps.into(), is_rounded }
    }
}

/// Steps that do to each branch's columns exactly what its own do. While one branch computes, the
/// others get operands that change nothing. Rounding has no operand, so it waits for every branch.
/// It also says whether that rounded a branch of doubles, after the last of its steps.
pub fn merge(
    mut branches: Vec<Branch>,
    reserve: &mut dyn FnMut(usize) -> Result<(), Cause>,
) -> Result<(Vec<Step>, bool), Cause> {
    let width: usize = branches.iter().map(|branch| branch.width).sum();
    let (mut merged, mut is_early) = (Vec::new(), false);
    loop {
        let next = branches.iter().filter_map(|branch| branch.steps.front());
        let Some(mut step) = next.min_by_key(|step| **step == Step::RoundToSingle).cloned() else {
            return Ok((merged, is_early));
        };
        reserve(2 * width)?;
        Cause::limit("steps", merged.len(), MAX_STEPS)?;
        operands(&mut step).into_iter().for_each(|list| list.0.clear());
        let (rounds, mut curves) = (step == Step::RoundToSingle, Vec::new());
        let bends = matches!(step, Step::Curves(_));
        for branch in &mut branches {
            match branch.steps.pop_front_if(|own| discriminant(own) == discriminant(&step)) {
                Some(mut own) => {
                    let lists = operands(&mut step).into_iter().zip(operands(&mut own));
                    lists.for_each(|(all, own)| all.0.append(own.0));
                    if let Step::Curves(own) = own {
                        curves.extend(own);
                    }
                    branch.is_rounded = rounds;
                }
                None if rounds => is_early |= !branch.is_rounded,
                None if bends => curves.resize(curves.len() + branch.width, Curve::Identity),
                None => {
                    for (list, neutral) in operands(&mut step) {
                        list.resize(list.len() + branch.width, neutral);
                    }
                }
            }
        }
        merged.push(if bends { Step::Curves(curves) } else { step });
    }
}

/// Each of a step's lists of operands, and the operand that changes nothing.
pub fn operands(step: &mut Step) -> Vec<(&mut Vec<f64>, f64)> {
    match step {
        Step::Add(list) => vec![(list, 0.0)],
        Step::Multiply(list) | Step::Divide(list) => vec![(list, 1.0)],
        Step::Clip(Bounds { low, high }) => vec![(low, f64::NEG_INFINITY), (high, f64::INFINITY)],
        Step::Curves(_) | Step::RoundToSingle | Step::RoundToDigits(_) | Step::Normalise { .. } => {
            Vec::new()
        }
    }
}
