//! Balls, at their very edge and at sizes whose squares underflow.

use std::sync::Arc;

use svmcert_common::rounding::ErrorBound;
use svmcert_common::{
    Ball, Bounds, Evaluator, Kernel, Neighbourhood, Norm, Order, Runtime, SparseRows, Sphere, Step,
};

use super::{abs, behind, dot, expansion, is_between, sum};
use crate::algebra::{Columns, Slopes};
use crate::bound::screen;
use crate::domain::{Domain, Unused};
use crate::tests::bounds::exact_score;
use crate::tests::oracle::{is_below, power, real};
use crate::tests::problems::Random;
use crate::tests::runs::Run;

/// A ball in the plane, a point on its edge, and the direction in which that is the farthest.
fn edge(random: &mut Random) -> (Neighbourhood, Vec<f64>, [f64; 2]) {
    // With few bits in each number, every sum here is exact.
    let scale = 2_f64.powi(random.pick(&[-20, -20, -20, -560]));
    let mut coarse = |size: f64| (size * random.between(0.5, 1.0)).round() * scale;
    let (unit, centre) = (coarse(1e3), vec![coarse(1e6), coarse(1e12)]);
    let [m, n] = [(20.0, 40.0), (1.0, 19.0)].map(|(low, high)| random.between(low, high).round());
    let (legs, radius) = ([m * m - n * n, 2.0 * m * n], m * m + n * n);
    let (order, steps, normal) =
        random.pick(&[(Order::Two, legs, legs), (Order::One, [m * m, n * n], [1.0; 2])]);
    let [low, high] =
        [-radius, radius].map(|side| centre.iter().map(|c| c + side * unit).collect());
    let point = centre.iter().zip(steps).map(|(c, step)| c + step * unit).collect();
    let sphere = (order == Order::Two && random.signed() > 0.0)
        .then(|| Sphere::around(&[0.0; 2], [radius * unit; 2]));
    let ball = Ball { order, centre, radii: vec![radius * unit; 2], sphere };
    (Neighbourhood { ball: Some(Arc::new(ball)), ..Bounds { low, high }.into() }, point, normal)
}

#[test]
fn no_part_of_a_ball_loses_a_point_on_its_edge() {
    for seed in 72000..72300 {
        let mut random = Random::new(seed);
        let (mut domain, x, normal) = edge(&mut random);
        let bounds = &mut domain.bounds;
        match random.pick(&[0, 1, 2]) {
            // The box meets the ball in that point alone.
            0 => bounds.low.clone_from(&x),
            1 => bounds.low[0] = x[0],
            _ => {}
        }
        let vectors = SparseRows::from_dense([[0.0; 2]]).unwrap();
        for depth in 0..random.pick(&[1, 8, 60]) {
            let frame = domain.frame(|_| true, Unused::Ignored);
            let linear: Vec<f64> = frame.free.iter().map(|&j| -0.1 * normal[j]).collect();
            let term = |(k, &j): (usize, &usize)| {
                real(linear[k]) * (real(x[j]) - real(frame.centre[j])) / real(frame.radius[k])
            };
            let exact = sum(frame.free.iter().enumerate().map(term));
            let least = frame.set.minimise(linear.clone(), &vec![0.0; linear.len()]).0;
            assert!(domain.ball.is_none() || is_below(least, &exact), "seed {seed}, depth {depth}");

            let (distance, size) = domain.square_distances()(vectors.row(0), true);
            let most = real(distance) + real(ErrorBound::double(12, size).get());
            assert!(dot(&x, &x) <= most, "seed {seed}, depth {depth}");

            let mut halves = domain.split(depth % 2).into_iter().flatten();
            let own = halves.find(|half| half.bounds.contains(&x));
            domain = own.unwrap_or_else(|| panic!("seed {seed}, depth {depth}"));
        }
    }
}

#[test]
fn a_rows_length_covers_its_cancellation_and_its_underflow() {
    let mut random = Random::new(72300);
    for _ in 0..300 {
        let [size, beta] = [(); 2].map(|()| random.pick(&[1.0, 1.0, 1e-170, 1e100]));
        let (shift, share) = (random.sized_vector(3, size), random.pick(&[0.0, 1.0 + 1e-9]));
        let row: Vec<f64> = shift.iter().map(|shift| share * beta * shift).collect();
        let sparse = SparseRows::from_dense([&row]).unwrap();
        let vectors = Columns::new(&[(sparse.row(0), 1.0)], 3);
        let mut slopes = Slopes::new(&vectors, vec![0, 1, 2], vec![1.0; 3]);
        (slopes.shift, slopes.multiples[0]) = (shift.clone(), beta);
        let length = slopes.row_lengths([&[1.0; 3]; 2]).0[0];
        let entry = |(&s, &shift)| power(real(s) - real(beta) * real(shift), 2);
        let exact = sum(row.iter().zip(&shift).map(entry));
        assert!(!length.is_finite() || power(real(length), 2) >= exact, "{row:?}, {beta}");
    }
}

