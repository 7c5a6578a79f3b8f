//! A matrix in a queue's memory. Each way to make one keeps it inside its buffer.

use std::ops::Range;

use crate::Error;
use crate::queue::{Address, Queue};

/// Valid while its [`Queue`] lives. The default has no entries.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
pub struct View {
    first: Address,
    rows: usize,
    columns: usize,
    /// How many entries apart the rows are, and the columns.
    steps: [usize; 2],
}

impl View {
    /// A matrix whose rows lie end to end in `values`.
    pub fn upload(queue: &mut Queue, values: &[f64], shape: [usize; 2]) -> Result<Self, Error> {
        assert_eq!(values.len(), shape[0] * shape[1]);
        Ok(Self::new(queue.upload(values)?, shape))
    }

    /// The same with nothing in it yet.
    pub fn allocate(queue: &mut Queue, shape: [usize; 2]) -> Result<Self, Error> {
        Ok(Self::new(queue.allocate::<f64>(shape[0] * shape[1])?, shape))
    }

    fn new(first: Address, [rows, columns]: [usize; 2]) -> Self {
        assert!(rows.max(columns) < 1 << 31);
        Self { first, rows, columns, steps: [columns, 1] }
    }

    pub fn address(self) -> Address {
        self.first
    }

    pub fn shape(self) -> [usize; 2] {
        [self.rows, self.columns]
    }

    pub fn transposed(self) -> Self {
        let Self { first, rows, columns, steps: [down, across] } = self;
        Self { first, rows: columns, columns: rows, steps: [across, down] }
    }

    pub fn rows(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.rows);
        let first = self.first + (8 * range.start * self.steps[0]) as u64;
        Self { first, rows: range.len(), ..self }
    }

    pub fn columns(self, range: Range<usize>) -> Self {
        self.transposed().rows(range).transposed()
    }
}
