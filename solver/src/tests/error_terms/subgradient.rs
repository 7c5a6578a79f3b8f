//! The subgradient method's dual, at multipliers that its search would seldom reach.

use std::sync::Arc;

use svmcert_common::{Bounds, Evaluator, Kernel};

use super::{abs, corners, dot, expansion, is_between, sum};
use crate::bound::subgradient::network::{Below, Multipliers, Network};
use crate::objective::SharedModel;
use crate::tests::bounds::{exact_score, objective, workspace};
use crate::tests::oracle::{self, Real, is_below, power, real};
use crate::tests::problems::Random;

/// A network, and its multipliers at zero.
fn network(shared: &SharedModel, bounds: &Bounds) -> (Network, Multipliers) {
    let network = Network::new(&objective(shared, 1.0, bounds), bounds, &mut workspace());
    let mut multipliers = Multipliers::default();
    network.prepare(&mut multipliers);
    (network, multipliers)
}

#[test]
fn the_network_holds_at_any_size() {
    let mut tight = 0;
    for seed in 53000..54500 {
        let (model, bounds) = Random::new(seed).uneven_problem();
        let shared = SharedModel::new(Evaluator::new(Arc::clone(&model), bounds.low.len()));
        let (network, multipliers) = network(&shared, &bounds);
        let bound = network.bound(&multipliers).get();
        for x in corners(&bounds).filter(|_| bound.is_finite()) {
            let exact = exact_score(&shared.evaluator, &model, &x);
            assert!(is_below(bound, &exact), "seed {seed}");
            tight += usize::from(exact.to_f64().value() - bound <= 1e-9 * bound.abs());
            let Kernel::Rbf { gamma } = model.kernel() else { continue };
            for (i, s) in model.vectors().iter().enumerate() {
                let steps = s.to_dense(x.len()).into_iter().zip(&x);
                let exponent = real(-gamma) * sum(steps.map(|(s, &x)| power(real(s) - real(x), 2)));
                let (low, high) = (network.terms.low[i], network.terms.high[i]);
                assert!(is_between(low, high, &exponent), "seed {seed}");
            }
        }
    }
    assert!(tight > 1000, "{tight}");
}

/// With h(z) = z, every minimum in the dual is at an end of its interval.
#[test]
fn the_bound_is_at_most_the_exact_dual_of_the_last_layer() {
    let (mut random, kernel) =
        (Random::new(54500), Kernel::Polynomial { gamma: 1.0, coef0: 0.0, degree: 1 });
    for _ in 0..2000 {
        // Next to a bias of one, small terms round to either side of a power of two.
        let (size, bias) = random.pick(&[(1.0, 0.0), (1.0, 0.0), (6e-16, 1.0)]);
        let (vectors, weights) = ([(); 3].map(|()| random.vector(1)), random.sized_vector(3, size));
        let model = expansion(kernel, &vectors, weights.clone(), bias);
        let bounds = Bounds { low: vec![-0.25], high: vec![0.75] };
        let (network, mut multipliers) =
            network(&SharedModel::new(Evaluator::new(model, 1)), &bounds);
        let large = random.pick(&[[1e9, 0.0], [0.0, 1e9]]);

        let (mut dual, mut pull) = (real(bias), real(0.0));
        for (i, &w) in weights.iter().enumerate() {
            let far = large.map(|size| (size * random.signed()) as f32);
            let [mu, lambda] = if bias == 0.0 { far } else { [-w.signum() as f32; 2] };
            let units = &mut multipliers.last[0];
            (units.mu.value.0[i], units.lambda.value.0[i]) = (mu, lambda);
            let mu = real(f64::from(mu) * network.scales[i]);
            let (lambda, origin) = (real(f64::from(lambda) * w.abs()), real(network.origins[i]));
            let least = |value: &dyn Fn(Real) -> Real| {
                value(real(network.terms.low[i])).min(value(real(network.terms.high[i])))
            };
            dual += least(&|x| (real(w) + &lambda) * x)
                + least(&|z| &mu * (&z - &origin) - &lambda * z);
            pull += mu * real(vectors[i][0] * 0.5_f64.next_up());
        }
        assert!(is_below(network.bound(&multipliers).get(), &(dual - abs(pull))));
    }
}

#[test]
fn the_bound_is_at_most_the_exact_dual_of_the_squares() {
    let mut random = Random::new(54501);
    for _ in 0..100 {
        let (vectors, weights) = ([(); 5].map(|()| random.vector(1)), random.vector(5));
        let model = expansion(Kernel::Rbf { gamma: 0.7 }, &vectors, weights.clone(), 0.0);
        let bounds = Bounds { low: vec![0.0], high: vec![0.3] };
        let (network, mut multipliers) =
            network(&SharedModel::new(Evaluator::new(model, 1)), &bounds);
        let Below::Squares(squares) = &network.below else { panic!("{network:?}") };

        let (mut dual, mut pulls) = (real(0.0), Vec::new());
        for (i, &w) in weights.iter().enumerate() {
            let mu = (1e9 * random.signed()) as f32;
            multipliers.first[0].mu.value.0[i] = mu;
            pulls.push(f64::from(mu) * network.scales[i]);
            let worst = if w > 0.0 { network.terms.low[i] } else { network.terms.high[i] };
            dual += real(w) * oracle::exp(real(worst));
        }
        let fall = sum(pulls.iter().map(|mu| real(mu.abs()))) + abs(dot(&pulls, &[1.0; 5]));
        let dual = dual - real(squares.radii[0]) * fall;
        assert!(is_below(network.bound(&multipliers).get(), &dual));
    }
}
