//! The bounds that need no matrix. Each ends in a quadratic with no cross terms.

use svmcert_common::Kernel;

use crate::domain::Domain;
use crate::form::{Factor, Form, Minorant};
use crate::model::{Model, square_distance};
use crate::objective::Objective;
use crate::real::{Ends, Real, real, rounded, rounding};

impl Form<'_> {
    /// A bound on the form times 1 + u, from lines at a point.
    pub fn lines(&self, y: &[f64]) -> f64 {
        let mut sum = self.minorant(false, &self.arguments(y), |i, at| self.terms[i].line(at));
        self.flatten(&mut sum, y, |_| true);
        if self.denominator().is_some() {
            // The last row is −v, so its move is −u.
            let (constant, last) = (sum.constant.low(), self.terms.len() - 1);
            let slope = real(sum.slopes[last]) - constant;
            (sum.constant, sum.slopes[last]) = (real(constant).widen(slope.rad), slope.mid);
        }
        let (linear, error) = self.slopes.transposed_times(&sum.slopes);
        (sum.constant.widen(error) + self.frame.minimum(&linear, &sum.diagonal)).low()
    }

    /// Parabolas that touch the terms at a point.
    pub fn parabolas(&self, y: &[f64]) -> Minorant {
        self.minorant(true, &self.arguments(y), |i, at| self.terms[i].parabola(at, false))
    }

    /// For the chosen curvatures κ, writes κt² as κ(t − t₀)² plus a line, where t₀ is the move at a
    /// point. The line joins the sum.
    fn flatten(&self, sum: &mut Minorant, y: &[f64], is_chosen: impl Fn(f64) -> bool) {
        if sum.curvatures.iter().any(|&own| own != 0.0) {
            for (i, at) in self.slopes.times(y).into_iter().enumerate() {
                let pull = at * sum.curvatures[i];
                if is_chosen(sum.curvatures[i]) {
                    self.add_line(sum, i, -pull * at, pull * 2.0);
                }
            }
        }
    }

    /// A bound from parabolas at a point y₀. With d = y − y₀, convex squares are dropped, and for the
    /// rest and any weights p > 0, Cauchy–Schwarz gives (Dᵢ·d)² ≤ (|Dᵢ|·p) Σⱼ|Dᵢⱼ|dⱼ² / pⱼ.
    pub fn diagonal(&self, y: &[f64], weights: &[f64]) -> f64 {
        let mut sum = self.parabolas(y);
        self.flatten(&mut sum, y, |_| true);
        let reaches = self.slopes.row_sums(1, |j, d| d.abs() * weights[j]);
        let pull = |i: usize| {
            ((real(reaches[i]) + 2.0 * self.slopes.entry_error(i)) * -sum.curvatures[i])
                .high()
                .max(0.0)
        };
        let (needed, error) =
            self.slopes.column_sums(&(0..reaches.len()).map(pull).collect::<Vec<_>>(), 1);
        let (mut linear, own) = self.slopes.transposed_times(&sum.slopes);
        let lightest = self.frame.free.iter().fold(1.0, |least, &j| weights[j].min(least));
        let mut constant = sum.constant.widen(own + 4.0 * error / lightest);
        for &j in &self.frame.free {
            let needed = real(needed[j]) / weights[j];
            let (slope, square) = (needed * (2.0 * y[j]) + linear[j], -needed + sum.diagonal[j]);
            constant = (constant - needed * y[j] * y[j]).widen(slope.rad + square.rad);
            (linear[j], sum.diagonal[j]) = (slope.mid, square.mid);
        }
        (constant + self.frame.minimum(&linear, &sum.diagonal)).low()
    }

    /// A bound from parabolas at a point, on the hull of these vertices and the origin. Tangents replace
    /// the convex squares. The rest is concave, and so is least at one of those points.
    pub fn least_vertex(&self, y: &[f64], vertices: &[Ends]) -> f64 {
        let mut sum = self.parabolas(y);
        self.flatten(&mut sum, y, |curvature| curvature > 0.0);
        let concave: Vec<f64> =
            sum.curvatures.iter().map(|&own| if own > 0.0 { 0.0 } else { own }).collect();
        let (linear, linear_error) = self.slopes.transposed_times(&sum.slopes);
        let ((squares, error), mut least) = (self.slopes.column_sums(&concave, 2), 0.0_f64);
        for &j in &self.frame.free {
            let (convex, [down, up]) = (sum.diagonal[j].max(0.0), vertices[j]);
            let slope = (real(convex) * (2.0 * y[j]) + linear[j]).widen(linear_error);
            let square = (real(sum.diagonal[j] - convex) + squares[j]).widen(error);
            sum.constant = sum.constant - real(convex) * y[j] * y[j];
            least = [-down, up]
                .iter()
                .fold(least, |least, &end| least.min(((slope + square * end) * end).low()));
        }
        (sum.constant + least).low()
    }

    /// A positive multiple of each ∂f/∂yⱼ, wherever in a box f ≤ `level`. Lines at a point bound the
    /// form g from below. None behind a projection.
    ///
    /// For RBF that is Σφ′ᵢDᵢⱼ + (b·exp(θ) − g)·∂θ/∂yⱼ, with the bias left out of the sum. Under a
    /// denominator it is Σφ′ᵢDᵢⱼ + (d·g − φ′·t)vⱼ.
    pub fn derivatives(&self, y: &[f64], level: f64) -> Option<Vec<Real>> {
        let mut slopes: Vec<Real> = self.terms.iter().map(|term| term.slopes()).collect();
        let doubts = slopes.iter().zip(&self.origins).map(|(slope, z)| slope.size() * z.rad);
        let (error, last, ceiling) =
            (3.0 * doubts.sum::<f64>(), slopes.len().max(1) - 1, self.level(level, 0));
        let middles = |slopes: &[Real]| {
            self.slopes.transposed_times(&slopes.iter().map(|own| own.mid).collect::<Vec<_>>())
        };
        let (mut bend, mut decay) = (0.0, 0.0);
        match self.factor {
            Factor::One => {}
            Factor::Radial { .. } if self.origins.len() > slopes.len() => return None,
            Factor::Radial { gamma, reach, largest } => {
                let factor =
                    Real::between(real(-reach).exp().low(), (real(reach) + largest).exp().high());
                let floor = self.lines(y);
                slopes[last] = factor * self.bias - Real::between(floor, ceiling.max(floor));
                (bend, decay) = (2.0 * slopes[last].size(), gamma);
            }
            Factor::Projective { degree, reach } => {
                let ((mean, error), least) = (middles(&slopes), real(1.0) - reach);
                let mut along = real(self.frame.maximum(&mean, &[])).widen(error) / least;
                for (slope, [down, up]) in slopes.iter().zip(&self.ranges) {
                    along = along + real(slope.rad) * down.max(*up);
                }
                let floor = (real(self.lines(y).min(0.0)) / least).low();
                slopes[last] = slopes[last]
                    - (Real::between(floor, ceiling.max(floor)) * f64::from(degree))
                        .widen(along.size());
            }
        }
        let (middles, first) = middles(&slopes);
        let (spreads, second) =
            self.slopes.column_sums(&slopes.iter().map(|own| own.rad).collect::<Vec<_>>(), 1);
        let derivative = |(j, &radius): (usize, &f64)| {
            let own = real(radius) * decay * radius * bend + spreads[j] + (error + first + second);
            real(middles[j]).widen(own.high())
        };
        Some(self.frame.radius.iter().enumerate().map(derivative).collect())
    }
}

