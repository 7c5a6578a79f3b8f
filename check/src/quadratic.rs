//! The bounds that sum the terms' parabolas into one matrix.
//!
//! Adding Σνⱼyⱼ² + λⱼyⱼ and taking off its largest value leaves a quadratic c + ℓ·y + yᵀHy that is no
//! higher on the set. If H = LLᵀ and Lp = ℓ/2, that is c − ‖p‖² + ‖Lᵀy + p‖². So c − ‖p‖² is a bound,
//! and the points under any level lie in an ellipsoid, which narrows the terms' intervals.
//!
//! Rounding: a factorisation that ends has LLᵀ = H + Δ with |Δ| ≤ γₙ₊₁|L||Lᵀ|, and a triangular solve
//! has a residual of at most γₙ|L||p| (Higham, *Accuracy and Stability of Numerical Algorithms*,
//! theorems 10.3 and 8.5). As |y| ≤ 1, the constant pays for both, so H need not be definite.

use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, TriangularLower};
use faer::linalg::matmul::triangular::matmul;
use faer::{Accum, Mat, Par, Side};
use svmcert_certificate::Round;

use crate::cubic::Cubic;
use crate::form::{Form, Minorant};
use crate::real::{Ends, FLOOR, Real, real, rounded, rounding, sum_pairs, total};

/// How many columns of a product are copied at a time.
pub const BLOCK: usize = 256;

/// constant + linear·y + yᵀ·matrix·y, in the free features. The constant's radius pays for all rounding.
#[derive(Debug)]
pub struct Quadratic {
    pub constant: Real,
    pub linear: Vec<f64>,
    /// It is symmetric, and only its lower triangle counts.
    pub matrix: Mat<f64>,
}

/// The lower triangle of A diag(weights) Aᵀ.
fn gram(a: &Mat<f64>, weights: &[f64]) -> Mat<f64> {
    let (mut sum, mut weighted) =
        (Mat::zeros(a.nrows(), a.nrows()), Mat::zeros(a.nrows(), BLOCK.min(a.ncols())));
    for (start, weights) in (0..).step_by(BLOCK).zip(weights.chunks(BLOCK)) {
        for (i, weight) in weights.iter().enumerate() {
            let entries = weighted.col_as_slice_mut(i).iter_mut().zip(a.col_as_slice(start + i));
            entries.for_each(|(to, from)| *to = from * weight);
        }
        let (left, right) =
            (weighted.subcols(0, weights.len()), a.subcols(start, weights.len()).transpose());
        matmul(
            sum.as_mut(),
            TriangularLower,
            Accum::Add,
            left,
            Rectangular,
            right,
            Rectangular,
            1.0,
            Par::Seq,
        );
    }
    sum
}

impl Quadratic {
    /// A minorant whose moves are t = `rows`ᵀ·y, for coordinates of at most `extent` in size.
    fn new(sum: &Minorant, rows: &Mat<f64>, diagonal: &[f64], extent: f64) -> Self {
        let (mut linear, mut size) = (vec![0.0; rows.nrows()], total(diagonal));
        for (i, (slope, curvature)) in sum.slopes.iter().zip(&sum.curvatures).enumerate() {
            let row = rows.col_as_slice(i);
            linear.iter_mut().zip(row).for_each(|(sum, d)| *sum += slope * d);
            let reach = total(row);
            size += (slope.abs() + FLOOR + curvature.abs() * reach) * reach;
        }
        let mut matrix = gram(rows, &sum.curvatures);
        diagonal.iter().enumerate().for_each(|(j, own)| matrix[(j, j)] += own);
        let error = rounding(sum.slopes.len() + 4, extent * extent * size);
        Self { constant: sum.constant.widen(error), linear, matrix }
    }

    /// The sum of the sizes of its coefficients.
    pub fn size(&self) -> f64 {
        let entries = (0..self.linear.len()).map(|j| total(&self.matrix.col_as_slice(j)[j..]));
        2.0 * entries.sum::<f64>() + total(&self.linear)
    }

    /// Takes the quadratic at y / (1 + v·y), and multiplies it by (1 + v·y)².
    fn clear_denominator(&mut self, v: &[f64]) {
        let (constant, growth) = (self.constant.low(), (1.0 + total(v)).powi(2));
        self.constant = rounded(constant, 8, (self.size() + constant.abs()) * growth);
        let half: Vec<f64> =
            self.linear.iter().zip(v).map(|(l, v)| 0.5 * (l + constant * v)).collect();
        self.matrix = Mat::from_fn(v.len(), v.len(), |j, k| {
            self.matrix[(j, k)] + (half[j] * v[k] + half[k] * v[j])
        });
        self.linear.iter_mut().zip(v).for_each(|(l, v)| *l += 2.0 * constant * v);
    }

