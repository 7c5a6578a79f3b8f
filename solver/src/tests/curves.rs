//! Each shape and its relaxations, on random intervals, for every width of SIMD register.

use pulp::Simd;
use svmcert_common::rounding::{ErrorBound, LowerBound};

use super::oracle::{self, Real, is_below, real};
use super::problems::Random;
use crate::algebra::simd::{Pack, Packs, dispatch};
use crate::kernel::relax::Term;
use crate::kernel::{Curve, Exp, Power, Shape, Tanh, exp};

fn first_lane<S: Simd>(pack: Pack<S>) -> f64 {
    let mut lanes = [0.0; 8];
    pack.store(&mut lanes, 0);
    lanes[0]
}

#[test]
fn exp_is_within_its_stated_error() {
    let mut random = Random::new(1);
    for _ in 0..1500 {
        let z = random.signed() * random.pick(&[1e-9, 0.4, 5.0, 708.0]);
        let exact = oracle::exp(real(z));
        let scalar = first_lane(exp(pulp::Scalar.splat(z)));
        for computed in [scalar, dispatch!(|simd| first_lane(exp(simd.splat(z))))] {
            let relative = ((real(computed) - &exact) / &exact).to_f64().value();
            assert!(relative.abs() < 32.0 * f64::EPSILON, "exp({z}) is off by {relative}");
        }
    }
    let extreme = |z: f64| dispatch!(|simd| first_lane(exp(simd.splat(z))));
    assert!([709.8, 1e300, f64::INFINITY].into_iter().all(|z| extreme(z) == f64::INFINITY));
    assert!([-709.0, -1e300].into_iter().all(|z| (0.0..1e-307).contains(&extreme(z))));
}

/// Checks one random term's line, parabola, cubic and slope range on a grid.
fn check_term<S: Simd>(simd: S, random: &mut Random) {
    let degree = random.pick(&[0, 1, 2, 3, 4, 5, 8, 9]);
    let curve =
        random.pick(&[Curve::Exp(Exp), Curve::Tanh(Tanh), Curve::Power(Power::new(degree))]);
    let w = random.signed();
    let phi = |z: Real| {
        real(w)
            * match curve {
                Curve::Exp(_) => oracle::exp(z),
                Curve::Tanh(_) => oracle::tanh(z),
                Curve::Power(_) => oracle::power(z, degree),
            }
    };
    let (middle, reach) =
        (2.0 * random.signed(), random.pick(&[0.0, 1e-15, 1e-7, 0.1, 1.0, 3.0, 20.0]));
    let (low, high) = (middle - reach, middle + reach);
    let inside = random.between(low, high);
    let at = random.pick(&[low, high, inside, inside, low.next_up().min(high)]);
    let term = Term { curve, w: simd.splat(w), low: simd.splat(low), high: simd.splat(high) };

    let size = middle.abs() + reach;
    let magnitude = first_lane(term.magnitude(simd.splat(size)).0);
    let line = term.line(simd.splat(middle), simd.splat(at));
    let (tangent, curvature) = term.parabola(simd.splat(at));
    let [value, slope, touch, touch_slope, curvature] =
        [line.value, line.slope, tangent.value, tangent.slope, curvature].map(first_lane);
    let error = ErrorBound::double(curve.roundings(), magnitude);
    let bent_error = error + ErrorBound::double(curve.roundings(), curvature.abs() * reach * size);
    let [own_w, own_low, own_high] = [w, low, high].map(|x| pulp::Scalar.splat(x));
    let cubic = Term { curve, w: own_w, low: own_low, high: own_high }.cubic(at);
    let cubic_size = cubic.curvature.abs() * reach * size + cubic.size * reach * reach * size;
    let cubic_error = error + ErrorBound::double(curve.roundings(), 8.0 * cubic_size);
    let (mean_slope, spread) = term.slope_range();

    let grid = (0..=12).map(|k| (low + reach * f64::from(k) / 6.0).min(high));
    for z in grid.chain([at, 0.0_f64.clamp(low, high)]) {
        let (exact, step) = (phi(real(z)), real(z) - real(at));
        let case = format!("{curve:?}, w = {w}, [{low}, {high}], at {at}, z = {z}");
        let left_by_line = &exact - real(slope) * (real(z) - real(middle));
        assert!(is_below(LowerBound::new(value, error).get(), &left_by_line), "line: {case}");
        let left_by_parabola = &exact - (real(touch_slope) + real(curvature) * &step) * &step;
        let floor = LowerBound::new(touch, bent_error).get();
        assert!(is_below(floor, &left_by_parabola), "parabola: {case}");
        let bend = real(cubic.curvature) + real(cubic.coefficient) * &step;
        let left_by_cubic = &exact - (real(touch_slope) + bend * &step) * &step;
        assert!(
            is_below(LowerBound::new(touch, cubic_error).get(), &left_by_cubic),
            "cubic: {case}"
        );
        let derivative = ((phi(real(z) + real(1e-40)) - exact) / real(1e-40)).to_f64().value();
        let steepest = first_lane(term.magnitude(simd.splat(size)).1) + 1e-20;
        let allowed = first_lane(spread) + ErrorBound::double(curve.roundings(), steepest).get();
        assert!((derivative - first_lane(mean_slope)).abs() <= allowed, "slope: {case}");
    }
}

#[test]
fn relaxations_stay_below_their_terms() {
    let mut random = Random::new(2);
    for _ in 0..150 {
        dispatch!(|simd| check_term(simd, &mut random));
        check_term(pulp::Scalar, &mut random);
        check_term(pulp::Scalar128b, &mut random);
        check_term(pulp::Scalar512b, &mut random);
    }
}
