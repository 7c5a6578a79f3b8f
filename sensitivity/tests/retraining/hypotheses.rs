//! Solutions that are not differentiable.

use svmcert_common::{Expansion, Kernel, Model, ZeroVote};
use svmcert_sensitivity::{ActiveSetSearch, Category, Hypothesis, NotDifferentiable};

use crate::oracle::{Case, RBF, dot, noise, sparse};

fn failure(case: &Case) -> Option<NotDifferentiable> {
    case.problem().solve((0, 1)).unwrap().jacobian().err().cloned()
}

/// The failure of a model whose vectors are the first rows.
fn failure_of(case: &Case, beta: &[f64], bias: f64) -> NotDifferentiable {
    let score =
        Expansion { rows: (0..beta.len() as u32).collect(), coefficients: beta.into(), bias };
    let (classes, vectors) = (vec!["0".into(), "1".into()], sparse(&case.points[..beta.len()]));
    let model = Model::new(case.kernel, classes, vectors, vec![score], ZeroVote::Second).unwrap();
    case.solve(&model.into(), &case.training()).unwrap().jacobian().unwrap_err().clone()
}

fn by_hand(kernel: Kernel, rows: &[([f64; 2], usize)]) -> Case {
    let mut case = Case { cost: 100.0, ..Case::new(kernel, 2, 0, 0) };
    rows.iter().for_each(|&(point, label)| case.push(point.into(), label));
    case
}

#[test]
fn duplicates_matter_only_on_the_margin() {
    let case = Case { cost: 1.0, ..Case::new(RBF, 2, 40, 2) };
    let solution = case.problem().solve((0, 1)).unwrap();
    let twice = |category: Category| {
        let rows = solution.rows().iter().filter(|row| row.category == category);
        let row = rows.max_by(|a, b| a.margin.abs().total_cmp(&b.margin.abs())).unwrap().row;
        let mut case = case.clone();
        case.push(case.points[row as usize].clone(), case.labels[row as usize]);
        (row, failure(&case))
    };
    let (row, found) = twice(Category::A);
    assert_eq!(
        found,
        Some(NotDifferentiable { hypothesis: Hypothesis::DuplicateRows, rows: vec![row, 40] })
    );
    assert_eq!((twice(Category::B).1, twice(Category::C).1), (None, None));
}

#[test]
fn duplicates_that_share_their_weight_are_all_named() {
    let single = Case { cost: 2.0, ..Case::new(RBF, 2, 40, 2) };
    let (fit, mut case) = (single.exact((0, 1), None), Case { cost: 1.0, ..single.clone() });
    (0..40).for_each(|row| case.push(single.points[row].clone(), single.labels[row]));
    let halves: Vec<f64> = fit.beta.repeat(2).iter().map(|beta| beta / 2.0).collect();
    let free = (0..40).filter(|&row| (1e-9..2.0 - 1e-9).contains(&fit.beta[row as usize].abs()));
    let found = failure_of(&case, &halves, fit.bias);
    assert_eq!(found.hypothesis, Hypothesis::DuplicateRows);
    assert_eq!(found.rows, free.flat_map(|row: u32| [row, row + 40]).collect::<Vec<_>>());
}

#[test]
fn other_pairs_still_report() {
    let mut case = Case::new(RBF, 3, 45, 2);
    let problem = case.problem();
    let [first, second] = [(0, 1), (0, 2)].map(|pair| problem.solve(pair).unwrap());
    let is_free =
        |row: &&svmcert_sensitivity::TrainingRow| row.category == Category::A && row.sign > 0.0;
    let is_idle = |row| second.rows().iter().any(|it| (it.row, it.category) == (row, Category::B));
    let row = first.rows().iter().filter(is_free).find(|row| is_idle(row.row)).unwrap().row;
    case.push(case.points[row as usize].clone(), 0);

    let samples = sparse(&noise(1, 1, 4));
    let found =
        case.problem().estimate(&samples, &[0], Some(ActiveSetSearch::Quick), &mut |_| ()).unwrap();
    let reports = found.pairs.iter().map(|pair| {
        [pair.failure.is_none(), pair.scores[0].slope.is_some(), pair.active_set.is_some()]
    });
    assert_eq!(reports.collect::<Vec<_>>(), [[false; 3], [true; 3], [true; 3]]);
}

#[test]
fn too_many_rows_on_a_linear_margin_are_named() {
    let rows =
        [([1.0, 1.0], 0), ([1.0, -2.0], 0), ([-1.0, 0.5], 1), ([-1.0, -1.0], 1), ([4.0, 0.0], 0)];
    let case = by_hand(Kernel::Linear, &rows);
    let expected =
        NotDifferentiable { hypothesis: Hypothesis::LinearDependence, rows: vec![0, 1, 2, 3] };
    assert_eq!(failure_of(&case, &[0.25, 0.25, -1.0 / 6.0, -1.0 / 3.0], 0.0), expected);
}

#[test]
fn a_row_on_the_margin_with_no_weight_in_the_solution_is_named() {
    let case = by_hand(Kernel::Linear, &[([1.0, 0.0], 0), ([-1.0, 0.0], 1), ([1.0, 3.0], 0)]);
    let expected =
        NotDifferentiable { hypothesis: Hypothesis::StrictComplementarity, rows: vec![2] };
    assert_eq!(failure(&case), Some(expected));
}

#[test]
fn a_small_cost_leaves_no_free_vector() {
    let case = Case { cost: 1e-3, ..Case::new(RBF, 2, 20, 1) };
    assert_eq!(failure(&case).unwrap().hypothesis, Hypothesis::NoFreeVector);
}

#[test]
fn a_saddle_point_of_the_sigmoid_kernel_is_not_a_minimum() {
    let kernel = Kernel::Sigmoid { gamma: 1.0, coef0: 0.0 };
    let case = by_hand(kernel, &[([0.5, -0.5], 0), ([1.0, -1.5], 0), ([2.0, 0.5], 1)]);
    let k = |a: usize, b: usize| dot(&case.points[a], &case.points[b]).tanh();
    // The dual's Hessian, once the third coefficient is written as minus the others' sum.
    let h = |a: usize, b: usize| k(a, b) - k(a, 2) - k(2, b) + k(2, 2);
    let determinant = h(0, 0) * h(1, 1) - h(0, 1).powi(2);
    assert!(determinant < 0.0);
    let [a, b] = [h(1, 1), h(0, 0)].map(|other| 2.0 * (other - h(0, 1)) / determinant);
    let bias = -1.0 - a * k(0, 2) - b * k(1, 2) + (a + b) * k(2, 2);
    assert_eq!(failure_of(&case, &[a, b, -a - b], bias).hypothesis, Hypothesis::NotAMinimum);
}
