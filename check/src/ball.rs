//! A ball and a sphere, their images under a pipeline's steps, and what they leave of a box.
//!
//! A step with slope g takes a radius r to |g|r, and clipping only brings points nearer. If the step's
//! result is within ρ of itself, a move is off by at most ρ of that move plus eⱼ = 2ρ|centreⱼ|. By the
//! triangle inequality, multiplying every radius by 1 + ρ + ‖e/r‖ covers both.

use svmcert_common::Step;

use crate::pipeline::{Precision, apply, gain};
use crate::real::{Ends, FLOOR, Real, UNIT, norm, real, rounded, rounding};

/// More than the relative rounding of a sum over as many features as a model may have.
const SLACK: f64 = 1e-9;

/// The points with ‖(x − centre) / radii‖ ≤ 1, in the L1 or the L2 norm.
#[derive(Debug, Clone)]
pub struct Ball {
    pub is_l1: bool,
    pub centre: Vec<f64>,
    pub radii: Vec<f64>,
    pub sphere: Option<Sphere>,
}

/// The points whose ‖weights∘(x − centre) + offsets‖₂ lies between two lengths, which are at most about 1.
#[derive(Debug, Clone)]
pub struct Sphere {
    /// Each feature's weight and offset.
    pub axes: Vec<[f64; 2]>,
    pub lengths: Ends,
}

impl Sphere {
    /// The points that are as long as `centre`, to within a share of that.
    pub fn through(centre: &[f64], share: f64) -> Option<Self> {
        let length = norm(centre.iter().copied());
        let (weight, share) = (length.mid.recip(), share + 1.001 * length.rad / length.mid);
        let axes = centre.iter().map(|c| [weight, weight * c]).collect();
        let lengths = [1.0 - share - 8.0 * UNIT, 1.0 + share + 8.0 * UNIT];
        (length.mid > FLOOR && weight.is_normal()).then_some(Self { axes, lengths })
    }

    /// The least and the most that some features add to the square length in a box.
    fn part(
        &self,
        centre: &[f64],
        ends: &[Ends],
        features: impl Iterator<Item = usize>,
    ) -> [Real; 2] {
        features.fold([real(0.0); 2], |[least, most], j| {
            let [a, b] =
                ends[j].map(|end| (real(end) - centre[j]) * self.axes[j][0] + self.axes[j][1]);
            let [low, high] = [a.low().min(b.low()), a.high().max(b.high())];
            [least + real(low.max(-high).max(0.0)).powi(2), most + real(high.max(-low)).powi(2)]
        })
    }
}

impl Ball {
    /// |x|ᵖ
    pub fn power(&self, x: f64) -> f64 {
        if self.is_l1 { x.abs() } else { x * x }
    }

    /// The inverse of that.
    pub fn root(&self, x: f64) -> f64 {
        if self.is_l1 { x } else { x.sqrt() }
    }

    pub fn largest_radius(&self) -> f64 {
        self.radii.iter().copied().fold(0.0, f64::max)
    }

    /// The least that each feature of a box takes of the ball.
    fn nearest(&self, ends: &[Ends]) -> Vec<f64> {
        let cost = |(([low, high], c), r): ((&Ends, &f64), &f64)| {
            let step = c.max(*low).min(*high) - c;
            if step == 0.0 { 0.0 } else { self.power(step / r) }
        };
        ends.iter().zip(&self.centre).zip(&self.radii).map(cost).collect()
    }

    /// Whether no point of the box is in the ball, or none is on the sphere.
    pub fn misses(&self, ends: &[Ends]) -> bool {
        let is_off = |sphere: &Sphere| {
            let [least, most] = sphere.part(&self.centre, ends, 0..ends.len());
            least.sqrt().low() > sphere.lengths[1] || most.sqrt().high() < sphere.lengths[0]
        };
        self.nearest(ends).iter().sum::<f64>() > 1.0 + SLACK || self.sphere.iter().any(is_off)
    }

    /// Narrows each side of a box to what the other features leave of the ball.
    pub fn narrow(&self, ends: &mut [Ends]) {
        let nearest = self.nearest(ends);
        let spare = (1.0 + 20.0 * SLACK - nearest.iter().sum::<f64>()).max(0.0);
        for (j, [low, high]) in ends.iter_mut().enumerate() {
            let step = (self.radii[j] * self.root(spare + nearest[j])).next_up();
            *low = low.max((self.centre[j] - step).next_down()).min(*high);
            *high = high.min((self.centre[j] + step).next_up()).max(*low);
        }
    }

    /// Takes some features out of the sphere, and widens it by what they can add in a box.
    fn forget(&mut self, ends: &[Ends], is_forgotten: impl Fn(usize) -> bool) {
        let Some(sphere) = &mut self.sphere else { return };
        let features = (0..ends.len()).filter(|&j| is_forgotten(j));
        let [least, most] = sphere.part(&self.centre, ends, features.clone());
        let [shortest, longest] = sphere.lengths.map(|length| real(length.max(0.0)).powi(2));
        sphere.lengths = [(shortest - most).sqrt().low(), (longest - least).sqrt().high()];
        features.for_each(|j| sphere.axes[j] = [0.0; 2]);
    }

    /// Keeps these columns. A feature that is taken k times counts k times in the norm.
    pub fn select(mut self, columns: &[u32], ends: &[Ends]) -> Self {
        let (mut uses, columns) = (vec![0.0; ends.len()], columns.iter().map(|&j| j as usize));
        columns.clone().for_each(|j| uses[j] += 1.0);
        self.forget(ends, |j| uses[j] != 1.0);
        let widened = |j: usize| (real(self.radii[j]) * self.root(uses[j]).next_up()).high();
        let radius = |j: usize| if uses[j] > 1.0 { widened(j) } else { self.radii[j] };
        self.radii = columns.clone().map(radius).collect();
        self.centre = columns.clone().map(|j| self.centre[j]).collect();
        if let Some(Sphere { axes, .. }) = &mut self.sphere {
            *axes = columns.map(|j| axes[j]).collect();
        }
        self
    }

