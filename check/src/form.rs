//! A sum of scores on a frame, in the one form that every bound uses:
//!
//! ```text
//! Σ wᵢ h(zᵢ + tᵢ) + constant,    t = D·y
//! ```
//!
//! For a dot-product kernel that is the sum f itself. Otherwise a positive factor is taken out:
//!
//! - RBF is multiplied by exp(θ), with θ = B·y + Q(y) and Q = γ‖radius∘y‖², which cancels the square in
//!   every kernel. The bias b becomes the last term, b·exp(θ), whose row is B. If b > 0, a tangent in θ
//!   bounds it. If not, then with q̄ ≥ Q and β ≥ |B·y|, it is at least b·exp(q̄ + B·y) + |b|e⁻ᵝ(q̄ − Q).
//! - A polynomial of degree d may be divided by (1 + u)ᵈ, with u = v·y and |u| ≤ V ≤ 1/2. The rows
//!   become Dᵢ − zᵢv, the moves become t = D·y / (1 + u), and the bias becomes a last term with z = 1.
//!
//! The mean of the rows is taken off B, or is v. Any other would be as valid.
//!
//! Rounding: each zᵢ is a [`Real`] that also covers the error of its row, so that the true argument is
//! zᵢ + tᵢ whether D is taken exactly or as [`Slopes::dense`] rounds it.

use svmcert_common::{Kernel, SparseRow};

use crate::frame::Frame;
use crate::model::{Model, parameters};
use crate::objective::Objective;
use crate::projection::fold;
use crate::real::{Ends, FLOOR, Real, norm, real, rounding, total};
use crate::slopes::{Row, Slopes, combine};
use crate::term::{Curve, Parabola, Term};

#[derive(Debug, Clone, Copy)]
pub enum Factor {
    One,
    /// γ, β and q̄. Behind a projection, Q is Σtᵢ² / 4γ over the rows that follow the terms.
    Radial {
        gamma: f64,
        reach: f64,
        largest: f64,
    },
    /// d and V.
    Projective {
        degree: u32,
        reach: f64,
    },
}

/// Which common factor to take out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Anchor {
    /// For RBF, the one from the model's own middle. None for the others.
    Middle,
    /// For RBF, the one from the mean of the rows. None for the others.
    Mean,
    /// The same, and for a polynomial too.
    Always,
}

#[derive(Debug)]
pub struct Form<'a> {
    pub frame: Frame,
    pub slopes: Slopes<'a>,
    /// Each on an interval that holds its argument.
    pub terms: Vec<Term>,
    /// zᵢ
    pub origins: Vec<Real>,
    /// At least −tᵢ and tᵢ.
    pub ranges: Vec<Ends>,
    pub bias: f64,
    pub factor: Factor,
}

/// constant + Σ(slopesᵢtᵢ + curvaturesᵢtᵢ²) + Σ diagonalⱼyⱼ², which is nowhere above the form.
#[derive(Debug)]
pub struct Minorant {
    pub constant: Real,
    pub slopes: Vec<f64>,
    pub curvatures: Vec<f64>,
    pub diagonal: Vec<f64>,
}

