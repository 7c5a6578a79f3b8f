//! The Cholesky factorisation and its triangular solve, a panel of columns at a time.
//!
//! Matrices are column-major. An output holds nothing of use unless its call succeeds.

use std::ops::Range;

use cudarc::driver::DeviceRepr;

use crate::product::{Effect, Product};
use crate::queue::{Blocks, Queue, THREADS};
use crate::view::View;
use crate::{Error, Gpu};

/// The columns in a panel. Each panel takes three launches to factorise, and two to solve with.
pub const PANEL: usize = 32;

#[repr(C)]
struct PanelArguments {
    square: View,
    rows: View,
}

// SAFETY: it is plain data, laid out as in factor.cu.
unsafe impl DeviceRepr for PanelArguments {}

impl Gpu {
    /// Copies a matrix to `factor`, with its lower triangle replaced by its Cholesky factor. Returns
    /// whether every pivot was positive.
    pub fn cholesky(&self, (matrix, side): (&[f64], usize), factor: &mut [f64]) -> Option<bool> {
        self.call(size_of_val(matrix), |queue| {
            let whole = View::upload(queue, matrix, [side; 2])?.transposed();
            for panel in panels(side) {
                let square = whole.rows(panel.clone()).columns(panel.clone());
                let arguments = PanelArguments { square, rows: View::default() };
                // SAFETY: the square is inside its buffer, and no wider than a panel.
                unsafe {
                    queue.launch(&self.kernels.factorise, Blocks::Independent(1), &arguments)?
                };
                let below = whole.rows(panel.end..side);
                self.eliminate(queue, (whole, panel), below, Effect::SubtractLower)?;
            }
            queue.download(whole.address(), factor)?;
            Ok(factor.iter().step_by(side + 1).all(|&pivot| pivot > 0.0 && pivot.is_finite()))
        })
    }

    /// L⁻¹ times each of the `columns`, where L is the lower triangle of `factor`.
    pub fn solve_lower(
        &self,
        (factor, side): (&[f64], usize),
        columns: &[f64],
        solved: &mut [f64],
    ) -> Option<()> {
        self.call(size_of_val(factor) + size_of_val(columns), |queue| {
            let factor = View::upload(queue, factor, [side; 2])?.transposed();
            let rows = View::upload(queue, columns, [columns.len() / side, side])?;
            for panel in panels(side) {
                self.eliminate(queue, (factor, panel), rows, Effect::Subtract)?;
            }
            queue.download(rows.address(), solved)
        })
    }

    /// Solves for each row's entries in one panel of L, and takes their part off its later entries.
    fn eliminate(
        &self,
        queue: &Queue,
        (factor, panel): (View, Range<usize>),
        rows: View,
        effect: Effect,
    ) -> Result<(), Error> {
        let ([count, side], left) = (rows.shape(), rows.columns(panel.clone()));
        let (strip, later) = (factor.columns(panel.clone()), panel.end..side);
        let arguments = PanelArguments { square: strip.rows(panel), rows: left };
        let blocks = Blocks::Independent(count.div_ceil(THREADS as usize));
        // SAFETY: the views are inside their buffers, and both are as wide as the panel.
        unsafe { queue.launch(&self.kernels.substitute, blocks, &arguments)? };
        let (right, target) = (strip.rows(later.clone()), rows.columns(later));
        self.multiply(queue, Product { left, weights: View::default(), right, target, effect })
    }
}

fn panels(side: usize) -> impl Iterator<Item = Range<usize>> {
    (0..side).step_by(PANEL).map(move |start| start..side.min(start + PANEL))
}