/// A bound on an RBF sum with each positive term at the farthest point of the domain from its vector,
/// and each negative one at the nearest.
pub fn intervals(model: &Model, objective: &Objective, Domain { ends, ball, .. }: &Domain) -> f64 {
    let (Kernel::Rbf { gamma }, None) = (objective.kernel, &model.projection) else {
        return f64::NEG_INFINITY;
    };
    let term = |sum: Real, (&row, &a): (&usize, &f64)| {
        let vector = model.parts.vectors.row(row);
        let gap = |([low, high], s): (&Ends, f64)| {
            if a > 0.0 { (s - low).max(high - s) } else { (low - s).max(s - high).max(0.0) }.powi(2)
        };
        let of_box = ends.iter().zip(vector.to_dense(ends.len())).map(gap).sum();
        let mut squares = vec![real(of_box).widen(rounding(ends.len() + 3, of_box))];
        if let Some(ball) = ball {
            let square = square_distance(vector, &ball.centre);
            let own =
                rounded(square, ends.len() + 3, square).sqrt() + ball.largest_radius().copysign(a);
            squares.push(real(if a > 0.0 { own.high() } else { own.low().max(0.0) }).powi(2));
        }
        let value = |square: Real| {
            let square =
                if a > 0.0 { square.high() } else { square.low().min(1e4 / gamma).max(0.0) };
            ((real(square) * -gamma).exp() * a).low().max(a.min(0.0))
        };
        sum + squares.into_iter().map(value).fold(f64::NEG_INFINITY, f64::max)
    };
    objective.rows.iter().zip(&objective.coefficients).fold(real(objective.bias), term).low()
}
