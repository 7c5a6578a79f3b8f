//! Norms and distances, whose squares cancel or underflow.

use svmcert_common::rounding::ErrorBound;
use svmcert_common::{Bounds, Evaluator, Kernel, Runtime, SparseRows};

use super::{abs, behind, expansion, is_within, projection};
use crate::domain::{Domain, Unused, centre_and_radius};
use crate::tests::oracle::{Real, is_below, power, real};
use crate::tests::problems::Random;

/// Whether `norm` is at least `exact`, up to relative rounding.
fn covers(norm: f64, exact: Real) -> bool {
    is_below(-norm * (1.0 + 1e-12), &-abs(exact))
}

#[test]
fn a_box_lies_in_its_frame_and_its_distances_within_their_sizes() {
    let mut random = Random::new(63000);
    for _ in 0..300 {
        let (low, high) = (random.signed(), random.between(1.0, 9.0));
        let (centre, radius) = centre_and_radius(low, high);
        assert!([low, high].iter().all(|&end| abs(real(end) - real(centre)) <= real(radius)));

        // The distance from zero is corrected to that from the vector, which cancels.
        let (far, bounds) = (vec![300.0 + low], Bounds { low: vec![300.0], high: vec![300.0] });
        let vector = SparseRows::from_dense([&far]).unwrap();
        let (distance, size) = bounds.square_distances()(vector.row(0), false);
        assert!(is_within(
            distance,
            8.0 * f64::EPSILON * size,
            &power(real(far[0]) - real(300.0), 2)
        ));
    }
}

#[test]
fn a_frame_covers_features_whose_squares_underflow() {
    let mut random = Random::new(70000);
    for _ in 0..100 {
        let high = random.between(0.5, 1.0) * random.pick(&[1.0, 1e-170]);
        let bounds = Bounds { low: vec![0.0; 2], high: vec![high; 2] };
        let frame = bounds.frame(|feature| feature == 0, Unused::WorstNearZero);
        assert!(covers(frame.radius_norm(), real(0.5 * high)), "{high}");
        assert!(power(real(high), 2) <= real(frame.unused_squares), "{high}");
    }
}

#[test]
fn an_exponent_is_within_the_rounding_of_its_size() {
    let mut random = Random::new(70001);
    for case in 0..1500 {
        let [entry, factor, unit] = [(); 3].map(|()| {
            random.between(0.5, 1.0) * random.pick(&[1.0, 1.0, 1.0, 1e12, 1e100, 1e-148, 1e-170])
        });
        let has_metric = random.pick(&[true, true, false]);
        let gain = if has_metric { real(entry) * real(factor) } else { real(1.0) };
        // The offset or the vector cancels the point, in whole or but for a few digits.
        let output = if has_metric { entry * factor * unit } else { unit };
        let offset = if has_metric { random.pick(&[0.0, -output]) } else { 0.0 };
        let s = (output + offset) + output * random.pick(&[0.0, 1e-15, 1e-5, 1.0]);
        let gamma = random.pick(&[1.0, 1e305, (1e6 / (output * output)).min(1e305)]);
        let (kernel, x) = (Kernel::Rbf { gamma }, [unit]);
        let steps = (Vec::new(), has_metric.then(|| projection([entry, factor], &[offset], false)));
        let model =
            behind(&expansion(kernel, &[vec![s]], vec![1.0], 0.0), Runtime::Double, 1, steps);
        let evaluator = Evaluator::new(model.unwrap(), 1);

        let (at, vector) = (evaluator.kernel_point(&x), evaluator.vector(0));
        let (distance, size) = evaluator.input(kernel, 0, vector.row.dot(&x), &at);
        let exact = power(&gain * real(unit) + real(offset) - real(s), 2) * real(gamma);
        let error = ErrorBound::double(10, size).get();
        assert!(is_within(gamma * distance, error, &exact), "case {case}");
        assert!(covers(at.norm, &gain * real(unit)), "case {case}");
        assert!(covers(vector.norm, &gain * (real(s) - real(offset))), "case {case}");
        if let Some(metric) = evaluator.metric() {
            assert!(covers(metric.norm, gain), "case {case}");
            let stored = real(metric.matrix.row(0).dot(&[1.0]));
            assert!(is_below(-metric.stretch, &-power(stored, 2)), "case {case}");
        }
    }
}
