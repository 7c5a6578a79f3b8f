//! Each quadratic against exact arithmetic, point by point. A minorant is tight where it touches,
//! so a missing error term shows there, even if it would not at the minimum.

use std::sync::Arc;

use svmcert_common::rounding::ErrorBound;
use svmcert_common::{Evaluator, Kernel, SparseRows};

use super::bounds::{for_cases, objective, workspace};
use super::oracle::{self, Real, real};
use super::problems::Random;
use crate::algebra::{Algebra, Columns, Matrix, Slopes, SparseGram};
use crate::bound::second_order::dual::Minorant;
use crate::bound::second_order::form::QuadraticForm;
use crate::bound::second_order::quadratic::Quadratic;
use crate::bound::third_order::Cubic;
use crate::kernel::{self, Minorants};
use crate::objective::SharedModel;
use crate::ridge::Ridge;

fn dot(a: &[f64], b: &[f64]) -> Real {
    a.iter().zip(b).fold(real(0.0), |sum, (&a, &b)| sum + real(a) * real(b))
}

fn square_form(matrix: &Matrix<'_>, y: &[f64]) -> Real {
    matrix.each_column().zip(y).fold(real(0.0), |sum, (column, &x)| sum + dot(column, y) * real(x))
}

/// The point x at `y`, and there the exponent of RBF's common factor, over γ.
pub fn exact_point(ridge: &Ridge<'_>, y: &[f64]) -> (Vec<Real>, Real) {
    let frame = &ridge.frame;
    let mut x: Vec<Real> = frame.centre.iter().copied().map(real).collect();
    let mut exponent = real(0.0);
    for (k, &j) in frame.free.iter().enumerate() {
        let step = real(frame.radius[k]) * real(y[k]);
        let from_anchor = &x[j] - real(ridge.anchor.get(k).copied().unwrap_or(0.0));
        exponent += (real(2.0) * from_anchor + &step) * &step;
        x[j] += step;
    }
    (x, exponent)
}

/// The score times the common factor, from the definitions of both.
fn exact_ridge(ridge: &Ridge<'_>, sign: f64, y: &[f64]) -> Real {
    let (model, (x, exponent)) = (ridge.objective.evaluator().model(), exact_point(ridge, y));
    let score = real(sign) * oracle::score_at(model, 0, &x);
    match model.kernel() {
        Kernel::Rbf { gamma } => score * oracle::exp(real(gamma) * exponent),
        Kernel::Polynomial { degree, .. } if ridge.factor.denominator().is_some() => {
            score / oracle::power(real(1.0) + dot(&ridge.anchor, y), degree - 2)
        }
        _ => score,
    }
}

/// Asserts that a minorant of the terms gives one of the ridge. Returns whether it says anything.
pub fn check(ridge: &Ridge<'_>, sign: f64, form: QuadraticForm<'_>, points: &[Vec<f64>]) -> bool {
    let Minorant::Formed(form) = Minorant::of(ridge, form) else { unreachable!() };
    let numbers = form.matrix.entries().iter().chain(&form.linear);
    if !numbers.chain([&form.constant, &form.error.get()]).all(|x| x.is_finite()) {
        return false;
    }
    for y in points {
        let value = real(form.constant) + dot(&form.linear, y) + square_form(&form.matrix, y);
        let kernel = ridge.objective.kernel;
        assert!(value - real(form.error.get()) <= exact_ridge(ridge, sign, y), "{kernel:?}, {y:?}");
    }
    true
}

/// A vertex, its opposite and a point inside, in some order.
fn points(random: &mut Random, length: usize) -> [Vec<f64>; 3] {
    let vertex: Vec<f64> = random.vector(length).into_iter().map(f64::signum).collect();
    let mut points = [vertex.iter().map(|y| -y).collect(), vertex, random.vector(length)];
    points.rotate_left(random.pick(&[0, 2]));
    points
}

#[test]
fn parabolas_stay_below_the_ridge() {
    let mut with_denominator = 0;
    for_cases(43000..44500, 35, |case| {
        let (ridge, work) = (case.ridge(), &mut workspace());
        if ridge.dimension() == 0 || case.objective.kernel == Kernel::Linear {
            return false;
        }
        let points = points(&mut Random::new(case.seed), ridge.dimension());
        let contacts = ridge.arguments(&ridge.point(points[0].clone()), true);
        let quadratic = Quadratic::new(&ridge, &ridge.terms, contacts, None, work);
        let form = quadratic.form(&ridge.slopes.to_dense(work.algebra), work);
        with_denominator += usize::from(ridge.factor.denominator().is_some());
        check(&ridge, case.scores[0].1, form, &points)
    });
    assert!(with_denominator > 40, "{with_denominator}");
}