    /// The image under a step that takes the box `before` to `after`, which it may narrow.
    pub fn follow(mut self, step: &Step, before: &[Ends], after: &mut [Ends]) -> Option<Self> {
        let (share, underflow) = match step {
            _ if !after.iter().flatten().all(|end| end.is_finite()) => return None,
            Step::Curves(_) => return None,
            Step::Normalise { is_single } => return self.normalise(*is_single, after),
            Step::Clip(to) => {
                // The centre of a part's ball may lie outside its box.
                let is_cut = |j: usize| {
                    [before[j][0], before[j][1], self.centre[j]]
                        .iter()
                        .any(|x| !(to.low[j]..=to.high[j]).contains(x))
                };
                let cut: Vec<bool> = (0..before.len()).map(is_cut).collect();
                self.forget(before, |j| cut[j]);
                self.centre.iter_mut().enumerate().for_each(|(j, c)| *c = apply(step, j, *c));
                return Some(self);
            }
            Step::RoundToSingle => (f64::from(f32::EPSILON), 1e-44),
            Step::RoundToDigits(digits) => {
                (10_f64.powi(1 - i32::from(*digits)) + 2.0 * UNIT, FLOOR)
            }
            Step::Add(_) | Step::Multiply(_) | Step::Divide(_) => (2.0 * UNIT, FLOOR),
        };
        self.forget(before, |j| gain(step, j, 1.0) == 0.0);
        self.centre.iter_mut().enumerate().for_each(|(j, c)| *c = apply(step, j, *c));
        let errors: Vec<_> =
            self.centre.iter().map(|c| 2.0 * share * c.abs() + underflow).collect();
        let spread = self.root(self.centre.iter().filter(|&&c| c != 0.0).count() as f64);
        let mut taken = 0.0;
        for (j, error) in errors.iter().enumerate() {
            // A radius that is not well above its error would make all the others grow.
            let least = 100.0 * (spread * error + errors.len() as f64 * underflow);
            let radius = gain(step, j, self.radii[j]).abs().max(least);
            let moves = after[j] != [self.centre[j]; 2];
            self.radii[j] = if moves { radius } else { 0.0 };
            taken += if moves { self.power(error / radius) } else { 0.0 };
        }
        let growth = 1.0 + share + 1.001 * self.root(taken) + 8.0 * UNIT;
        self.radii.iter_mut().for_each(|radius| *radius *= growth);
        self.sphere = self.sphere.and_then(|Sphere { mut axes, lengths: [least, most] }| {
            for (j, [weight, _]) in axes.iter_mut().enumerate().filter(|own| own.1[0] != 0.0) {
                *weight = Some(*weight / gain(step, j, 1.0)).filter(|own| own.is_normal())?;
            }
            let fixed = norm(axes.iter().zip(&errors).map(|(axis, error)| axis[0] * error));
            let longest_move = norm(axes.iter().map(|axis| axis[1])) + most;
            let slack = (fixed * 1.001 + longest_move * (share + 8.0 * UNIT)).high();
            Some(Sphere { axes, lengths: [least - slack, most + slack] })
        });
        self.centre.iter().chain(&self.radii).all(|x| x.is_finite()).then_some(self)
    }

    /// The cap of the unit sphere in the directions of the ball's points.
    ///
    /// In units of the centre's length, a point of length t within R of the centre is √((R² − (t − 1)²) / t)
    /// from it at most, once both are normalised. That is largest nearest to t² = 1 − R².
    fn normalise(self, is_single: bool, ends: &mut [Ends]) -> Option<Self> {
        let (precision, n) = (Precision::of(is_single), ends.len());
        let length = norm(self.centre.iter().copied());
        let reach = (real(self.largest_radius()) / length).high();
        let [mut least, mut most] = [(real(1.0) - reach).low(), (real(1.0) + reach).high()];
        if let Some(Sphere { axes, lengths }) = &self.sphere
            && let Some(&[weight, _]) = axes.first()
            && axes.iter().all(|axis| axis[0] == weight && weight > 0.0)
        {
            let gap = |(axis, c): (&[f64; 2], &f64)| (real(*c) * weight - axis[1]).size();
            let (apart, unit) = (norm(axes.iter().zip(&self.centre).map(gap)), length * weight);
            least = least.max(((real(lengths[0]) - apart) / unit).low());
            most = most.min(((real(lengths[1]) + apart) / unit).high());
        }
        let peak = (real(1.0) - real(reach) * reach).sqrt();
        let at = Real::between(peak.low().max(least).min(most), peak.high().max(least).min(most));
        let chord = ((real(reach) * reach - (at - 1.0).powi(2)) / at).sqrt();
        let error = precision.normalising(n);
        let radius = rounded(chord.high() + error, n + 8, 2.0).high();
        if !precision.normalises([(length * least).low(), (length * most).high()]) {
            return None;
        }
        let centre: Vec<f64> = self.centre.iter().map(|c| c / length.mid).collect();
        for ([low, high], c) in ends.iter_mut().zip(&centre) {
            (*low, *high) = (low.max((c - radius).next_down()), high.min((c + radius).next_up()));
        }
        let sphere = Sphere::through(&centre, error + rounding(n + 8, 1.0));
        radius.is_finite().then(|| Self { is_l1: false, centre, radii: vec![radius; n], sphere })
    }
}