/// An L2 ball in a box twice as wide.
fn round(centre: Vec<f64>, radius: f64) -> Neighbourhood {
    let [low, high] = [-2.0, 2.0].map(|side| centre.iter().map(|c| c + side * radius).collect());
    let ball = Ball { order: Order::Two, radii: vec![radius; centre.len()], centre, sphere: None };
    Neighbourhood { ball: Some(Arc::new(ball)), ..Bounds { low, high }.into() }
}

/// An evaluator of two features behind one step.
fn behind_step(step: Step, runtime: Runtime) -> Evaluator {
    let model = expansion(Kernel::Linear, &[vec![1.0; 2]], vec![1.0], 0.0);
    Evaluator::new(behind(&model, runtime, 2, (vec![step], None)).unwrap(), 2)
}

#[test]
fn a_balls_frame_halves_and_image_are_rounded_outward() {
    let mut random = Random::new(72301);
    for _ in 0..200 {
        let (c, radius) = (random.signed() * random.pick(&[1e-3, 1e12]), random.between(0.5, 1.0));
        let domain = round(vec![0.0, c], radius);
        let frame = domain.frame(|_| true, Unused::Ignored);
        for end in [domain.bounds.low[1], domain.bounds.high[1]] {
            assert!(abs(real(end) - real(frame.centre[1])) <= real(frame.radius[1]), "{domain:?}");
        }
        let half = domain.split(0).into_iter().flatten().next().unwrap().bounds;
        for step in [-radius, radius] {
            assert!(is_between(half.low[1], half.high[1], &(real(c) + real(step))), "{half:?}");
        }

        let small = round(vec![0.0; 2], 1e-170 * radius);
        let step = small.frame(|_| true, Unused::Ignored).square_step();
        assert!(power(real(1e-170 * radius), 2) <= real(step), "{radius}");
        let image =
            behind_step(Step::Multiply(vec![1e-150; 2]), Runtime::Exact).prepare_region(small);
        assert!(
            real(1e-170 * radius) * real(1e-150) <= real(image.ball.unwrap().radii[0]),
            "{radius}"
        );
    }
}

#[test]
fn lengths_cover_their_underflow() {
    let evaluator = behind_step(Step::Normalise { is_single: true }, Runtime::Double);
    for small in (1..8).flat_map(|bits| [f32::from_bits(bits), -f32::from_bits(bits)]) {
        let x = vec![3.0, small.into()];
        let Bounds { low, high } = evaluator.prepare_box(Bounds { low: x.clone(), high: x });
        assert!((low[1]..=high[1]).contains(&(small / 3.0).into()), "{small}");
    }
    let (x, eps) = (vec![f64::from_bits(1); 2], 1e6);
    let mut run = Run::new(Arc::new(evaluator.model().clone()), std::slice::from_ref(&x), &[eps]);
    run.region.norm = Norm::Cosine;
    let radius = run.region.radius::<true>(&run.data, 0, eps);
    assert!(power(real(radius), 2) >= dot(&x, &x) * real(2.0 * eps), "{radius}");
}

#[test]
fn the_screens_hold_on_a_ball_of_any_size() {
    let mut bounded = 0;
    for seed in 73000..77000 {
        let mut random = Random::new(seed);
        let (model, Bounds { low: sample, high }) = random.uneven_problem();
        let (scale, size) = (random.size().max(1e-300), random.size());
        let eps = random.pick(&[high[0] - sample[0], size]);
        let mut run = Run::new(Arc::clone(&model), std::slice::from_ref(&sample), &[eps]);
        run.region.norm = random.pick(&[Norm::One, Norm::Two]);
        run.region.scale = random.pick(&[true, false]).then(|| vec![scale; sample.len()]);
        let evaluator = &Evaluator::new(Arc::clone(&model), sample.len());
        let screen = screen::choose(evaluator, None).unwrap();
        let bound =
            screen.bound_regions(evaluator, &[(0, 1.0)], run.query(), &[(0, eps)])[0][0].get();
        let inner = run.region.inner(&run.data, 0, eps).bounds;
        for end in [inner.low[0], inner.high[0]].into_iter().filter(|_| bound.is_finite()) {
            let x = [&[end], &sample[1..]].concat();
            assert!(is_below(bound, &exact_score(evaluator, &model, &x)), "seed {seed}");
            bounded += 1;
        }
    }
    assert!(bounded > 2000, "{bounded}");
}
