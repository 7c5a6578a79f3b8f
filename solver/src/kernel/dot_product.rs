//! The ridge of a kernel h(γ s·x + coef0), which is the objective itself.

use svmcert_common::Vector;
use svmcert_common::rounding::TINY;

use crate::algebra::Slopes;
use crate::domain::Frame;
use crate::objective::Objective;
use crate::ridge::{Ridge, Rows};

/// Each term's weight, argument at the centre and size, and the slopes.
fn parts<'a>(objective: &'a Objective<'_>, frame: &Frame) -> (Rows, Slopes<'a>) {
    let (gamma, coef0) = (objective.kernel.gamma(), objective.kernel.coef0());
    let centre = objective.evaluator().kernel_point(&frame.centre);
    let span = gamma * (centre.norm + frame.radius_norm()) + TINY;
    let size = |s: Vector<'_>| span * s.norm + gamma * s.constant.abs() + coef0.abs() + TINY;
    let rows = Rows {
        weights: objective.coefficients().to_vec(),
        origins: objective.inputs(&centre).map(|(dot, _)| gamma * dot + coef0).collect(),
        sizes: objective.vectors().map(size).collect(),
    };
    let scale = frame.radius.iter().map(|r| gamma * r).collect();
    (rows, Slopes::new(objective.columns(), frame.free.clone(), scale))
}

pub fn ridge<'a>(objective: &'a Objective<'_>, frame: Frame) -> Ridge<'a> {
    let (rows, slopes) = parts(objective, &frame);
    Ridge { constant: objective.bias(), ..Ridge::assemble(objective, rows, slopes, frame) }.finish()
}
