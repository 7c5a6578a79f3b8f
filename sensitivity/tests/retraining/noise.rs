//! The worst change, the flip of a vote and the end of the active set.

use svmcert_sensitivity::{ActiveSetSearch, Category, ScoreEstimate};

use crate::oracle::{Case, KERNELS, RBF, Table, assert_close, noise, sparse};

#[test]
fn retraining_on_the_worst_noise_moves_a_score_as_predicted() {
    for kernel in KERNELS {
        let (case, samples) = (Case::new(kernel, 3, 45, 3).weighted(), noise(9, 2, 4));
        let problem = case.problem();
        let estimates =
            problem.estimate(&sparse(&samples), &[0, 0], Some(ActiveSetSearch::Quick), &mut |_| ());
        for pair in estimates.unwrap().pairs {
            let solution = problem.solve(pair.classes).unwrap();
            let start = case.fit(pair.classes, 1e-3, None);
            let size = 0.5 * pair.active_set.unwrap().noise;
            for (x, estimate) in samples.iter().zip(&pair.scores) {
                let mut worst = case.gradient(&solution, x);
                let part = |row: usize| worst[row].iter().map(|value| value.abs()).sum::<f64>();
                let largest = (0..45).max_by(|&a, &b| part(a).total_cmp(&part(b))).unwrap();
                assert_eq!(estimate.rows[0], Some(largest as u32));
                worst.iter_mut().flatten().for_each(|value| *value = value.signum());
                let moved = case.moved(&worst, size);
                let change =
                    moved.score(&moved.exact(pair.classes, Some(&start)), x) - estimate.score;
                assert_close(&[size * estimate.slope.unwrap()], &[change], 0.05);
            }
        }
    }
}

#[test]
fn the_pruned_search_finds_the_first_change_of_the_active_set() {
    let cases = KERNELS.map(|kernel| Case::new(kernel, 2, 30, 6).weighted());
    let rare = KERNELS.map(|kernel| Case::new(kernel, 2, 66, 4).with_rare_features());
    for case in cases.iter().chain([&rare[0], &rare[3]]) {
        let solution = case.problem().solve((0, 1)).unwrap();
        let (jacobian, rows) = (solution.jacobian().unwrap(), solution.rows());
        let (count, features) = (case.points.len(), case.points[0].len());
        // The whole Jacobian of the constraints, from a product for each entry.
        let mut gradients: Table = vec![Vec::new(); rows.len()];
        for entry in 0..count * features {
            let mut direction = vec![vec![0.0; features]; count];
            direction[entry / features][entry % features] = 1.0;
            let rates = jacobian.directional(&sparse(&direction)).unwrap();
            (0..rows.len()).for_each(|at| gradients[at].push(rates.alpha[at] + rates.margins[at]));
        }
        let limit = |at: usize| {
            let room = match rows[at].category {
                Category::A => rows[at].alpha.min(rows[at].bound - rows[at].alpha),
                _ => rows[at].margin.abs(),
            };
            room / gradients[at].iter().map(|value| value.abs()).sum::<f64>()
        };
        let first = (0..rows.len()).min_by(|&a, &b| limit(a).total_cmp(&limit(b))).unwrap();
        let found = jacobian.active_set(ActiveSetSearch::Exact);
        assert_eq!((found.row, found.at_least), (rows[first].row, found.noise));
        assert_close(&[found.noise], &[limit(first)], 1e-9);

        let signs = gradients[first].chunks(features);
        let worst: Table =
            signs.map(|row| row.iter().map(|value| value.signum()).collect()).collect();
        let start = case.fit((0, 1), 1e-3, None);
        let is_free_after = |step: f64| {
            let fit = case.moved(&worst, step * found.noise).exact((0, 1), Some(&start));
            (1e-12..rows[first].bound - 1e-12).contains(&fit.beta[found.row as usize].abs())
        };
        let is_free = found.change[0] == Category::A;
        assert_eq!([is_free_after(0.9), is_free_after(-0.9)], [is_free; 2]);
        assert_ne!(is_free_after(1.1), is_free_after(-1.1));
        let until = |sign: f64| {
            let direction = worst.iter().map(|row| row.iter().map(|value| sign * value).collect());
            jacobian.directional(&sparse(&direction.collect::<Table>())).unwrap().holds_until
        };
        assert_close(&[until(1.0).min(until(-1.0))], &[found.noise], 1e-9);
    }
}

#[test]
fn a_label_flips_only_when_the_votes_allow_it() {
    let case = Case::new(RBF, 4, 16, 1);
    let (problem, model) = (case.problem(), case.model(1e-3));
    let mut needed_several = 0;
    for (scores, slopes) in noise(1, 300, 6).into_iter().zip(noise(2, 300, 6)) {
        let estimate = |at: usize| ScoreEstimate {
            score: scores[at],
            slope: Some(slopes[at].abs()),
            ..ScoreEstimate::default()
        };
        let estimates: Vec<_> = (0..6).map(estimate).collect();
        let winner = model.vote(scores.iter().copied());
        let turned = |set: u32| (0..6).filter(move |at| set >> at & 1 == 1);
        let flips = |&set: &u32| {
            model.vote((0..6).map(|at| if set >> at & 1 == 1 { -scores[at] } else { scores[at] }))
                != winner
        };
        let noise = |set| turned(set).map(|at| (scores[at] / slopes[at]).abs()).fold(0.0, f64::max);
        let expected = (0..64).filter(flips).map(noise).fold(f64::INFINITY, f64::min);
        let (class, found) = problem.flip_noise(&estimates);
        assert_eq!(class, winner);
        assert_close(&[found.unwrap()], &[expected], 1e-12);
        needed_several += usize::from((0..6).any(|at| noise(1 << at) < expected));
    }
    assert!(needed_several > 50);
}

#[test]
fn a_flip_is_unknown_only_where_a_pair_with_no_slope_matters() {
    let problem = Case::new(RBF, 3, 12, 1).problem();
    let flip = |slopes: [Option<f64>; 3]| {
        let scores = slopes.map(|slope| ScoreEstimate { score: 1.0, slope, ..Default::default() });
        problem.flip_noise(&scores).1
    };
    assert_eq!(flip([None, Some(2.0), Some(1.0)]), None);
    assert_eq!(flip([Some(4.0), Some(2.0), None]), Some(0.25));
}
