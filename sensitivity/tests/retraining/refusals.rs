//! Training sets and costs that are not the model's, and costs that can be inferred.

use svmcert_sensitivity::{Category, CostOrigin, Error, Problem, Training};

use crate::oracle::{Case, RBF};

#[test]
fn other_rows_are_refused() {
    let case = Case::new(RBF, 2, 40, 2);
    let (model, solution) = (case.model(1e-3), case.problem().solve((0, 1)).unwrap());
    let first = |category| solution.rows().iter().find(|row| row.category == category).unwrap().row;
    let (free, idle) = (first(Category::A), first(Category::B));
    let refusal = |change: &dyn Fn(&mut Case)| {
        let mut other = case.clone();
        change(&mut other);
        other.solve(&model, &other.training()).err()
    };
    let changed = refusal(&|case| case.points[free as usize][0] += 1e-3);
    assert!(matches!(changed, Some(Error::MissingVector { .. })));
    let scaled = refusal(&|case| *case = case.moved(&case.points, 0.01));
    assert!(matches!(scaled, Some(Error::MissingVector { .. })));
    let flipped = refusal(&|case| case.labels[free as usize] ^= 1);
    assert!(matches!(flipped, Some(Error::OtherLabel { row, .. }) if row == free));
    let flipped = refusal(&|case| case.labels[idle as usize] ^= 1);
    assert!(matches!(flipped, Some(Error::ExtraRow { row, .. }) if row == idle));
    let extra = refusal(&|case| case.push(vec![0.0, 0.9, 0.0, 0.0], 0));
    assert!(matches!(extra, Some(Error::ExtraRow { row: 40, .. })));
    assert!(matches!(refusal(&|case| case.cost = 2.0), Some(Error::AboveBound { .. })));
    assert!(matches!(refusal(&|case| case.cost = 4.0), Some(Error::BelowBound { .. })));
    assert!(matches!(refusal(&|case| case.weights[0] = -1.0), Some(Error::Invalid(_))));
    let reordered = |case: &mut Case| {
        case.points.reverse();
        case.labels.reverse();
    };
    assert_eq!(refusal(&reordered), None);
}

#[test]
fn costs_are_inferred_from_vectors_at_their_bounds() {
    let costs = |case: &Case| {
        let training = Training { weights: Some(case.weights.clone()), ..Training::default() };
        let problem = Problem::new(case.model(1e-3), &case.data(), &training, None).unwrap();
        assert!(problem.solve((0, 1)).unwrap().jacobian().is_ok());
        let rounded = |value: f64| (value * 1e9).round() / 1e9;
        problem.costs().iter().map(|cost| (rounded(cost.value), cost.origin)).collect::<Vec<_>>()
    };
    let inferred = |value| (value, CostOrigin::Inferred);
    assert_eq!(costs(&Case::new(RBF, 3, 90, 2).weighted()), [3.0, 7.5, 3.0].map(inferred));

    let separable = Case { cost: 1e6, ..Case::new(RBF, 2, 20, 2) };
    assert_eq!(costs(&separable), [(f64::INFINITY, CostOrigin::Unknown); 2]);

    let mut apart = Case::new(RBF, 3, 60, 2);
    apart.points.iter_mut().skip(2).step_by(3).for_each(|point| point[2] += 9.0);
    assert_eq!(costs(&apart), [inferred(3.0), inferred(3.0), (3.0, CostOrigin::Assumed)]);
}

#[test]
fn sample_weights_cannot_be_left_out() {
    let case = Case::new(RBF, 2, 40, 2).weighted();
    assert!(case.solve(&case.model(1e-3), &Training::default()).is_err());
}
