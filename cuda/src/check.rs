//! Tries the algebra on whole numbers, where any order of operations gives the exact result. A GPU
//! that gets one wrong is given up.

use std::sync::Arc;

use crate::product::TILE;
use crate::{Error, Gpu, Map, PANEL, Slopes, Vectors};

/// Numbers of both signs, up to `size`.
fn whole(count: usize, size: usize) -> Vec<f64> {
    let entry = |index: usize| ((index + 3).pow(2) * 7919 % (2 * size + 1)) as f64 - size as f64;
    (0..count).map(entry).collect()
}

/// The column-major matrix of Σₖ term(i, j, k).
fn sums([rows, columns, depth]: [usize; 3], term: impl Fn(usize, usize, usize) -> f64) -> Vec<f64> {
    let entry = |at: usize| (0..depth).map(|k| term(at % rows, at / rows, k)).sum();
    (0..rows * columns).map(entry).collect()
}

/// A call that does not run shows nothing.
fn expect(gpu: &Gpu, name: &'static str, exact: &[f64], call: impl Fn(&mut [f64]) -> Option<()>) {
    let mut found = vec![0.0; exact.len()];
    if call(&mut found).is_some() && found != exact {
        gpu.fail(Error::Disagreement(name));
    }
}

pub fn products(gpu: &Gpu) {
    // These sums need nearly every bit.
    let (m, n) = (19, TILE + 3);
    let (a, weights) = (whole(m * n, 4_000_000), whole(m, 11));
    let gram = sums([n, n, m], |i, j, k| a[i * m + k] * weights[k] * a[j * m + k]);
    expect(gpu, "products", &gram, |found| gpu.weighted_gram((&a, n), &weights, found));

    let (m, n) = (5, 3);
    let (a, weights, c) = (whole(m * n, 9), whole(n, 5), whole(m, 6));
    let g = sums([m, m, n], |i, j, k| a[k * m + i] * weights[k] * a[k * m + j]);
    let side = |column: usize, row: usize| a[column * m + row] * c[row];
    let form = sums([n, n, m * m], |i, j, k| side(i, k % m) * g[k] * g[k] * side(j, k / m));
    expect(gpu, "products", &form, |found| gpu.squared_gram_form(&a, &weights, &c, found));
}

pub fn factorisations(gpu: &Gpu) {
    let (n, mut l) = (PANEL + 3, whole((PANEL + 3).pow(2), 999));
    for (j, column) in l.chunks_mut(n).enumerate() {
        column[..j].fill(0.0);
        column[j] = column[j].abs() + 1.0;
    }
    let lower = sums([n, n, n], |i, j, k| if j <= i { l[k * n + i] * l[k * n + j] } else { 0.0 });
    expect(gpu, "factorisations", &l, |found| gpu.cholesky((&lower, n), found).map(drop));
    let x = whole(2 * n, 99);
    let b = sums([n, 2, n], |i, j, k| l[k * n + i] * x[j * n + k]);
    expect(gpu, "factorisations", &x, |found| gpu.solve_lower((&l, n), &b, found));
}

pub fn slopes(gpu: &Arc<Gpu>) {
    let (rows, columns) = ([2, 0, 1], [(3, 5.0, -7.0), (1, -2.0, 3.0)]);
    let (s, multiples, weights) = (whole(12, 999), whole(3, 50), whole(3, 9));
    let Some(vectors) = Vectors::upload(gpu, [3, 4], || s.clone()) else { return };
    let slopes = Slopes { rows: &rows, multiples: &multiples, columns: &columns };
    let shift = |i: usize, j: usize| multiples[i] * columns[j].2;
    let d =
        |i: usize, j: usize| s[4 * rows[i] as usize + columns[j].0] * columns[j].1 - shift(i, j);
    let maps: [fn(f64) -> f64; 3] = [|x| x, f64::abs, |x| x * x];
    for (map, f) in [Map::Plain, Map::Absolute, Map::Square].into_iter().zip(maps) {
        let excess = |i, j| f(d(i, j)) - f(-shift(i, j));
        let by_row = (sums([3, 1, 2], |i, _, j| excess(i, j)), None);
        let by_column = (sums([2, 1, 3], |j, _, i| weights[i] * excess(i, j)), Some(&weights[..]));
        for (exact, weights) in [by_row, by_column] {
            let call = || vectors.sums(slopes, map, weights);
            expect(gpu, "products", &exact, |found| call().map(|x| found.copy_from_slice(&x)));
        }
    }
    let gram = sums([2, 2, 3], |i, j, k| d(k, i) * weights[k] * d(k, j));
    expect(gpu, "products", &gram, |found| vectors.weighted_gram((slopes, None), &weights, found));
}
