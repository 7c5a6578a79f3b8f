//! A mean of several models' probabilities, compared with a threshold.
//!
//! Each calibration is monotone, so a range of scores has its extreme probabilities at its ends. A
//! sigmoid costs 64 roundings of 1, interpolation 8, and the mean of K one more for each.

use std::rc::Rc;

use svmcert_certificate::{Member, Step};
use svmcert_common::{Calibration, Ensemble};

use crate::domain::{Domain, Group};
use crate::model::Model;
use crate::pipeline::Steps;
use crate::proof::{DAMAGED, MISFIT, Reader, spend_on_branch};
use crate::real::{Ends, rounding, toward};
use crate::region::Region;
use crate::{Failure, Task, ensure};

#[derive(Debug)]
pub struct Mean {
    /// It only chooses the columns that the members take.
    steps: Steps,
    members: Vec<(Model, Calibration)>,
    threshold: f64,
}

/// The second class's probability at a score, moved toward the sign of `side` by its error.
fn probability(calibration: &Calibration, score: f64, side: f64) -> f64 {
    match calibration {
        Calibration::Sigmoid { a, b } => {
            let exponent = toward(-side, toward(-side, -score * a) + b);
            1.0 / (1.0 + exponent.exp()) + side * rounding(64, 1.0)
        }
        Calibration::Isotonic { scores: knots, probabilities: values } => {
            let next = knots.partition_point(|&knot| knot <= -score);
            let [from, to] = [next.max(1) - 1, next.min(knots.len() - 1)];
            let share =
                if from < to { (-score - knots[from]) / (knots[to] - knots[from]) } else { 0.0 };
            values[from] + share * (values[to] - values[from]) + side * rounding(16, 1.0)
        }
        Calibration::Libsvm { .. } | Calibration::Coupled { .. } => side,
    }
}

impl Mean {
    /// None unless the model is a mean whose members can be checked.
    pub fn new(model: &svmcert_common::Model) -> Option<Self> {
        let Ensemble { members, threshold } = model.parts().ensemble.as_ref()?;
        let pipeline = model.parts().pipeline.clone()?;
        let features = pipeline.columns.len();
        let members = members
            .iter()
            .map(|own| Some((Model::new(&own.model, features)?, own.calibration.clone())));
        let steps = Steps { pipeline, is_exact: false };
        Some(Self { members: members.collect::<Option<_>>()?, steps, threshold: *threshold })
    }

    /// The classes that it may give where each member's score lies between its ends.
    fn classes_between(&self, scores: &[Ends]) -> Vec<usize> {
        let count = self.members.len();
        let may_pass = |side: f64| {
            let extreme = |((_, calibration), ends): (&(Model, _), &Ends)| {
                let [a, b] = ends.map(|score| side * probability(calibration, score, side));
                if ends.iter().all(|end| end.is_finite()) { a.max(b) } else { f64::INFINITY }
            };
            let mean = self.members.iter().zip(scores).map(extreme).sum::<f64>() / count as f64;
            mean + rounding(2 * count + 8, 1.0) >= side * self.threshold
        };
        (0..2).filter(|&class| may_pass(if class == 0 { -1.0 } else { 1.0 })).collect()
    }

    /// The classes that the runtime may give a sample.
    pub fn classes(&self, sample: &[f64]) -> Vec<usize> {
        let chosen: Vec<f64> =
            self.steps.pipeline.columns.iter().map(|&j| sample[j as usize]).collect();
        let scores = self.members.iter().map(|(model, _)| model.scores(&chosen)[0].0);
        self.classes_between(&scores.map(|own| [own.low(), own.high()]).collect::<Vec<_>>())
    }

    /// Confirms that every point of the region has this class.
    pub fn keeps(&self, task: Task<'_>, class: usize, certificate: &[u8]) -> Result<(), Failure> {
        let mut steps = crate::steps_of(certificate)?;
        let Some(Some(Step::Claim { eps, .. })) = steps.next() else { return Err(DAMAGED.into()) };
        ensure(eps >= task.eps && eps.is_finite(), "the certificate is for a smaller radius")?;
        let (task, mut work) = (Task { eps, ..task }, 0.0);
        let mut waiting = vec![self.steps.image(Region::new(task, 1.0))];
        let members: usize = waiting[0].groups.iter().map(|group| group.members.len()).sum();
        let (features, size) = (waiting[0].ends.len(), 2 * waiting[0].ends.len() + members + 64);
        while let Some(part) = waiting.pop() {
            spend_on_branch(&mut work, size, waiting.len())?;
            match steps.next().flatten().ok_or(DAMAGED)? {
                Step::Split { feature, at } if (feature as usize) < features => {
                    waiting.extend(part.split(feature as usize, at).into_iter().rev());
                }
                Step::Empty if part.ball.as_ref().is_some_and(|ball| ball.misses(&part.ends)) => {}
                Step::Members(floors) if floors.len() == self.members.len() => {
                    let (part, mut scores) = (as_region(part), Vec::new());
                    for ((model, _), Member { is_upper, floor, certificate }) in
                        self.members.iter().zip(floors)
                    {
                        let (steps, part) = (&mut crate::steps_of(&certificate)?, Some(&part));
                        let mut reader =
                            Reader { model, task, part, limits: [floor; 2], steps, work };
                        let is_proved =
                            floor.is_finite() && crate::proves_side(&reader.claims()?, is_upper);
                        ensure(is_proved, "the certificate leaves a member's score open")?;
                        work = reader.work;
                        scores.push(if is_upper { [f64::MIN, -floor] } else { [floor, f64::MAX] });
                    }
                    ensure(
                        self.classes_between(&scores) == [class],
                        "the members' floors allow another class",
                    )?;
                }
                _ => return Err(MISFIT.into()),
            }
        }
        ensure(steps.next().is_none(), DAMAGED)
    }
}

/// A part, as its members see it. Each group has one column, in which each member is a point.
fn as_region(Domain { ends, ball, groups }: Domain) -> Region {
    let listed = |Group { bases, members }: &Group| {
        (bases[0].0, members.iter().map(|entries| entries[0].1[0]).collect())
    };
    let open = groups.iter().filter(|group| group.members.len() > 1);
    Region {
        ends,
        ball: ball.map(Rc::unwrap_or_clone),
        listed: open.map(listed).collect(),
        whole: Vec::new(),
    }
}