#[test]
fn cubics_stay_below_the_ridge_for_any_balance() {
    let (mut checked, mut with_denominator) = (0, 0);
    for seed in 45000..45060 {
        let (mut random, work) = (Random::new(seed), &mut workspace());
        let (model, bounds) = random.dense_problem();
        let shared = SharedModel::new(Evaluator::new(Arc::clone(&model), bounds.low.len()));
        let objective = objective(&shared, 1.0, &bounds);
        let ridge = kernel::ridge(&objective, &bounds, Minorants::Parabolas, work);
        let points = points(&mut random, ridge.dimension());
        let (touch, directions) =
            (ridge.point(points[0].clone()), ridge.slopes.to_dense(work.algebra));
        let Some(cubic) = Cubic::new((&ridge, &ridge.terms), &directions, touch, [1.0, 0.0], work)
        else {
            continue;
        };
        let contacts = cubic.arguments.clone();
        let quadratic = Quadratic::new(&ridge, &ridge.terms, contacts, Some(&cubic), work);
        // With a tiny τ the bound is tight at the touching point, and its sums are huge.
        for tau in [1.0, 1e-13].map(|share| share * cubic.first_tau()) {
            let mut form = quadratic.form(&directions, work);
            cubic.add_to(&mut form, tau);
            checked += usize::from(check(&ridge, 1.0, form, &points));
        }
        with_denominator += usize::from(ridge.factor.denominator().is_some());
    }
    assert!(checked > 50 && with_denominator > 5, "{checked}, {with_denominator}");
}

#[test]
fn the_sparse_product_is_within_its_error() {
    let (mut random, algebra, mut bounded) = (Random::new(46000), Algebra::default(), 0);
    for _ in 0..400 {
        let (terms, features) = (random.pick(&[1, 5, 30]), random.pick(&[1, 9, 70]));
        // Entries and weights of very different sizes underflow in f32.
        let [entry_sizes, weight_sizes] =
            [(); 2].map(|()| [1.0, random.pick(&[1.0, 1e-25, 1e-50]), 0.0]);
        let mut draw = |length: usize, sizes: &[f64]| -> Vec<f64> {
            (0..length).map(|_| random.signed() * random.pick(sizes)).collect()
        };
        let rows: Vec<_> = (0..terms).map(|_| draw(features, &entry_sizes)).collect();
        let sparse = SparseRows::from_dense(&rows).unwrap();
        let vectors =
            Columns::new(&sparse.iter().map(|row| (row, 1.0)).collect::<Vec<_>>(), features);
        let scale = draw(features, &[1.0]).into_iter().map(f64::abs).collect();
        let mut slopes = Slopes::new(&vectors, (0..features).collect(), scale);
        let weights = draw(vectors.rows, &weight_sizes);
        let shift_size = [[0.0], [1.0], [1e12]][terms % 3];
        (slopes.shift, slopes.multiples) =
            (draw(features, &shift_size), draw(vectors.rows, &[1.0]));
        let y: Vec<f64> = draw(features, &[1.0]).into_iter().map(f64::signum).collect();

        let error = SparseGram::error(&slopes, &weights, |plain| plain.absolute_row_sums());
        if error == ErrorBound::UNBOUNDED {
            continue;
        }
        let product = SparseGram::new(&vectors).product(&slopes, &weights, &algebra);
        let steps: Vec<f64> = slopes.scale.iter().zip(&y).map(|(scale, y)| scale * y).collect();
        let exact = (0..vectors.rows).fold(real(0.0), |sum, i| {
            let own = rows.get(i).map_or(real(0.0), |row| dot(row, &steps));
            let step = own - real(slopes.multiples[i]) * dot(&slopes.shift, &y);
            sum + real(weights[i]) * oracle::power(step, 2)
        });
        let difference = square_form(&product, &y) - exact;
        assert!(oracle::power(difference, 2) <= oracle::power(real(error.get()), 2));
        bounded += 1;
    }
    assert!(bounded > 250, "{bounded}");
}
