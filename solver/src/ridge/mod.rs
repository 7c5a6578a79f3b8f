//! An objective on a domain, in the one form that all the bounds use.
//!
//! With x = c + r∘y, for y in the domain's unit set,
//!
//! ```text
//! g(y) = Σ wᵢ h(zᵢ + Dᵢ·y) + constant
//! ```
//!
//! is the objective times a positive [`CommonFactor`]. Features that are frozen, or that no support
//! vector has, are left out of y. [`crate::kernel::ridge`] builds it.
//!
//! Rounding: let Zᵢ bound the absolute sum of everything added to make zᵢ + Dᵢ·y (by
//! Cauchy–Schwarz). The true argument is within ηᵢ = (n + 16)u·Zᵢ of that, and each term's interval
//! is widened by ηᵢ, so relaxations hold at the true argument. Using the computed one instead costs
//! |slope|·ηᵢ. That, the relaxation's own rounding, and the sums over terms and features are all
//! relative to Σ|wᵢ|(max|h| + max|h′|·Zᵢ), so [`Ridge::error`] covers any first-order bound.
//!
//! Underflow: a product with D sums slope × sᵢⱼ first, and multiplies by the feature's scale
//! afterwards. So each term's magnitude has one floor for that scale, besides its own.

mod factor;
mod terms;

use std::sync::Arc;

pub use factor::{CommonFactor, Denominator, Derivatives, NoFactor, Remainder};
use svmcert_common::rounding::{ErrorBound, LowerBound, TINY};
pub use terms::{Parabolas, Terms};

use crate::algebra::Slopes;
use crate::domain::Frame;
use crate::kernel::{Curve, Shape};
use crate::objective::Objective;

#[derive(Debug)]
pub struct Ridge<'a> {
    pub objective: &'a Objective<'a>,
    pub terms: Terms,
    /// zᵢ
    pub origins: Vec<f64>,
    /// Zᵢ
    pub sizes: Vec<f64>,
    pub slopes: Slopes<'a>,
    pub constant: f64,
    pub factor: Box<dyn CommonFactor>,
    /// The free parameter of that factor, in each free feature.
    pub anchor: Arc<[f64]>,
    pub frame: Frame,
    /// Whether the domain is so much wider than the kernel that g is a poor guide to it.
    pub is_wide: bool,
    /// The roundings on the longest path of a sum over the terms and the features.
    pub roundings: usize,
    /// The same for one argument.
    pub argument_roundings: usize,
    pub error: ErrorBound,
    /// The work of relaxing or evaluating every term, and of one product with D.
    pub step_work: usize,
}

/// Each term's wᵢ, zᵢ and Zᵢ.
#[derive(Debug)]
pub struct Rows {
    pub weights: Vec<f64>,
    pub origins: Vec<f64>,
    pub sizes: Vec<f64>,
}

/// A point y, with how far it moves each argument: D·y, over any [`Denominator`].
#[derive(Debug, Clone)]
pub struct Point {
    pub y: Vec<f64>,
    pub moves: Vec<f64>,
}

impl<'a> Ridge<'a> {
    /// Pads the terms and finds their intervals. The ridge proves nothing before [`Self::finish`].
    pub fn assemble(
        objective: &'a Objective<'a>,
        mut rows: Rows,
        slopes: Slopes<'a>,
        frame: Frame,
    ) -> Self {
        let (curve, [down, up]) = (Curve::of(objective.kernel), frame.set.ranges(&slopes));
        // Rows past the weights are a projection's outputs, which are summed over too.
        let outputs = rows.sizes.len() - rows.weights.len();
        for list in [&mut rows.weights, &mut rows.origins, &mut rows.sizes] {
            list.resize(up.len(), 0.0);
        }
        let Rows { weights: w, origins, sizes } = rows;
        let argument_roundings = 2 * (frame.centre.len() + outputs) + 16;
        let [low, high] = [(-1.0, down), (1.0, up)].map(|(side, mut ends)| {
            for ((end, z), &size) in ends.iter_mut().zip(&origins).zip(&sizes) {
                *end = z + side * (*end + ErrorBound::double(argument_roundings, size).get());
            }
            ends
        });
        let roundings = 2 * (argument_roundings + w.len()) + curve.roundings();
        let terms = Terms { curve, w, low, high };
        Self {
            step_work: terms.pass_work() + slopes.work(),
            objective,
            terms,
            origins,
            sizes,
            slopes,
            constant: 0.0,
            factor: Box::new(NoFactor),
            anchor: Arc::default(),
            frame,
            is_wide: false,
            roundings,
            argument_roundings,
            error: ErrorBound::UNBOUNDED,
        }
    }

    /// Sets the error, once the terms and the constant are final.
    pub fn finish(self) -> Self {
        let underflow = self.terms.len() as f64 * TINY * self.slopes.scale.iter().sum::<f64>();
        let magnitude = self.terms.magnitude(&self.sizes) + self.constant.abs() + underflow;
        Self { error: ErrorBound::double(self.roundings, magnitude), ..self }
    }

    /// The length of y.
    pub fn dimension(&self) -> usize {
        self.frame.free.len()
    }

    /// The centre of the frame.
    pub fn centre(&self) -> Point {
        Point { y: vec![0.0; self.dimension()], moves: vec![0.0; self.terms.len()] }
    }

    pub fn point(&self, y: Vec<f64>) -> Point {
        let mut moves = self.slopes.times(&y);
        if let Some(Denominator { term, .. }) = self.factor.denominator() {
            let inverse = (1.0 - moves[term]).recip();
            moves.iter_mut().for_each(|t| *t *= inverse);
        }
        Point { moves, y }
    }

    /// The denominator at a point, or 1.
    pub fn denominator_at(&self, point: &Point) -> f64 {
        self.factor.denominator().map_or(1.0, |denominator| denominator.at(point))
    }

    /// Each term's argument at a point, as its relaxations or else its value needs it.
    pub fn arguments(&self, point: &Point, for_relaxations: bool) -> Vec<f64> {
        let mut arguments: Vec<f64> =
            self.origins.iter().zip(&point.moves).map(|(z, t)| z + t).collect();
        self.factor.correct(&mut arguments, point, for_relaxations);
        arguments
    }

    /// g at a point, and each term's slope there.
    pub fn evaluate(&self, point: &Point) -> (f64, Vec<f64>) {
        let (value, slopes) = self.terms.evaluate(&self.arguments(point, false));
        ((value + self.constant) * self.denominator_at(point).powi(2), slopes)
    }

    /// The objective's value at a point where g is `value`.
    pub fn unscale_at(&self, point: &Point, value: f64) -> f64 {
        value * (-self.factor.log_at(point)).exp()
    }

    /// A bound on the objective from one on g.
    pub fn unscale(&self, bound: LowerBound) -> LowerBound {
        self.factor.unscale(bound)
    }

    /// A value of g above which the objective is above `level`, which is not negative.
    pub fn scale(&self, level: f64) -> f64 {
        level / self.factor.scale_range().0 * (1.0 + 1e-12) + TINY
    }
}
