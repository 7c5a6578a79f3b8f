//! The ladder's products and factorisations.

use std::sync::{Arc, Barrier};

use svmcert_common::SparseRows;

use super::with_gpu;
use crate::Gpu;
use crate::algebra::{Algebra, Columns, GpuVectors, Matrix, Slopes};
use crate::tests::oracle::{Real, real};
use crate::tests::problems::Random;

fn whole(random: &mut Random, count: usize) -> Vec<f64> {
    (0..count).map(|_| (4.0 * random.signed()).round()).collect()
}

fn matrix<'a>(algebra: &'a Algebra, rows: usize, entries: &[f64]) -> Matrix<'a> {
    let mut matrix = algebra.matrix(rows, entries.len() / rows);
    matrix.entries_mut().copy_from_slice(entries);
    matrix
}

fn lower(matrix: &Matrix<'_>) -> Vec<f64> {
    matrix.each_column().enumerate().flat_map(|(j, column)| column[j..].to_vec()).collect()
}

fn columns(gpu: Option<&GpuVectors>, vectors: &SparseRows, rows: &[u32]) -> Columns {
    let own: Vec<_> = rows.iter().map(|&row| (vectors.row(row as usize), 1.0)).collect();
    let mut columns = Columns::new(&own, vectors.width());
    gpu.inspect(|gpu| gpu.serve(&mut columns, vectors, rows));
    columns
}

/// A D of n columns, with a shift and a row given outright, from numbers that `draw` gives.
fn slopes(columns: &Columns, n: usize, mut draw: impl FnMut(usize) -> Vec<f64>) -> Slopes<'_> {
    let mut slopes = Slopes::new(columns, (0..n).map(|j| j + j / 3).collect(), draw(n));
    (slopes.shift, slopes.multiples) = (draw(n), draw(columns.rows));
    slopes.multiples[columns.rows - 1] = 0.0;
    slopes.dense_row = Some((columns.rows - 1, draw(n)));
    slopes
}

fn vector_products(slopes: &Slopes<'_>, y: &[f64], weights: &[f64]) -> Vec<Vec<f64>> {
    vec![
        slopes.times(y),
        slopes.absolute_times(&y.iter().map(|y| y.abs()).collect::<Vec<_>>()),
        slopes.vectors.times(y),
        slopes.transposed_times(weights),
        slopes.absolute_transposed_times(weights),
        slopes.squared_transposed_times(weights),
    ]
}

/// Every operation, for about m terms and n features. The numbers are small and whole, and the pivots
/// are powers of two, so both devices are exact.
pub fn exact_results(gpu: Option<&Arc<Gpu>>, [m, n]: [usize; 2], seed: u64) -> Vec<Vec<f64>> {
    let (random, algebra) = (&mut Random::new(seed), Algebra::new(gpu.cloned()));
    let vectors = SparseRows::from_dense((0..2 * m).map(|_| whole(random, 2 * n))).unwrap();
    let rows: Vec<u32> = (0..m as u32 / 8 * 8 + 3).map(|i| i + i / 2).collect();
    let columns = columns(gpu.map(GpuVectors::new).as_ref(), &vectors, &rows);
    let slopes = slopes(&columns, n, |count| whole(random, count));
    let (y, weights) = (whole(random, n), whole(random, columns.rows));
    let mut results = vector_products(&slopes, &y, &weights);

    let dense = slopes.to_dense(&algebra);
    let gram = slopes.weighted_gram_on_gpu(&weights, usize::MAX, &algebra);
    results.push(gram.unwrap_or_else(|| dense.weighted_gram(&weights)).entries().to_vec());
    results.push(dense.weighted_gram(&weights).entries().to_vec());
    let small = matrix(&algebra, columns.rows, &whole(random, columns.rows * n));
    results.push(small.squared_gram_form(&y, &weights, || false).unwrap().entries().to_vec());

    let mut factor = matrix(&algebra, n, &whole(random, n * n));
    for (j, column) in factor.each_column_mut().enumerate() {
        column[..j].fill(0.0);
        column[j] = random.pick(&[1.0, 2.0, 8.0]);
    }
    let times = |x: &[f64]| -> Vec<f64> {
        (0..n).map(|i| factor.each_column().zip(x).map(|(l, x)| l[i] * x).sum()).collect()
    };
    let square: Vec<f64> = factor.transposed().each_column().flat_map(times).collect();
    let found = matrix(&algebra, n, &square).cholesky().unwrap();
    assert!(lower(&found) == lower(&factor));
    let x = whole(random, m * n);
    let mut solved: Vec<f64> = x.chunks(n).flat_map(times).collect();
    found.solve_lower(&mut solved);
    assert!(solved == x);
    results
}

/// The sides are ragged, and span several tiles, panels, blocks of rows, and strips of G.
#[test]
#[ignore = "needs a driver"]
fn every_operation_is_exact_across_tiles() {
    for (seed, shape) in (0..).zip([[3, 1], [8, 32], [300, 171], [2060, 2]]) {
        with_gpu(|gpu| {
            let (calls, found) = (gpu.calls(), exact_results(Some(gpu), shape, seed));
            for (at, expected) in exact_results(None, shape, seed).iter().enumerate() {
                assert!(found[at] == *expected, "operation {at} at {shape:?}");
            }
            // Seven calls test the vectors' kernels.
            assert_eq!(gpu.calls() - calls, 7 + 11);
        });
    }
}