    /// A bound and, if it is not above `level`, the range of `rows`ᵀ·y where the quadratic is not either.
    fn solve(&self, rows: &Mat<f64>, level: f64) -> Option<(f64, Vec<Real>)> {
        let (n, cholesky) = (self.linear.len(), self.matrix.llt(Side::Lower).ok()?);
        let factor = cholesky.L();
        let mut offset = Mat::from_fn(n, 1, |j, _| 0.5 * self.linear[j]);
        factor.solve_lower_triangular_in_place(offset.as_mut());
        let offset = offset.col_as_slice(0);
        let width =
            |j: usize| factor.col(j).iter().skip(j).fold(offset[j].abs(), |sum, x| sum + x.abs());
        let widths: f64 = (0..n).map(|j| width(j).powi(2)).sum();
        let bound =
            (self.constant - rounded(offset.iter().map(|p| p * p).sum(), n + 8, widths)).low();
        if bound > level {
            return Some((bound, Vec::new()));
        }
        // If Lx = d, then d·y = x·(Lᵀy + p) − x·p.
        let mut solved = rows.clone();
        factor.solve_lower_triangular_in_place(solved.as_mut());
        let radius =
            (real(level) - bound).sqrt().high() + rounding(2 * n + 16, (widths + FLOOR).sqrt());
        let range = |x: &[f64]| {
            let (middle, square) =
                (-sum_pairs(x, offset, |x, p| x * p), sum_pairs(x, x, |x, _| x * x));
            let length = rounded(square, n + 1, square).sqrt();
            real(middle).widen((length * radius).high() + FLOOR * (1.0 + widths.sqrt()))
        };
        Some((bound, (0..rows.ncols()).map(|i| range(solved.col_as_slice(i))).collect()))
    }
}

