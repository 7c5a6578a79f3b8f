//! The KKT system [K 1; 1ᵀ 0] of the free vectors.
//!
//! Its last equation fixes the last unknown, which leaves Hᵢⱼ = Kᵢⱼ − Kᵢₗ − Kₗⱼ + Kₗₗ. That is
//! positive definite exactly when the solution is a strict minimum, even for an indefinite kernel,
//! so one pivoted Cholesky factorisation both tests the hypothesis and solves the system.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::LltError;
use faer::linalg::cholesky::llt_pivoting::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, MatRef, Par};

use crate::points::dot;

/// A pivot under this share of the largest kernel value is lost in rounding.
const SMALLEST_PIVOT: f64 = 1e-12;

#[derive(Debug)]
pub(crate) struct KktSystem {
    /// The factor, in its lower triangle.
    lower: Mat<f64>,
    order: Vec<usize>,
    /// K's last column.
    last: Vec<f64>,
}

/// A change of the free β that keeps their sum, and along which the dual does not curve up.
#[derive(Debug)]
pub(crate) struct FlatDirection {
    pub direction: Vec<f64>,
    pub curves_down: bool,
}

impl KktSystem {
    /// Factors the system of the `free` rows and columns of `kernel`. There must be at least one.
    pub fn factor(kernel: &Mat<f64>, free: &[usize]) -> Result<Self, FlatDirection> {
        let size = free.len() - 1;
        let last: Vec<f64> = free.iter().map(|&row| kernel[(row, free[size])]).collect();
        let reduced =
            |i: usize, j: usize| kernel[(free[i], free[j])] - last[i] - last[j] + last[size];
        // faer gives up at once on a negative diagonal, where a zero only ends the rank.
        let mut lower = Mat::from_fn(size, size, |i, j| match i.cmp(&j) {
            std::cmp::Ordering::Less => 0.0,
            std::cmp::Ordering::Equal => reduced(i, j).max(0.0),
            std::cmp::Ordering::Greater => reduced(i, j),
        });
        let (mut order, mut inverse) = (vec![0_usize; size], vec![0; size]);
        let needed = cholesky_in_place_scratch::<usize, f64>(size, Par::Seq, Default::default());
        let mut memory = MemBuffer::new(needed);
        let (stack, settings) = (MemStack::new(&mut memory), Default::default());
        let factored =
            cholesky_in_place(lower.as_mut(), &mut order, &mut inverse, Par::Seq, stack, settings);
        let pivots = match factored {
            Ok((info, _)) => info.rank,
            Err(LltError::NonPositivePivot { index }) => index,
        };
        let largest = free.iter().fold(0.0, |most: f64, &row| most.max(kernel[(row, row)].abs()));
        let smallest = SMALLEST_PIVOT * largest;
        let rank = (0..pivots).take_while(|&i| lower[(i, i)].powi(2) > smallest).count();
        if rank == size {
            return Ok(Self { lower, order, last });
        }

        let next = order[rank];
        let column: Vec<f64> = order[..rank].iter().map(|&i| reduced(i, next)).collect();
        let mut weights = Mat::from_fn(rank, 1, |i, _| -column[i]);
        solve_factored(lower.get(..rank, ..rank), &mut weights);
        let (weights, mut direction) = (weights.col_as_slice(0), vec![0.0; size + 1]);
        order.iter().zip(weights).for_each(|(&i, &weight)| direction[i] = weight);
        direction[next] = 1.0;
        direction[size] = -direction.iter().sum::<f64>();
        let curvature = reduced(next, next) + dot(&column, weights);
        Err(FlatDirection {
            curves_down: curvature < -smallest * dot(&direction, &direction),
            direction,
        })
    }

    /// For each column r, the p and p₀ with K·p + p₀ = r and Σp = `total`.
    pub fn solve(&self, columns: &Mat<f64>, total: f64) -> Vec<(Vec<f64>, f64)> {
        let size = self.order.len();
        let mut reduced = Mat::from_fn(size, columns.ncols(), |i, j| {
            let i = self.order[i];
            columns[(i, j)] - columns[(size, j)] - total * (self.last[i] - self.last[size])
        });
        solve_factored(self.lower.as_ref(), &mut reduced);
        let expand = |j: usize| {
            let (solved, mut weights) = (reduced.col_as_slice(j), vec![0.0; size + 1]);
            self.order.iter().zip(solved).for_each(|(&i, &weight)| weights[i] = weight);
            weights[size] = total - solved.iter().sum::<f64>();
            let constant = columns[(size, j)] - dot(&self.last, &weights);
            (weights, constant)
        };
        (0..columns.ncols()).map(expand).collect()
    }

    /// The same for one column.
    pub fn solve_one(&self, column: impl Fn(usize) -> f64, total: f64) -> (Vec<f64>, f64) {
        self.solve(&Mat::from_fn(self.last.len(), 1, |i, _| column(i)), total).remove(0)
    }
}

fn solve_factored(lower: MatRef<'_, f64>, columns: &mut Mat<f64>) {
    solve_lower_triangular_in_place(lower, columns.as_mut(), Par::Seq);
    solve_upper_triangular_in_place(lower.transpose(), columns.as_mut(), Par::Seq);
}