/// Asserts that Σ a·b is within that many roundings of `expected`, relative to Σ|a·b|.
fn assert_within(roundings: usize, products: impl Iterator<Item = (f64, f64)>, expected: f64) {
    let (mut miss, mut size): (Real, f64) = (-real(expected), 0.0);
    products.for_each(|(a, b)| (miss, size) = (&miss + real(a) * real(b), size + (a * b).abs()));
    assert!(miss.to_f64().value().abs() <= 0.501 * roundings as f64 * f64::EPSILON * size);
}

/// Callers charge twice these bounds. The matrix is nearly singular, with rows of many sizes.
#[test]
#[ignore = "needs a driver"]
fn the_factorisation_and_the_solve_keep_highams_bounds() {
    with_gpu(|gpu| {
        let (n, mut random, algebra) = (70, Random::new(1), Algebra::new(Some(Arc::clone(gpu))));
        let mut root = matrix(&algebra, n - 5, &random.vector((n - 5) * n));
        for column in root.each_column_mut() {
            let size = random.pick(&[1e-60, 1.0, 1e60]);
            column.iter_mut().for_each(|entry| *entry *= size);
        }
        let mut square = root.weighted_gram(&vec![1.0; n - 5]);
        square.diagonal_mut().for_each(|entry| *entry *= 1.0 + 1e-11);
        let (factor, b) = (square.clone().cholesky().unwrap(), random.vector(n));
        let (l, mut x) = (|i: usize, k: usize| factor.column(k)[i], b.clone());
        factor.solve_lower(&mut x);
        for (i, &b) in b.iter().enumerate() {
            assert_within(n, (0..=i).map(|k| (l(i, k), x[k])), b);
            for j in 0..=i {
                assert_within(n + 1, (0..=j).map(|k| (l(i, k), l(j, k))), square.column(j)[i]);
            }
        }
    });
}

#[test]
#[ignore = "needs a driver"]
fn a_pivot_that_is_not_positive_is_refused() {
    with_gpu(|gpu| {
        let (n, algebra) = (40, Algebra::new(Some(Arc::clone(gpu))));
        let with = |(i, j): (usize, usize), entry: f64| {
            let mut square = matrix(&algebra, n, &vec![0.0; n * n]);
            square.diagonal_mut().for_each(|entry| *entry = 1.0);
            square.entries_mut()[j * n + i] = entry;
            square.cholesky()
        };
        for place in [(0, 0), (39, 39), (5, 4), (39, 0)] {
            let bad = if place.0 == place.1 { [0.0, -1.0] } else { [1.0, -2.0] };
            for entry in bad.into_iter().chain([f64::NAN, f64::INFINITY]) {
                assert!(with(place, entry).is_none(), "{entry} at {place:?}");
            }
            assert!(with(place, 0.5).is_some());
        }
    });
}

/// Each thread has its own rows and columns, as a sample and a pair have.
#[test]
#[ignore = "needs a driver"]
fn threads_share_launches_and_get_what_they_would_alone() {
    with_gpu(|gpu| {
        let (mut random, on_gpu, threads) = (Random::new(2), GpuVectors::new(gpu), 8);
        let vectors = SparseRows::from_dense((0..200).map(|_| random.vector(90))).unwrap();
        let products = |gpu: Option<&GpuVectors>, thread: usize| {
            let (mut random, n) = (Random::new(thread as u64), 7 * thread + 5);
            let rows: Vec<u32> = (thread as u32..24 * thread as u32 + 3).collect();
            let rows = &rows[..(rows.len() - 1) / 8 * 8 + 1];
            let columns = columns(gpu, &vectors, rows);
            let slopes = slopes(&columns, n, |count| random.vector(count));
            vector_products(&slopes, &random.vector(n), &random.vector(columns.rows)).concat()
        };
        let alone: Vec<_> = (0..threads).map(|thread| products(Some(&on_gpu), thread)).collect();
        for (thread, found) in alone.iter().enumerate() {
            assert!(found.iter().zip(products(None, thread)).all(|(a, b)| (a - b).abs() < 1e-12));
        }
        let (start, on_gpu) = (Barrier::new(threads), &on_gpu);
        let is_shared = |_| {
            let calls = gpu.calls();
            std::thread::scope(|scope| {
                for (thread, alone) in alone.iter().enumerate() {
                    let start = &start;
                    scope.spawn(move || {
                        start.wait();
                        assert!(products(Some(on_gpu), thread) == *alone);
                    });
                }
            });
            gpu.calls() - calls < 6 * threads as u64
        };
        assert!((0..1000).any(is_shared));
    });
}

#[test]
#[ignore = "needs a driver"]
fn only_work_that_pays_is_sent() {
    let gpu = Arc::new(Gpu::open(0).unwrap());
    let algebra = Algebra::new(Some(Arc::clone(&gpu)));
    let calls = |work: &dyn Fn()| {
        let before = gpu.calls();
        work();
        gpu.calls() - before
    };
    for (side, expected) in [(300, 0), (400, 1)] {
        let mut square = matrix(&algebra, side, &vec![0.0; side * side]);
        square.diagonal_mut().for_each(|entry| *entry = 1.0);
        assert_eq!(calls(&|| drop(square.clone().cholesky())), expected);
        assert_eq!(calls(&|| square.solve_lower(&mut vec![1.0; side])), 0);
    }
    let vectors = SparseRows::from_dense(vec![vec![1.0; 500]; 600]).unwrap();
    let on_gpu = GpuVectors::new(&gpu);
    assert_eq!(calls(&|| drop(columns(Some(&on_gpu), &vectors, &[]).times(&[1.0; 500]))), 7);
    for (terms, expected) in [(300, 0), (600, 1)] {
        let columns = columns(Some(&on_gpu), &vectors, &Vec::from_iter(0..terms));
        assert_eq!(calls(&|| drop(columns.times(&[1.0; 500]))), expected);
    }
}
