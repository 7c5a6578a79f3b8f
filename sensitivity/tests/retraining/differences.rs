//! Derivatives against central differences.

use std::sync::Arc;

use svmcert_common::{Kernel, Model, Parts, Pipeline, Step};
use svmcert_sensitivity::{Category, PairSolution, Problem, Training, kernel_inputs};

use crate::oracle::{Case, Fit, KERNELS, RBF, Table, assert_close, dot, noise, sparse};

const STEP: f64 = 1e-6;
const AGREEMENT: f64 = 1e-5;

/// The oracle's solution, found from the one under test so that it is the same local minimum.
fn retrained(case: &Case, pair: (usize, usize), solution: &PairSolution) -> Fit {
    let mut beta = vec![0.0; case.labels.len()];
    solution.rows().iter().for_each(|row| beta[row.row as usize] = row.sign * row.alpha);
    let start = Fit { beta, bias: 0.0 };
    case.exact(pair, matches!(case.kernel, Kernel::Sigmoid { .. }).then_some(&start))
}

fn difference(
    (case, pair, fit): (&Case, (usize, usize), &Fit),
    direction: &Table,
    read: impl Fn(&Case, &Fit) -> Vec<f64>,
) -> Vec<f64> {
    let [ahead, behind] = [STEP, -STEP].map(|step| {
        let moved = case.moved(direction, step);
        read(&moved, &moved.exact(pair, Some(fit)))
    });
    ahead.iter().zip(behind).map(|(ahead, behind)| (ahead - behind) / (2.0 * STEP)).collect()
}

/// Checks α, b, g, ψ and a score along random directions.
fn check_products(case: &Case) {
    let (problem, rows, features) = (case.problem(), case.points.len(), case.points[0].len());
    for &pair in problem.pairs() {
        let solution = problem.solve(pair).unwrap();
        let (fit, members) = (retrained(case, pair, &solution), solution.rows());
        let state = |case: &Case, fit: &Fit| {
            let mut values = vec![fit.bias];
            for row in members {
                let margin = row.sign * case.score(fit, &case.points[row.row as usize]) - 1.0;
                values.extend([
                    fit.beta[row.row as usize].abs(),
                    margin.max(0.0),
                    (-margin).max(0.0),
                ]);
            }
            values
        };
        let ours = |bias: f64, parts: &dyn Fn(usize) -> (f64, f64)| {
            let mut values = vec![bias];
            for (at, row) in members.iter().enumerate() {
                values.push(parts(at).0);
                values.extend(row.multipliers(parts(at).1));
            }
            values
        };
        let refined = ours(solution.bias(), &|at| (members[at].alpha, members[at].margin));
        assert_close(&refined, &state(case, &fit), 1e-9);

        let (direction, x) = (noise(7, rows, features), noise(8, 1, features).remove(0));
        let rates = solution.jacobian().unwrap().directional(&sparse(&direction)).unwrap();
        let expected = difference((case, pair, &fit), &direction, state);
        assert_close(
            &ours(rates.bias, &|at| (rates.alpha[at], rates.margins[at])),
            &expected,
            AGREEMENT,
        );

        let found = dot(&case.gradient(&solution, &x).concat(), &direction.concat());
        let expected =
            difference((case, pair, &fit), &direction, |case, fit| vec![case.score(fit, &x)]);
        assert_close(&[found], &expected, AGREEMENT);
    }
}

#[test]
fn every_entry_of_a_gradient_matches() {
    for kernel in KERNELS {
        let case = Case { cost: 1.0, ..Case::new(kernel, 2, 32, 2).weighted() };
        let (solution, x) = (case.problem().solve((0, 1)).unwrap(), [0.3, -0.2, 0.0, 0.7]);
        let fit = retrained(&case, (0, 1), &solution);
        let entry = |at: usize| {
            let mut direction = vec![vec![0.0; 4]; 32];
            direction[at / 4][at % 4] = 1.0;
            difference((&case, (0, 1), &fit), &direction, |case, fit| vec![case.score(fit, &x)])[0]
        };
        let expected: Vec<f64> = (0..32 * 4).map(entry).collect();
        assert_close(&case.gradient(&solution, &x).concat(), &expected, AGREEMENT);
        for category in [Category::A, Category::B, Category::C] {
            assert!(solution.rows().iter().any(|row| row.category == category), "{kernel:?}");
        }
    }
}

#[test]
fn products_match_with_weights_and_several_classes() {
    for kernel in KERNELS {
        check_products(&Case::new(kernel, 2, 40, 2));
        check_products(&Case::new(kernel, 4, 60, 3).weighted());
    }
}

