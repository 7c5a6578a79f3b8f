//! The third-order bound, which keeps the cancellation between the terms in their cubic parts.
//!
//! Parabolas let each term's cubic part reach its own worst case. Here it is taken out first. With
//! d = y − y₀, tᵢ = Dᵢ·d and any weights ωⱼ > 0, Cauchy–Schwarz gives
//!
//! ```text
//! |Σ cᵢtᵢ³| ≤ Λ √(dᵀMd) ≤ (dᵀMd / τ + τΛ²) / 2,    M = Dᵀ C (G∘G) C D,    G = D diag(ω)⁻¹ Dᵀ
//! ```
//!
//! for any τ > 0 and Λ ≥ Σωⱼdⱼ². As Σωⱼyⱼ² is bounded, that Λ can be linear in y. So this is one more
//! quadratic, which the second-order dual then bounds. Under a [`Denominator`], all of this is in
//! y / (1 + u).
//!
//! Rounding: rows are scaled to Gᵢᵢ ≈ 1 and the cᵢ to at most 1, so underflow is lost in the rest.
//! Then |Gᵢₖ| ≲ 1, and every sum in dᵀMd is relative to (Σ|cᵢ|‖Dᵢ‖₁)² max dⱼ². The error of the
//! arguments, and of each cᵢ, is charged by [`Cubic::adjust`].

use svmcert_common::rounding::ErrorBound;

use super::CubicChoices;
use super::second_order::dual::Minorant;
use super::second_order::form::QuadraticForm;
use super::second_order::multipliers::SdpRelaxation;
use crate::algebra::Matrix;
use crate::algebra::simd::{absolute_sum, dot};
use crate::ridge::{Denominator, Parabolas, Point, Ridge, Terms};
use crate::workspace::Workspace;

/// With fewer features, branching is cheaper.
pub const MIN_FEATURES: usize = 12;
/// The most multiply-adds in M.
const MAX_WORK: f64 = 4e10;
/// The terms that gain least keep their parabolas, until that costs this share of the gap from the goal
/// to the lowest point.
const SKIPPED_SHARE: f64 = 0.25;
/// The rung runs only if cubics lose at most this share of what parabolas do.
const WORTHWHILE: f64 = 0.7;

/// The ratio between tries of τ.
const TAU_STEP: f64 = 1.5;

/// The cubic parts of some terms at a point, and what bounds their sum.
#[derive(Debug)]
pub struct Cubic<'w> {
    /// The terms that have one, and every term's argument at the point.
    terms: Vec<usize>,
    pub arguments: Vec<f64>,
    /// ω
    weights: Vec<f64>,
    /// The sum is this multiple of the one that `matrix` is for.
    scale: f64,
    /// M
    matrix: Matrix<'w>,
    /// y₀
    origin: Vec<f64>,
    /// M·y₀
    image: Vec<f64>,
    /// Λ = constant + slopes·y
    constant: f64,
    slopes: Vec<f64>,
    /// What the rounding of dᵀMd is relative to.
    magnitude: f64,
}

