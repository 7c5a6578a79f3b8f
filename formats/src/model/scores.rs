//! A model's scores, from the layouts that several formats share.

use svmcert_common::Expansion;

/// A one-class model as two classes, the first of which has all of the vectors.
pub(crate) fn one_class(vectors: usize) -> (Vec<String>, Vec<usize>) {
    (vec!["1".to_owned(), "-1".to_owned()], vec![vectors, 0])
}

/// A regressor's score, which has a coefficient for each vector.
pub(crate) fn regression(coefficients: &[f64], bias: f64) -> Vec<Expansion> {
    expansions(&[coefficients.len(), 0], &[bias], |vector, _| coefficients[vector])
}

/// The scores of a linear model whose `k`-th vector is the weights of its `k`-th score.
pub(crate) fn linear_scores(biases: &[f64]) -> Vec<Expansion> {
    let score = |(row, &bias)| Expansion { rows: vec![row], coefficients: vec![1.0], bias };
    (0..).zip(biases).map(score).collect()
}

/// The number of pairs of classes.
pub(crate) fn pair_count(classes: usize) -> usize {
    classes * classes.saturating_sub(1) / 2
}

/// Each pair's score, from LIBSVM's layout: class `c` has `counts[c]` vectors, and
/// `coefficient(vector, k)` is a vector's weight against the `k`-th of the other classes.
pub(crate) fn expansions(
    counts: &[usize],
    biases: &[f64],
    coefficient: impl Fn(usize, usize) -> f64,
) -> Vec<Expansion> {
    let mut starts = vec![0];
    counts.iter().enumerate().for_each(|(class, count)| starts.push(starts[class] + count));
    let members =
        |class: usize, other: usize| (starts[class]..starts[class + 1]).map(move |v| (v, other));
    let pairs = (0..counts.len()).flat_map(|a| (a + 1..counts.len()).map(move |b| (a, b)));
    let expansion = |((first, second), &bias): ((usize, usize), &f64)| {
        let terms = members(first, second - 1).chain(members(second, first));
        let weighted = terms.map(|(vector, other)| (vector as u32, coefficient(vector, other)));
        let (rows, coefficients) = weighted.filter(|term| term.1 != 0.0).unzip();
        Expansion { rows, coefficients, bias }
    };
    pairs.zip(biases).map(expansion).collect()
}
