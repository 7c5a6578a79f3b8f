//! The steps of the second-order and third-order bounds.

use std::sync::Arc;

use svmcert_common::rounding::{ErrorBound, LowerBound};
use svmcert_common::{Bounds, Evaluator, Kernel, SparseRows};

use super::{abs, dot, is_within, sum};
use crate::algebra::{Columns, Matrix, Slopes, SparseGram};
use crate::bound::Multipliers;
use crate::bound::second_order::cholesky::CholeskyBound;
use crate::bound::second_order::form::QuadraticForm;
use crate::bound::second_order::{quadratic::Quadratic, vertices, wide};
use crate::bound::third_order::Cubic;
use crate::domain::{Domain, Frame, Unused};
use crate::kernel::{self, Minorants};
use crate::objective::SharedModel;
use crate::tests::bounds::{objective, workspace};
use crate::tests::oracle::{self, Real, is_below, power, real};
use crate::tests::problems::Random;

fn matrix(columns: &[Vec<f64>]) -> Matrix<'static> {
    let mut matrix = workspace().algebra.matrix(columns[0].len(), columns.len());
    matrix.entries_mut().copy_from_slice(&columns.concat());
    matrix
}

fn form(constant: f64, linear: Vec<f64>, matrix: Matrix<'static>) -> QuadraticForm<'static> {
    QuadraticForm { constant, linear, matrix, error: ErrorBound::of(0.0) }
}

/// What a form promises that its function is at least, at `y`.
fn floor_at(form: &QuadraticForm<'_>, y: &[f64]) -> Real {
    let squares = form.matrix.each_column().zip(y).map(|(column, &x)| dot(column, y) * real(x));
    real(form.constant) + dot(&form.linear, y) + sum(squares) - real(form.error.get())
}

/// ‖A(y − lowest)‖², less its value at zero.
fn bowl(factor: &Matrix<'static>, lowest: &[f64]) -> QuadraticForm<'static> {
    let matrix = factor.weighted_gram(&vec![1.0; factor.rows]);
    let slope = |column| -2.0 * dot(column, lowest).to_f64().value();
    form(0.0, matrix.each_column().map(slope).collect(), matrix)
}

/// The frame of a box, whose set is the whole cube.
fn cube(n: usize) -> Frame {
    Bounds { low: vec![-1.0; n], high: vec![1.0; n] }.frame(|_| true, Unused::Ignored)
}

#[test]
fn multipliers_take_off_at_least_what_they_add() {
    let mut random = Random::new(52005);
    for _ in 0..100 {
        let before = form(0.0, vec![0.0; 3], matrix(&[(); 3].map(|()| random.vector(3))));
        let squares = (0..3).map(|_| random.between(0.0, 1e3)).collect();
        let after =
            before.clone().with(&Multipliers { squares, slopes: Vec::new() }, &*cube(3).set);
        assert!(floor_at(&after, &[1.0; 3]) <= floor_at(&before, &[1.0; 3]));
    }
}

#[test]
fn the_cholesky_bound_covers_its_factorisation() {
    let mut random = Random::new(52000);
    for _ in 0..200 {
        let (n, size) = (random.pick(&[1, 3, 12]), random.pick(&[1.0, 1e-158]));
        let factor: Vec<_> = (0..n).map(|_| random.sized_vector(2 * n, size)).collect();
        let lowest = random.vector(n);
        let mut form = bowl(&matrix(&factor), &lowest);
        form.error = ErrorBound::of(random.pick(&[0.0, 0.0, 1e-3]));
        let least = floor_at(&form, &lowest);
        let bound = CholeskyBound::new(form, &mut workspace()).unwrap().bound.get();
        assert!(is_below(bound, &least) && is_below(-bound - 1e-9, &-least), "{bound}");
    }
}

#[test]
fn the_ranges_of_an_ellipsoid_cover_their_solve() {
    let mut random = Random::new(52001);
    for _ in 0..200 {
        // With few bits in each number, the factor is exact and the minimum is zero.
        let coarse = |x: f64| (8.0 * x).round() / 8.0;
        let (corner, lowest) = (coarse(random.signed()), [(); 2].map(|()| coarse(random.signed())));
        let mut form = bowl(&matrix(&[vec![1.0, 0.0], vec![corner, 0.5]]), &lowest);
        form.constant = -0.5 * dot(&form.linear, &lowest).to_f64().value();
        let mut found = CholeskyBound::new(form, &mut workspace()).unwrap();
        found.bound = LowerBound::new(0.0, ErrorBound::of(0.0));

        let (level, size) = (random.pick(&[0.0, 0.1]), random.pick(&[1.0, 1e-170, 1e-320]));
        let d = random.sized_vector(2, size);
        let directions = matrix(&[vec![d[0]], vec![d[1]]]);
        let (middle, reach) = found.ranges(&directions, level, &mut workspace())[0];
        let solved = [real(d[0]), (real(d[1]) - real(corner) * real(d[0])) * real(2.0)];
        let room = real(reach) - abs(real(middle) - dot(&d, &lowest));
        let needed = real(level) * sum(solved.map(|x| power(x, 2)));
        assert!(room >= real(0.0) && power(room, 2) >= needed, "{d:?}, {level}");
    }
}

#[test]
fn the_wide_reduction_keeps_each_of_its_inequalities() {
    let (mut random, work) = (Random::new(52002), &mut workspace());
    for _ in 0..150 {
        let (m, n) = (random.pick(&[1, 3]), random.pick(&[4, 30]));
        let size = random.pick(&[1.0, 1.0, 1e8, 1e-170]);
        let rows: Vec<_> = (0..m).map(|_| random.sized_vector(n, size)).collect();
        let multipliers: Vec<f64> = (0..n).map(|_| random.between(0.1, 1.0)).collect();
        let error = ErrorBound::of(random.pick(&[0.0, 0.0, 1e-3]));
        let (slopes, curvature, diagonal) = (random.vector(m), random.vector(m), vec![0.0; n]);
        let quadratic = Quadratic { constant: 0.0, slopes, curvature, diagonal, error };
        let (directions, frame) = (matrix(&rows).transposed(), cube(n));
        let given = Multipliers { squares: multipliers.clone(), slopes: Vec::new() };
        let (small, factor) =
            wide::reduce(&quadratic, &directions, (&given, &*frame.set), work).unwrap();

        let (total, stiffness) = (dot(&multipliers, &vec![1.0; n]), real(small.diagonal[0]));
        assert!(stiffness >= total, "S ≥ Σe");

        let v = random.vector(m);
        let columns = directions.each_column().zip(&multipliers);
        let needed = sum(columns.map(|(column, &e)| power(dot(column, &v), 2) / real(e)));
        let found = sum(factor.each_column().map(|column| power(dot(column, &v), 2)));
        assert!(found >= &stiffness * needed, "LLᵀ ⪰ S·D diag(e)⁻¹Dᵀ");

        let (xi, by_term) = (random.sized_vector(m, 0.5), factor.transposed());
        let term = |(i, row)| {
            let t = dot(row, &xi);
            (real(quadratic.slopes[i]) + real(quadratic.curvature[i]) * &t) * t
        };
        let terms = sum(by_term.each_column().enumerate().map(term));
        let exact = terms + stiffness * dot(&xi, &xi) - total - real(error.get());
        assert!(floor_at(&small.form(&factor, work), &xi) <= exact, "the quadratic in ξ");
    }
}

#[test]
fn the_least_entry_covers_its_own_sums() {
    let mut random = Random::new(52006);
    for _ in 0..100 {
        // The quadratic is concave, and about zero at its lower vertex.
        let [slope, square, end] = [(); 3].map(|()| random.between(0.1, 1.0));
        let form = form((slope + square * end) * end, vec![slope], matrix(&[vec![-square]]));
        let bound = vertices::least_entry(&form, &[vec![-end], vec![end]], 1.0);
        assert!(is_below(bound.get(), &floor_at(&form, &[-end])), "{bound:?}");
    }
}

#[test]
fn clearing_a_denominator_scales_the_error() {
    let mut random = Random::new(52003);
    let mut before = form(0.3, random.vector(1), matrix(&[random.vector(1)]));
    before.error = ErrorBound::of(1e-3);
    let mut after = before.clone();
    // At y = 1 the denominator is at its largest.
    after.clear_denominator(&[0.5]);
    assert!(floor_at(&after, &[1.0]) <= floor_at(&before, &[1.0 / 1.5]) * real(2.25));
}

#[test]
fn the_cubic_parts_take_nothing_back_where_they_vanish() {
    let mut checked = 0;
    for seed in 52100..52120 {
        let (mut random, work) = (Random::new(seed), &mut workspace());
        let (model, bounds) = random.dense_problem();
        let shared = SharedModel::new(Evaluator::new(Arc::clone(&model), bounds.low.len()));
        let objective = objective(&shared, 1.0, &bounds);
        let ridge = kernel::ridge(&objective, &bounds, Minorants::Parabolas, work);
        let (n, directions) = (ridge.dimension(), ridge.slopes.to_dense(work.algebra));
        let y: Vec<f64> = random.vector(n).into_iter().map(f64::signum).collect();
        let touch = ridge.point(y.clone());
        let cubic = Cubic::new((&ridge, &ridge.terms), &directions, touch, [1.0, 0.0], work);
        let Some(cubic) = cubic.filter(|_| ridge.factor.denominator().is_none()) else { continue };
        // At a vertex both of the sums that τ balances are zero, so only their rounding is left.
        for share in [1e-13, 1.0, 1e13] {
            let mut form = form(0.0, vec![0.0; n], matrix(&vec![vec![0.0; n]; n]));
            cubic.add_to(&mut form, share * cubic.first_tau());
            assert!(floor_at(&form, &y) <= real(0.0), "seed {seed}, {share}");
        }
        if let Kernel::Rbf { .. } = objective.kernel {
            let mut parabolas = ridge.terms.parabolas(cubic.arguments.clone());
            let magnitude = cubic.adjust(&ridge, &ridge.terms, &mut parabolas);
            let miss = |i: usize| {
                let (terms, at) = (&ridge.terms, cubic.arguments[i]);
                let exact = real(terms.w[i]) * oracle::exp(real(at)) / real(6.0);
                abs(real(terms.cubic(i, at).coefficient) - exact)
                    * power(real(terms.high[i] - terms.low[i]), 3)
            };
            let missed = sum(cubic.choices().terms.into_iter().map(miss));
            assert!(
                missed <= real(ErrorBound::double(ridge.roundings, magnitude).get()),
                "seed {seed}"
            );
        }
        checked += 1;
    }
    assert!(checked > 5, "{checked}");
}

#[test]
fn the_sparse_product_covers_its_underflow_and_its_corrections() {
    let (mut random, algebra, mut bounded) = (Random::new(52004), workspace().algebra, 0);
    for _ in 0..1500 {
        // The heavy term has the short vector, so that no term is large next to both scales.
        let [length, weight, scale] = [(); 3].map(|()| random.size());
        let weight = random.pick(&[weight, weight, weight, 0.0]);
        let [shorter, lighter] = [(); 2].map(|()| random.pick(&[1.0, 1e-23, 1e-44]));
        let rows = [length * shorter, length].map(|size| random.sized_vector(1, size));
        let sparse = SparseRows::from_dense(&rows).unwrap();
        let vectors = Columns::new(&sparse.iter().map(|row| (row, 1.0)).collect::<Vec<_>>(), 1);
        let mut slopes = Slopes::new(&vectors, vec![0], vec![scale]);
        let mut weights = vec![0.0; vectors.rows];
        (weights[0], weights[1]) = (weight * random.signed(), weight * lighter * random.signed());
        let [shift, outright] = [(); 2].map(|()| random.size() * random.pick(&[0.0, 0.0, 0.7]));
        (slopes.shift[0], slopes.multiples[0], weights[2]) = (shift, 1.0, weights[1]);
        slopes.dense_row = Some((2, vec![outright]));

        let error = SparseGram::error(&slopes, &weights, |plain| plain.absolute_row_sums()).get();
        let product = SparseGram::new(&vectors).product(&slopes, &weights, algebra).entries()[0];
        let steps =
            [dot(&rows[0], &[scale]) - real(shift), dot(&rows[1], &[scale]), real(outright)];
        let exact = sum(steps.into_iter().zip(&weights).map(|(t, &w)| real(w) * power(t, 2)));
        assert!(is_within(product, error, &exact), "{rows:?}, {weights:?}, {scale}, {shift}");
        bounded += usize::from(error.is_finite());
    }
    assert!(bounded > 300, "{bounded}");
}