#[test]
fn products_match_with_rare_features() {
    for kernel in KERNELS {
        check_products(&Case::new(kernel, 2, 70, 4).weighted().with_rare_features());
    }
}

#[test]
fn every_piece_of_a_sparse_gradient_matches_the_product_along_it() {
    for kernel in KERNELS {
        let case = Case { cost: 0.1, ..Case::new(kernel, 2, 150, 4).with_rare_features() };
        let (solution, features) = (case.problem().solve((0, 1)).unwrap(), case.points[0].len());
        let jacobian = solution.jacobian().unwrap();
        assert!(jacobian.support().len() > 64, "{kernel:?}");
        // The margin of a row that is no support vector is a score, if the row itself stays.
        let at = solution.rows().iter().position(|row| row.category == Category::B).unwrap();
        let (gradient, sign) =
            (case.gradient(&solution, &case.points[at]), solution.rows()[at].sign);
        for &vector in jacobian.support() {
            let mut direction = vec![vec![0.0; features]; 150];
            direction[vector] = noise(vector as u64, 1, features).remove(0);
            let expected = sign * jacobian.directional(&sparse(&direction)).unwrap().margins[at];
            assert!((dot(&gradient[vector], &direction[vector]) - expected).abs() < 1e-9);
        }
    }
}

#[test]
fn rbf_is_as_exact_far_from_the_origin() {
    let (near, x) = (Case::new(RBF, 2, 40, 2), [0.3, -0.2, 0.1, 0.7]);
    let far = near.moved(&vec![vec![1.0; 4]; 40], 1e4);
    let gradient = |case: &Case, shift: f64| {
        case.gradient(&case.problem().solve((0, 1)).unwrap(), &x.map(|x| x + shift)).concat()
    };
    assert_close(&gradient(&far, 1e4), &gradient(&near, 0.0), 1e-8);
}

#[test]
fn a_loose_solution_is_refined_to_another_active_set() {
    // There are more rows than refinement starts with.
    for kernel in [Kernel::Linear, RBF] {
        let case = Case::new(kernel, 2, 420, 5);
        let (model, fit) = (case.model(0.8), case.fit((0, 1), 1e-9, None));
        let solution = case.solve(&model, &Training { tolerance: 0.8, ..case.training() }).unwrap();
        let alpha: Vec<f64> = solution.rows().iter().map(|row| row.alpha).collect();
        assert_ne!(alpha.iter().filter(|&&alpha| alpha > 0.0).count(), model.vectors().len());
        assert_close(&alpha, &fit.beta.iter().map(|beta| beta.abs()).collect::<Vec<_>>(), 1e-6);
        assert!(solution.jacobian().is_ok() && solution.moved() > 0.01);
    }
}

#[test]
fn derivatives_are_in_the_units_before_a_scaler() {
    let (scaled, scales) = (Case::new(RBF, 2, 40, 2), [2.0, -0.5, 8.0, 1.0]);
    // The user's features are an unused one, and then the kernel's in reverse.
    let unscale = |z: &Vec<f64>| {
        (0..5).map(|at| if at == 0 { 9.0 } else { z[4 - at] * scales[4 - at] - 3.0 }).collect()
    };
    let raw = Case { points: scaled.points.iter().map(unscale).collect(), ..scaled.clone() };
    let steps = vec![Step::Add(vec![3.0; 4]), Step::Divide(scales.into())];
    let pipeline =
        Some(Pipeline { lookups: Vec::new(), columns: vec![4, 3, 2, 1], steps, projection: None });
    let model = Arc::new(
        Model::try_from(Parts { pipeline, ..scaled.model(1e-3).parts().clone() }).unwrap(),
    );
    let problem = Problem::new(Arc::clone(&model), &raw.data(), &raw.training(), None).unwrap();
    let (solution, z) = (problem.solve((0, 1)).unwrap(), vec![0.3, -0.2, 0.1, 0.7]);
    let inputs = kernel_inputs(&model, &sparse(&[unscale(&z)])).unwrap();

    let direction = noise(7, 40, 5);
    let carried = direction.iter().map(|row| (0..4).map(|at| row[4 - at] / scales[at]).collect());
    let fit = scaled.exact((0, 1), None);
    let read = |case: &Case, fit: &Fit| vec![case.score(fit, &z), fit.bias];
    let expected = difference((&scaled, (0, 1), &fit), &carried.collect(), read);
    let gradient = raw.gradient(&solution, &inputs.row(0).to_dense(5));
    let rates = solution.jacobian().unwrap().directional(&sparse(&direction)).unwrap();
    assert_close(&[dot(&gradient.concat(), &direction.concat()), rates.bias], &expected, AGREEMENT);
}
