//! The subgradient method: sound at every step count, and convergent to its dual's optimum.

use svmcert_common::{Bounds, Evaluator, Kernel, Method, Model, Settings};

use super::bounds::{for_cases, objective, workspace};
use super::problems::Random;
use super::runs::Run;
use crate::bound::subgradient::Sdver;
use crate::objective::{Objective, SharedModel};

fn ascend(objective: &Objective<'_>, bounds: &Bounds, max_steps: u64, rates: [f64; 2]) -> Sdver {
    let settings = Settings { max_steps, rates, ..Settings::default() };
    let (mut sdver, work) = (Sdver::new(), &mut workspace());
    while sdver.has_steps_left(&settings)
        && !sdver.advance(objective, bounds, f64::INFINITY, &settings, work)
    {}
    sdver
}

#[test]
fn the_bound_is_sound() {
    for_cases(21000..23000, 50, |case| {
        case.check("subgradient", ascend(&case.objective, &case.bounds, 600, [0.03, 1e-6]).best)
    });
}

/// The convex envelope of `phi` on an interval, at `z`: the lowest chord over it, from a grid.
fn envelope(phi: impl Fn(f64) -> f64, [low, high]: [f64; 2], z: f64) -> f64 {
    let chord = |a: f64, b: f64| {
        if a < b { phi(a) + (phi(b) - phi(a)) * (z - a) / (b - a) } else { phi(z) }
    };
    let shares = (0..=100).map(|k| f64::from(k) / 100.0);
    shares
        .map(|t| chord(low, z + t * (high - z)).min(chord(z - t * (z - low), high)))
        .fold(phi(z), f64::min)
}

/// The convex relaxation whose minimum is the dual's optimum, written from the network's layers.
fn relaxed_score(model: &Model, Bounds { low, high }: &Bounds, x: &[f64]) -> f64 {
    let (pair, kernel) = (&model.scores()[0], model.kernel());
    let term = |(row, a): (usize, f64)| {
        let s = model.vectors().row(row).to_dense(x.len());
        let sum = |part: &dyn Fn(usize) -> f64| (0..x.len()).map(part).sum::<f64>();
        let Kernel::Rbf { gamma } = kernel else {
            let ends = [f64::min, f64::max].map(|end| sum(&|j| end(s[j] * low[j], s[j] * high[j])));
            return envelope(|dot| a * kernel.value(dot), ends, sum(&|j| s[j] * x[j]));
        };
        let nearest = sum(&|j| (s[j].clamp(low[j], high[j]) - s[j]).powi(2));
        let farthest = sum(&|j| (s[j] - low[j]).max(high[j] - s[j]).powi(2));
        let slack = if a > 0.0 { sum(&|j| (x[j] - low[j]) * (high[j] - x[j])) } else { 0.0 };
        envelope(
            |d| a * (-gamma * d).exp(),
            [nearest, farthest],
            sum(&|j| (x[j] - s[j]).powi(2)) + slack,
        )
    };
    pair.terms().map(term).sum::<f64>() + pair.bias
}

#[test]
fn the_bound_converges_to_the_optimum_at_any_scale() {
    let kernels = [
        Kernel::Linear,
        Kernel::Polynomial { gamma: 1.0, coef0: 0.5, degree: 2 },
        Kernel::Polynomial { gamma: 1.0, coef0: -0.2, degree: 3 },
        Kernel::Polynomial { gamma: 0.7, coef0: 0.0, degree: 4 },
        Kernel::Sigmoid { gamma: 2.0, coef0: -0.3 },
        Kernel::Rbf { gamma: 1.0 },
    ];
    for (seed, kernel) in (0..).zip(kernels) {
        for scale in [1e-9, 1.0, 1e9] {
            let mut random = Random::new(seed);
            let model = random.model(kernel, 2, 14, 2);
            // A bias that keeps the bound negative, so that the ascent runs to its end.
            let mut pair = model.scores()[0].clone();
            pair.bias = -20.0 * scale;
            pair.coefficients.iter_mut().for_each(|a| *a *= scale);
            let vectors: Vec<_> = model.vectors().iter().map(|row| row.to_dense(2)).collect();
            let model = super::problems::build(kernel, 2, &vectors, vec![pair]);
            let bounds = Bounds { low: vec![-0.1, 0.1], high: vec![0.5, 0.7] };
            let relaxed = |x: &[f64]| relaxed_score(&model, &bounds, x);
            let optimum = relaxed(&random.minimiser(&bounds, relaxed));

            let shared = SharedModel::new(Evaluator::new(model.clone(), 2));
            let objective = objective(&shared, 1.0, &bounds);
            let best = ascend(&objective, &bounds, 50_000, Settings::default().rates).best.get();
            assert!(
                best <= optimum && optimum - best < 1e-3 * scale,
                "{kernel:?}: {best} for {optimum}"
            );
        }
    }
}

#[test]
fn an_interrupted_run_repeats_an_uninterrupted_one() {
    let mut random = Random::new(9);
    let model = random.model(Kernel::Rbf { gamma: 1.0 }, 3, 12, 3);
    let points: Vec<_> = (0..12).map(|_| random.vector(3)).collect();
    let mut run = Run::new(model, &points, &[0.05, 0.15, 0.3]);
    run.settings = Settings { method: Method::Subgradient, max_steps: 50_000, ..run.settings };
    let (interrupted, stops) = run.findings_with_stops();
    assert_eq!(interrupted, run.findings());
    let verdicts: Vec<_> =
        interrupted.iter().flat_map(|f| f.attempts()).map(|a| a.verdict.name()).collect();
    assert!(
        stops > 10 && verdicts.contains(&"robust") && verdicts.contains(&"unknown"),
        "{stops} {verdicts:?}"
    );
}