fn row(SparseRow { columns, values }: SparseRow<'_>, length: f64, multiple: f64) -> Row<'_> {
    Row { columns, values: values.into(), length, multiple }
}

impl<'a> Form<'a> {
    pub fn new(model: &'a Model, objective: &Objective, frame: Frame, anchor: Anchor) -> Self {
        let Objective { kernel, bias, .. } = *objective;
        let (n, input, [gamma, _]) =
            (frame.centre.len(), model.input(&frame.centre, 0.0), parameters(kernel));
        let (is_radial, projection) =
            (matches!(kernel, Kernel::Rbf { .. }), model.projection.as_ref());
        let scale: Vec<f64> =
            frame.radius.iter().map(|r| gamma * if is_radial { 2.0 * r } else { *r }).collect();
        let (vectors, gain) =
            projection.map_or((&*model.parts.vectors, 1.0), |own| (&own.folded, own.gain()));
        // Folding a projection into a vector, or into the centre, rounds its row.
        let reach = gain * (norm(scale.iter().copied()).high() + FLOOR);
        let centre_error = if is_radial {
            input.doubt + rounding(input.point.len() + 1, input.length.high())
        } else {
            0.0
        };
        let (mut rows, mut origins) = (Vec::new(), Vec::new());
        for &at in &objective.rows {
            let (length, origin) = (model.lengths[at].high(), model.argument(kernel, at, &input));
            let error = reach * (rounding(input.point.len() + 1, length) + centre_error)
                + FLOOR * total(&scale[..n * usize::from(projection.is_some())]);
            origins.push(if projection.is_some() { origin.widen(error) } else { origin });
            rows.push(row(vectors.row(at), gain * length + FLOOR, f64::from(is_radial)));
        }
        let (mut weights, mut shift, mut factor) =
            (objective.coefficients.clone(), vec![0.0; n], Factor::One);
        if is_radial {
            let outputs: Vec<u32> = (0..input.point.len() as u32).collect();
            let centre = SparseRow { columns: &outputs, values: &input.point };
            let centre = projection.map_or(input.point.clone(), |own| fold(&own.matrix, centre, n));
            let length = norm(centre.iter().copied()).high();
            rows.push(Row {
                columns: &model.columns,
                values: centre.into(),
                length,
                multiple: 1.0,
            });
            weights.push(bias);
            origins.push(real(0.0));
            let mean = || {
                let mut sizes: Vec<f64> =
                    weights.iter().zip(&origins).map(|(w, z)| w.abs() * z.mid.exp()).collect();
                sizes[origins.len() - 1] += 1e-290;
                let sum = total(&sizes);
                combine(&rows, &sizes.iter().map(|size| size / sum).collect::<Vec<_>>(), n)
            };
            let mean = if anchor == Anchor::Middle { model.middle.clone() } else { mean() };
            shift = mean.iter().zip(&scale).map(|(mean, scale)| mean * scale).collect();
            let outputs = projection.iter().flat_map(|own| own.matrix.iter());
            rows.extend(outputs.map(|own| row(own, norm(own.values.iter().copied()).high(), 0.0)));
        } else if let (Kernel::Polynomial { degree: degree @ 2.., .. }, Anchor::Always) =
            (kernel, anchor)
        {
            rows.push(Row::default());
            weights.push(bias);
            origins.push(real(1.0));
            rows.iter_mut().zip(&origins).for_each(|(row, z)| row.multiple = z.mid);
            // Least squares on the rows, each weighted by its term's curvature.
            let pull =
                |(w, z): (&f64, &Real)| w.abs() * z.mid.abs().powi(degree as i32 - 2) * z.mid;
            let pulls: Vec<f64> = weights.iter().zip(&origins).map(pull).collect();
            let sum: f64 = pulls.iter().zip(&origins).map(|(pull, z)| pull * z.mid).sum();
            let mean = combine(&rows, &pulls.iter().map(|pull| pull / sum).collect::<Vec<_>>(), n);
            shift = mean.iter().zip(&scale).map(|(mean, scale)| mean * scale).collect();
            let reach =
                |v: &[f64]| frame.maximum(v, &[]).max(-frame.minimum(v, &[])).max(0.0) * 1.000_001;
            let shrink = (0.495 / reach(&shift)).min(1.0);
            shift.iter_mut().for_each(|v| *v *= shrink);
            let reach = Some(reach(&shift)).filter(|&reach| reach <= 0.5).unwrap_or(f64::NAN);
            factor = Factor::Projective { degree, reach };
        }
        let mut slopes = Slopes::new(rows, scale, shift);
        if anchor == Anchor::Middle {
            slopes.assumed.clear();
        } else if let Some(own) = projection.filter(|_| is_radial) {
            (0..n).for_each(|j| slopes.assumed[j] -= slopes.scale[j] * own.home[j]);
        }
        origins.resize(slopes.rows.len(), real(0.0));
        origins.iter_mut().enumerate().for_each(|(i, z)| *z = z.widen(slopes.entry_error(i)));
        let (ranges, curve) = (slopes.ranges(&frame), Curve::of(kernel));
        let terms =
            weights.into_iter().map(|weight| Term { curve, weight, ends: [0.0; 2] }).collect();
        let mut form = Self { frame, slopes, terms, origins, ranges, bias, factor };
        if is_radial {
            form.multiply(gamma, projection.map(|own| own.stretch));
        }
        form.denominator().into_iter().for_each(|reach| form.divide(reach));
        for (i, term) in form.terms.iter_mut().enumerate() {
            let [down, up] = form.ranges[i];
            term.ends = [(form.origins[i] - down).low(), (form.origins[i] + up).high()];
        }
        form
    }

    /// Finds RBF's β and q̄.
    fn multiply(&mut self, gamma: f64, stretch: Option<f64>) {
        let (last, farthest) = (self.terms.len() - 1, |&[down, up]: &Ends| down.max(up));
        let squares: Vec<f64> =
            self.frame.radius.iter().map(|&r| (real(r) * gamma * r).high()).collect();
        let mut largest = self.frame.maximum(&[], &squares).max(0.0);
        if let Some(stretch) = stretch {
            let square =
                |sum: Real, own: &Ends| sum + real(farthest(own)) / (4.0 * gamma) * farthest(own);
            let by_rows = self.ranges[last + 1..].iter().fold(real(0.0), square);
            largest = (real(largest) * stretch).high().min(by_rows.high());
        }
        if self.bias <= 0.0 {
            self.origins[last] = self.origins[last] + largest;
        }
        self.factor = Factor::Radial { gamma, reach: farthest(&self.ranges[last]), largest };
    }

    /// Finds the ranges under a denominator. For any λ, if (Dᵢ − λv)·y ≤ N then tᵢ ≤ λ + (N − λ) / (1 + u).
    fn divide(&mut self, reach: f64) {
        for (side, sign) in [(0, -1.0), (1, 1.0)] {
            let Slopes { mut rows, scale, shift, .. } = self.slopes.clone();
            rows.iter_mut()
                .zip(&self.ranges)
                .for_each(|(row, own)| row.multiple += sign * own[side]);
            let tilted = Slopes::new(rows, scale, shift);
            for (i, most) in tilted.ranges(&self.frame).into_iter().enumerate() {
                let lambda = (real(tilted.rows[i].multiple) - self.origins[i].mid) * sign;
                let end = |u: f64| (lambda + (real(most[side]) - lambda) / (real(1.0) + u)).high();
                self.ranges[i][side] = end(-reach).max(end(reach)).max(0.0);
            }
        }
        self.origins.iter_mut().for_each(|z| z.rad *= 2.0);
    }

    /// V, if there is a denominator.
    pub fn denominator(&self) -> Option<f64> {
        if let Factor::Projective { reach, .. } = self.factor { Some(reach) } else { None }
    }

    /// The term whose argument is all of θ, so that only its tangents are known to stay below it.
    pub fn curved_term(&self) -> Option<usize> {
        (matches!(self.factor, Factor::Radial { .. }) && self.bias > 0.0)
            .then(|| self.terms.len() - 1)
    }

    /// At least the form times (1 + u)ᵖ, wherever f is at most `level`.
    pub fn level(&self, level: f64, power: u32) -> f64 {
        let factor = match self.factor {
            Factor::One => return level,
            Factor::Radial { reach, .. } if level < 0.0 => real(-reach).exp(),
            Factor::Radial { reach, largest, .. } => (real(reach) + largest).exp(),
            Factor::Projective { degree, reach } => {
                (real(1.0) / (real(1.0) - reach.copysign(level))).powi(degree - power)
            }
        };
        (factor * level).high()
    }

    /// About each term's argument at a point.
    pub fn arguments(&self, y: &[f64]) -> Vec<f64> {
        let mut moves = vec![0.0; self.origins.len()];
        if y.iter().any(|&y| y != 0.0) {
            moves = self.slopes.times(y).iter().map(|t| t.mid).collect();
        }
        let divisor = self.denominator().map_or(1.0, |_| 1.0 - moves[self.terms.len() - 1]);
        if let (Some(last), Factor::Radial { gamma, .. }) = (self.curved_term(), self.factor) {
            let rows: f64 = moves[last + 1..].iter().map(|t| t / (4.0 * gamma + FLOOR) * t).sum();
            let own: f64 =
                self.frame.radius.iter().zip(y).map(|(r, y)| gamma * r * y * r * y).sum();
            moves[last] += if moves.len() > last + 1 { rows } else { own };
        }
        self.origins.iter().zip(moves).map(|(z, t)| z.mid + t / divisor).collect()
    }

    /// The sum of a parabola below each term. Unless it `is_curved`, no curvature may be negative.
    pub fn minorant(
        &self,
        is_curved: bool,
        at: &[f64],
        below: impl Fn(usize, f64) -> Parabola,
    ) -> Minorant {
        let (rows, terms) = (self.origins.len(), self.terms.len());
        let constant = real(if let Factor::One = self.factor { self.bias } else { 0.0 });
        let (slopes, curvatures, diagonal) =
            (vec![0.0; rows], vec![0.0; rows], vec![0.0; self.frame.centre.len()]);
        let mut sum = Minorant { constant, slopes, curvatures, diagonal };
        let mut multiple = 0.0;
        for (i, term) in self.terms.iter().enumerate() {
            let is_tangent = self.curved_term() == Some(i);
            let parabola = if is_tangent { term.tangent(at[i]) } else { below(i, at[i]) };
            multiple = if is_tangent { parabola.slope.low().max(0.0) } else { multiple };
            self.add(&mut sum, i, parabola);
        }
        let Factor::Radial { gamma, reach, largest } = self.factor else { return sum };
        if self.bias <= 0.0 && (is_curved || rows == terms) {
            multiple = (real(-reach).exp() * self.bias).high().min(0.0);
            sum.constant = sum.constant - real(multiple) * largest;
        }
        // A positive multiple of Q may be rounded down to nothing.
        let least = if multiple >= 0.0 { 0.0 } else { f64::NEG_INFINITY };
        for &j in self.frame.free.iter().filter(|_| rows == terms) {
            let radius = self.frame.radius[j];
            sum.diagonal[j] = (real(radius) * gamma * radius * multiple).low().max(least);
        }
        let curvature = (real(multiple) / (4.0 * gamma)).low().max(least);
        for i in (terms..rows).filter(|_| gamma > 0.0) {
            self.add(&mut sum, i, Parabola { curvature, ..Parabola::default() });
        }
        sum
    }

    /// Adds a parabola in the argument zᵢ + tᵢ, as one in tᵢ.
    fn add(
        &self,
        sum: &mut Minorant,
        i: usize,
        Parabola { at, value, slope, curvature }: Parabola,
    ) {
        let offset = self.origins[i] - at;
        let bend = if curvature == 0.0 { real(0.0) } else { offset * curvature };
        self.add_line(sum, i, value + (slope + bend) * offset, slope + bend + bend);
        sum.curvatures[i] = curvature;
    }

    /// Adds value + slope·tᵢ. The slope is rounded, and the constant pays for that.
    pub fn add_line(&self, sum: &mut Minorant, i: usize, value: Real, slope: Real) {
        let (slope, [down, up]) = (slope + sum.slopes[i], self.ranges[i]);
        sum.constant = sum.constant + value.widen(slope.rad * down.max(up));
        sum.slopes[i] = slope.mid;
    }
}