impl<'w> Cubic<'w> {
    /// None if it would gain too little. The lowest point is `loss` above the parabolas' bound, and
    /// `room` above the goal.
    pub fn new(
        (ridge, intervals): (&Ridge<'_>, &Terms),
        directions: &Matrix<'w>,
        touch: Point,
        [loss, room]: [f64; 2],
        work: &mut Workspace<'w>,
    ) -> Option<Self> {
        let n = ridge.dimension();
        work.charge(100 * intervals.len());
        let mut chosen = choose(ridge, intervals, &touch, room / loss)?;
        chosen.truncate((MAX_WORK / n as f64).sqrt() as usize);
        chosen.sort_by_key(|term| term.0);
        let k = chosen.len();
        work.charge_blocked(k * n * (k + n));
        work.charge(k * (k + 8 * n));

        // Λ²·dᵀMd is about least where each ωⱼ is the size of column j of D.
        let mut rows = work.algebra.matrix(k, n);
        let mut weights = Vec::with_capacity(n);
        let total: f64 = chosen.iter().map(|term| term.2).sum();
        let width = |i: usize| ridge.terms.high[i] - ridge.terms.low[i];
        let shares: Vec<f64> = chosen.iter().map(|&(_, _, gain)| gain / total).collect();
        for (to, from) in rows.each_column_mut().zip(directions.each_column()) {
            to.iter_mut().zip(&chosen).for_each(|(to, &(i, ..))| *to = from[i] / width(i));
            weights
                .push(to.iter().zip(&shares).map(|(d, share)| share * d * d).sum::<f64>().sqrt());
        }
        // On a ball, the weights of its own constraint make Λ least.
        ridge.frame.set.as_ball().iter().for_each(|ball| weights.clone_from(&ball.costs));
        let heaviest = weights.iter().copied().fold(0.0, f64::max);
        weights.iter_mut().for_each(|weight| *weight = (*weight / heaviest).max(1e-3));
        let mut norms = vec![1e-30; k];
        for (column, weight) in rows.each_column().zip(&weights) {
            norms.iter_mut().zip(column).for_each(|(sum, d)| *sum += d * d / weight);
        }
        norms.iter_mut().for_each(|norm| *norm = norm.sqrt());
        let mut reaches = vec![0.0; k];
        for column in rows.each_column_mut() {
            for ((d, norm), reach) in column.iter_mut().zip(&norms).zip(&mut reaches) {
                *d /= norm;
                *reach += d.abs();
            }
        }
        let scaled = |(&(i, c, _), norm): (&(usize, f64, f64), &f64)| {
            let length = norm * width(i);
            c * length * length * length
        };
        let mut coefficients: Vec<f64> = chosen.iter().zip(&norms).map(scaled).collect();
        let scale = coefficients.iter().fold(0.0, |most, c| c.abs().max(most));
        coefficients.iter_mut().for_each(|c| *c /= scale);
        let inverses: Vec<f64> = weights.iter().map(|weight| weight.recip()).collect();
        let matrix = rows.squared_gram_form(&inverses, &coefficients, || work.timed_out())?;

        let denominator = ridge.factor.denominator();
        let shrink = denominator.map_or(1.0, |denominator| denominator.at(&touch).recip());
        let origin: Vec<f64> = touch.y.iter().map(|y| y * shrink).collect();
        if !(0.0..2.1).contains(&shrink) {
            return None;
        }
        let largest = ridge.frame.set.largest_squares(&weights).max(0.0);
        let (constant, slopes) = square_norm_bound(
            (&weights, largest),
            &origin,
            denominator.map(|d| (d, &ridge.anchor[..])),
        );
        let sum: f64 = coefficients.iter().zip(reaches).map(|(c, reach)| c.abs() * reach).sum();
        // Under a denominator, |dⱼ| ≤ 4.
        let magnitude = 16.0 * (sum + 1.0).powi(2);
        let image = matrix.each_column().map(|column| dot(column, &origin)).collect();
        let terms = chosen.into_iter().map(|term| term.0).collect();
        scale.is_normal().then_some(Self {
            arguments: ridge.arguments(&touch, true),
            terms,
            weights,
            scale,
            matrix,
            origin,
            image,
            constant,
            slopes,
            magnitude,
        })
    }

    /// Makes the parabolas of its terms touch where their cubic parts are taken.
    pub fn set_contacts(&self, contacts: &mut [f64]) {
        self.terms.iter().for_each(|&i| contacts[i] = self.arguments[i]);
    }

    /// Replaces the curvatures of its terms by ones that hold once the cubic parts are added.
    /// Returns what their rounding is relative to.
    pub fn adjust(&self, ridge: &Ridge<'_>, intervals: &Terms, parabolas: &mut Parabolas) -> f64 {
        let mut magnitude = 0.0;
        for &i in &self.terms {
            assert_eq!(parabolas.at[i], self.arguments[i], "M is for another point");
            let cubic = intervals.cubic(i, parabolas.at[i]);
            let width = ridge.terms.high[i] - ridge.terms.low[i];
            parabolas.curvature[i] = cubic.curvature;
            magnitude += cubic.size * width * width * (width + ridge.sizes[i]);
        }
        magnitude
    }

    /// The τ for which the bound is tight at the centre, or near it if that is y₀ itself.
    pub fn first_tau(&self) -> f64 {
        let Self { origin, image, .. } = self;
        let trace: f64 = (0..origin.len()).map(|j| self.matrix.column(j)[j]).sum();
        let trace = trace * self.constant / self.weights.iter().sum::<f64>();
        (dot(origin, image).max(0.1 * trace) + 1e-12 * self.magnitude).sqrt() / self.constant
    }

    /// Adds the lower bound on the cubic parts for this τ.
    pub fn add_to(&self, form: &mut QuadraticForm<'_>, tau: f64) {
        let Self { origin, image, constant, slopes, .. } = self;
        let (first, second) = (0.5 * self.scale / tau, 0.5 * self.scale * tau);
        form.constant -= first * dot(origin, image) + second * constant * constant;
        for ((linear, image), slopes) in form.linear.iter_mut().zip(image).zip(slopes) {
            *linear += 2.0 * (first * image - second * constant * slopes);
        }
        let entries = form.matrix.entries_mut().iter_mut().zip(self.matrix.entries());
        entries.for_each(|(sum, entry)| *sum -= first * entry);
        form.matrix.add_symmetric(-second, slopes, slopes);
        let longest = constant + 2.0 * absolute_sum(slopes);
        let magnitude = first * self.magnitude + second * longest * longest;
        let roundings = 2 * self.terms.len() + 4 * slopes.len() + 32;
        form.error = form.error + ErrorBound::double(roundings, magnitude);
    }

    /// The minorant with the cubic parts added, for the τ near `tau` that the relaxation likes best.
    pub fn with_best_tau<'a, 'f>(
        &self,
        (ridge, form): (&Ridge<'_>, &QuadraticForm<'f>),
        (tau, relaxation): (&mut f64, &mut SdpRelaxation),
        goal: f64,
        work: &mut Workspace<'_>,
    ) -> Minorant<'a, 'f> {
        let mut attempt = |tau: f64, start: &SdpRelaxation| {
            let (mut form, mut relaxation) = (form.clone(), start.clone());
            work.charge(2 * form.matrix.entries().len());
            self.add_to(&mut form, tau);
            let minorant = Minorant::of(ridge, form);
            relaxation.improve(&minorant, &*ridge.frame.set, [goal, 0.01], work);
            (minorant, relaxation)
        };
        let (mut best, start) = (attempt(*tau, relaxation), *tau);
        for step in [TAU_STEP, TAU_STEP.recip()] {
            while (0.1..10.0).contains(&(*tau / start)) {
                let next = attempt(*tau * step, &best.1);
                if next.1.value.partial_cmp(&best.1.value).is_none_or(|order| order.is_le()) {
                    break;
                }
                (best, *tau) = (next, *tau * step);
            }
            if *tau != start {
                break;
            }
        }
        *relaxation = best.1;
        best.0
    }

    /// A τ for the scaled terms, as one for the terms themselves.
    pub fn unscale(&self, tau: f64) -> f64 {
        tau * self.scale
    }

    pub fn choices(&self) -> CubicChoices {
        let (terms, weights) = (self.terms.clone(), self.weights.clone());
        CubicChoices { origin: self.origin.clone(), terms, weights }
    }
}

/// The terms worth a cubic part, each with its coefficient and its gain, best first. `allowance` is the
/// share of the parabolas' loss that a proof could bear.
fn choose(
    ridge: &Ridge<'_>,
    intervals: &Terms,
    touch: &Point,
    allowance: f64,
) -> Option<Vec<(usize, f64, f64)>> {
    let arguments = ridge.arguments(touch, true);
    let parabolas = intervals.parabolas(arguments.clone());
    let (mut chosen, mut loss) = (Vec::new(), 0.0);
    for (i, &at) in arguments.iter().enumerate() {
        // The cubic part is about the touching point, so that must not have been clamped.
        if parabolas.at[i] == at && ridge.factor.nonlinear_term() != Some(i) {
            let cubic = intervals.cubic(i, at);
            let square = (intervals.high[i] - intervals.low[i]).powi(2);
            let gain = (cubic.curvature - parabolas.curvature[i]) * square;
            loss += (cubic.taylor - parabolas.curvature[i]) * square;
            if gain > 0.0 && gain.is_finite() && cubic.coefficient.is_normal() {
                chosen.push((i, cubic.coefficient, gain));
            }
        }
    }
    let total: f64 = chosen.iter().map(|term| term.2).sum();
    chosen.sort_by(|a, b| b.2.total_cmp(&a.2));
    let mut skipped = 0.0;
    while let [_, .., (_, _, least)] = chosen[..]
        && skipped + least < SKIPPED_SHARE * allowance.min(1.0) * loss
    {
        skipped += least;
        chosen.pop();
    }
    (total > (1.0 - WORTHWHILE) * loss && !chosen.is_empty()).then_some(chosen)
}

/// A linear function that is at least Σωⱼ(yⱼ − originⱼ)², as its constant and its slopes, given the
/// largest Σωⱼyⱼ².
///
/// Under a denominator yⱼ² ≤ s², where s = 1 − v·y lies in some [a, b], and s² ≤ (a + b)s − ab.
fn square_norm_bound(
    (weights, total): (&[f64], f64),
    origin: &[f64],
    denominator: Option<(Denominator, &[f64])>,
) -> (f64, Vec<f64>) {
    let mut slopes: Vec<f64> = weights.iter().zip(origin).map(|(w, y)| -2.0 * w * y).collect();
    let mut constant = -0.5 * dot(&slopes, origin) + 1e-9 * weights.iter().sum::<f64>();
    let Some((Denominator { reach, .. }, anchor)) = denominator else {
        return (constant + total, slopes);
    };
    let (a, b) = ((1.0 + reach).recip(), (1.0 - reach).recip());
    constant += total * (a + b - a * b);
    slopes.iter_mut().zip(anchor).for_each(|(slopes, v)| *slopes -= total * (a + b) * v);
    (constant, slopes)
}