impl Form<'_> {
    fn free(&self, values: &[f64]) -> Vec<f64> {
        self.frame.free.iter().map(|&j| values[j]).collect()
    }

    /// A minorant with its matrix, and any cubic parts, times (1 + u)².
    fn quadratic(
        &self,
        sum: &Minorant,
        rows: &Mat<f64>,
        cubic: Option<(&Cubic, f64)>,
    ) -> Quadratic {
        let extent = self.denominator().map_or(1.0, |_| 2.0);
        let mut quadratic = Quadratic::new(sum, rows, &self.free(&sum.diagonal), extent);
        cubic.into_iter().for_each(|(cubic, tau)| cubic.subtract(&mut quadratic, tau));
        if self.denominator().is_some() {
            quadratic.clear_denominator(&self.free(&self.slopes.shift));
        }
        quadratic
    }

    /// A bound on the form times (1 + u)², on the hull of these vertices and the origin. Every point
    /// is a mean of those, so the quadratic is a mean of (ℓ·a + ℓ·b) / 2 + aᵀHb over pairs of them.
    pub fn least_pair(&self, y: &[f64], vertices: &[Ends]) -> f64 {
        let free = &self.frame.free;
        let own = self.quadratic(&self.parabolas(y), &self.slopes.dense(free), None);
        let (mut least, mut farthest) = (0.0_f64, 1.0_f64);
        for (j, a) in
            (0..free.len()).flat_map(|j| [(j, -vertices[free[j]][0]), (j, vertices[free[j]][1])])
        {
            let partner = |k: usize| {
                let entry = own.matrix[(j.max(k), j.min(k))];
                let (slope, [down, up]) = (0.5 * own.linear[k] + a * entry, vertices[free[k]]);
                slope * if slope > 0.0 { -down } else { up }
            };
            let partner = (0..free.len()).map(partner).fold(0.0, f64::min);
            (least, farthest) =
                (least.min(0.5 * own.linear[j] * a + partner), farthest.max(a.abs()));
        }
        (own.constant + rounded(least, 6, (own.size() + FLOOR) * farthest * farthest)).low()
    }

    /// Whether one round shows that the form times (1 + u)² is above `level`. If not, it narrows the
    /// terms' intervals to the points where that is open. None if its quadratic is not convex.
    pub fn round(
        &mut self,
        round: &Round,
        (rows, in_terms): (&Mat<f64>, bool),
        cubic: Option<&Cubic>,
        level: f64,
    ) -> Option<bool> {
        let cubic = cubic.zip(round.tau.filter(|&tau| tau > 0.0));
        let own = |i: usize| cubic.and_then(|(cubic, _)| cubic.contacts[i]);
        let offset = |i: usize| round.unit * f64::from(round.contacts.get(i).copied().unwrap_or(0));
        let contacts =
            (0..self.terms.len()).map(|i| own(i).unwrap_or(self.origins[i].mid + offset(i)));
        let below = |i: usize, at| self.terms[i].parabola(at, own(i).is_some());
        let mut sum = self.minorant(true, &contacts.collect::<Vec<_>>(), below);
        let [mut squares, slopes] = [&round.squares, &round.slopes]
            .map(|own| self.frame.numbers(own, [f64::MIN, f64::MAX]));
        // A feature that only rounding lets move may have no multiplier, and needs a small one.
        let spare = 0.25 * sum.constant.rad / (self.frame.free.len() + 1) as f64;
        for &j in &self.frame.free {
            let least =
                if in_terms { 0.001 * sum.diagonal[j].abs() - sum.diagonal[j] } else { f64::MIN };
            squares[j] = squares[j].max(least) + spare;
        }
        let (largest, [squares, slopes]) =
            (self.frame.maximum(&slopes, &squares), [squares, slopes].map(|own| self.free(&own)));
        let (bound, moves) = if in_terms {
            sum.constant = sum.constant - largest;
            let (rows, stiffness) = reduce(rows, &slopes, (&squares, &self.free(&sum.diagonal)))?;
            sum.slopes.push(1.0);
            sum.curvatures.push(0.0);
            Quadratic::new(&sum, &rows, &vec![stiffness; rows.nrows()], 1.0).solve(&rows, level)?
        } else {
            let mut own = self.quadratic(&sum, rows, cubic);
            own.constant =
                own.constant.widen(rounding(1, own.size() + total(&squares) + total(&slopes)))
                    - largest;
            for j in 0..squares.len() {
                own.matrix[(j, j)] += squares[j];
                own.linear[j] += slopes[j];
            }
            own.solve(rows, level)?
        };
        if bound <= level {
            self.narrow(&moves);
        }
        Some(bound > level)
    }

    /// Cuts each term's interval to what its range of Dᵢ·y allows.
    fn narrow(&mut self, moves: &[Real]) {
        let divisors = self.denominator().map_or([0.0; 2], |reach| {
            let minus_u = moves[self.terms.len() - 1];
            [minus_u.low(), minus_u.high()].map(|end| end.max(-reach).min(reach))
        });
        for (i, term) in self.terms.iter_mut().enumerate() {
            let [a, b] = divisors.map(|minus_u| self.origins[i] + moves[i] / (real(1.0) - minus_u));
            let low = term.ends[0].max(a.low().min(b.low())).min(term.ends[1]);
            term.ends = [low, term.ends[1].min(a.high().max(b.high())).max(low)];
        }
    }
}

/// Moves a quadratic into the space of its terms, with the multipliers' slopes as one more term.
///
/// Let e = ν + diagonal > 0 and S ≥ Σeⱼ. If LLᵀ ⪰ S·D diag(e)⁻¹Dᵀ, then for each y there is a ξ in the
/// unit ball with Dy = Lξ and S‖ξ‖² ≤ Σeⱼyⱼ². Returns Lᵀ and S. Entry (i, k) of the product and of its
/// factorisation is a few roundings of √(GᵢᵢGₖₖ) off, so raising the diagonal by m times that is enough.
fn reduce(
    rows: &Mat<f64>,
    slopes: &[f64],
    (squares, diagonal): (&[f64], &[f64]),
) -> Option<(Mat<f64>, f64)> {
    let (n, m) = (rows.nrows(), rows.ncols() + 1);
    let stiffness: Vec<f64> =
        squares.iter().zip(diagonal).map(|(&nu, &own)| (real(nu) + own).low()).collect();
    let sum = stiffness.iter().all(|&own| own > 0.0).then(|| total(&stiffness))?;
    let sum = rounded(sum, n, sum).high();
    let all = Mat::from_fn(m, n, |i, j| if i + 1 < m { rows[(j, i)] } else { slopes[j] });
    let mut gram = gram(&all, &stiffness.iter().map(|own| sum / own).collect::<Vec<_>>());
    (0..m).for_each(|i| gram[(i, i)] += rounding(m * (n + m + 8), gram[(i, i)]) + FLOOR);
    let cholesky = gram.llt(Side::Lower).ok()?;
    Some((Mat::from_fn(m, m, |k, i| if k <= i { cholesky.L()[(i, k)] } else { 0.0 }), sum))
}
