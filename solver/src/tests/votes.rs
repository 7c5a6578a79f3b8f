//! Vote reasoning against every outcome of every pair.

use svmcert_common::{Kernel, Score};

use super::problems::Random;
use crate::property::{Excluded, PairFlip, WinCondition, deciding_score_ceiling};

/// Every way to give `pairs` scores a sign.
fn outcomes(pairs: usize) -> impl Iterator<Item = Vec<f64>> {
    (0..1 << pairs)
        .map(move |bits| (0..pairs).map(|k| if bits >> k & 1 == 1 { 1.0 } else { -1.0 }).collect())
}

#[test]
fn a_pattern_exists_exactly_when_an_allowed_outcome_changes_the_label() {
    let (mut random, mut robust) = (Random::new(4), 0);
    for _ in 0..1500 {
        let classes = random.pick(&[2, 3, 4, 5]);
        let model = random.model(Kernel::Linear, classes, 1, 1);
        let class = random.pick(&[0, 1, classes - 1]);
        let preference = random.vector(model.scores().len());
        let mut excluded: Vec<Vec<PairFlip>> = Vec::new();
        let patterns = |excluded: &[Vec<PairFlip>]| -> Vec<Vec<PairFlip>> {
            // A set may be proved twice.
            let sets = Excluded::new(classes, excluded.iter().chain(excluded).map(Vec::as_slice));
            let score = |flip: PairFlip| flip.score(&model, &preference);
            let pattern =
                |contest: WinCondition| contest.pattern(&sets, score, &mut 1_000_000).unwrap();
            WinCondition::all(&model, class).filter_map(pattern).collect()
        };
        // Rule out parts of patterns, as the solver does.
        for _ in 0..random.pick(&[0, 2, 5, 12]) {
            let Some(mut part) = patterns(&excluded).pop() else { break };
            let kept = random.pick(&part);
            part.retain(|&flip| flip == kept || random.signed() > 0.3);
            excluded.push(part);
        }
        let holds =
            |set: &[PairFlip], scores: &[f64]| set.iter().all(|u| u.score(&model, scores) < 0.0);
        let found = patterns(&excluded);
        for scores in outcomes(model.scores().len()) {
            let changes = model.vote(scores.iter().copied()) != class;
            let is_allowed = !excluded.iter().any(|set| holds(set, &scores));
            assert!(!(found.is_empty() && is_allowed && changes), "a label change was missed");
            assert!(changes || !found.iter().any(|pattern| holds(pattern, &scores)));
        }
        let contains =
            |pattern: &[PairFlip], set: &[PairFlip]| set.iter().all(|u| pattern.contains(u));
        assert!(!found.iter().any(|pattern| excluded.iter().any(|set| contains(pattern, set))));
        robust += usize::from(found.is_empty());
    }
    assert!((300..1200).contains(&robust), "{robust}");
}

#[test]
fn a_matrix_games_two_mixtures_meet_at_its_value() {
    let mut random = Random::new(10);
    for _ in 0..500 {
        let (components, count) = (random.pick(&[1, 2, 5, 20]), random.pick(&[1, 2, 7, 40]));
        let moves: Vec<_> = (0..count).map(|_| random.vector(components)).collect();
        let solution = crate::search::simplex::solve(&moves).unwrap();
        let mixed =
            |k: usize| moves.iter().zip(&solution.shares).map(|(m, share)| m[k] * share).sum();
        let ceiling = (0..components).map(mixed).fold(f64::MIN, f64::max);
        let floor = moves
            .iter()
            .map(|m| crate::algebra::simd::dot(m, &solution.weights))
            .fold(f64::MAX, f64::min);
        assert!((ceiling - solution.value).abs() < 1e-9 && (floor - solution.value).abs() < 1e-9);
    }
}

#[test]
fn the_deciding_score_and_the_certain_winner_agree_with_the_vote() {
    let mut random = Random::new(5);
    for _ in 0..500 {
        let classes = random.pick(&[2, 3, 4, 5]);
        let model = random.model(Kernel::Linear, classes, 1, 1);
        let scores = random.vector(model.scores().len());
        let enclosed =
            |error: f64| scores.iter().map(|&value| Score { value, error }).collect::<Vec<_>>();
        let winner = model.vote(scores.iter().copied());
        for class in 0..classes {
            assert_eq!(
                deciding_score_ceiling(&model, class, &enclosed(0.0)) > 0.0,
                class == winner
            );
        }
        assert_eq!(model.standings(&enclosed(0.0)).certain_winner(), Some(winner));
        if let Some(certain) = model.standings(&enclosed(0.3)).certain_winner() {
            for signs in outcomes(scores.len()) {
                let moved: Vec<f64> =
                    scores.iter().zip(signs).map(|(s, sign)| s + 0.3 * sign).collect();
                assert_eq!(model.vote(moved.into_iter()), certain);
            }
        }
    }
}

#[test]
fn the_deciding_score_is_how_far_scores_must_move_to_change_the_label() {
    let mut random = Random::new(6);
    for _ in 0..300 {
        let classes = random.pick(&[2, 3, 4, 5]);
        let model = random.model(Kernel::Linear, classes, 1, 1);
        let scores = random.vector(model.scores().len());
        let winner = model.vote(scores.iter().copied());
        let distance = |signs: Vec<f64>| {
            scores.iter().zip(signs).map(|(score, sign)| -score * sign).fold(0.0, f64::max)
        };
        let changes =
            outcomes(scores.len()).filter(|signs| model.vote(signs.iter().copied()) != winner);
        let least = changes.map(distance).fold(f64::INFINITY, f64::min);
        let exact: Vec<_> = scores.iter().map(|&value| Score { value, error: 0.0 }).collect();
        assert_eq!(deciding_score_ceiling(&model, winner, &exact), least.next_up());
    }
}
