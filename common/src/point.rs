//! How a counterexample's coordinates are kept.
//!
//! An attack on a sparse sample moves many features from zero to the same few values, such as ±ε.
//! So a sparse point lists its distinct values once, and the rest is small integers.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::Invalid;
use crate::invalid::validated_serde;
use crate::limits::MAX_FEATURES;
use crate::sparse::is_sparse;

/// A point in the data's units.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum StoredPoint {
    /// Every coordinate.
    Dense(Vec<f64>),
    /// The coordinates that are not zero.
    Sparse(Box<SparsePoint>),
}

/// The coordinates of a point that are not zero.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct SparsePoint {
    features: usize,
    values: Vec<f64>,
    entries: Vec<[u32; 2]>,
}
validated_serde!(SparsePoint);

impl SparsePoint {
    /// Each entry is the number of zeros since the one before, and a position in `values`.
    pub fn new(features: usize, values: Vec<f64>, entries: Vec<[u32; 2]>) -> Result<Self, Invalid> {
        let point = Self { features, values, entries };
        point.validate()?;
        Ok(point)
    }

    pub(crate) fn from_dense(point: &[f64]) -> Self {
        let (mut values, mut positions, mut next) = (Vec::new(), HashMap::new(), 0);
        let entry = |(feature, &value): (u32, &f64)| {
            let position = positions.entry(value.to_bits()).or_insert_with(|| {
                values.push(value);
                values.len() as u32 - 1
            });
            [feature - std::mem::replace(&mut next, feature + 1), *position]
        };
        let mut entries: Vec<_> = (0..).zip(point).filter(|e| *e.1 != 0.0).map(entry).collect();
        entries.shrink_to_fit();
        Self { features: point.len(), values, entries }
    }

    fn validate(&self) -> Result<(), Invalid> {
        Invalid::check_limit("features", self.features, MAX_FEATURES)?;
        let width: u64 = self.entries.iter().map(|&[zeros, _]| u64::from(zeros) + 1).sum();
        let has_values = self.entries.iter().all(|&[_, at]| (at as usize) < self.values.len());
        let is_valid = has_values && width <= self.features as u64;
        if is_valid { Ok(()) } else { Err(Invalid::Indices("a point's entries")) }
    }

    /// The `values` and `entries` of [`Self::new`].
    pub fn parts(&self) -> (&[f64], &[[u32; 2]]) {
        (&self.values, &self.entries)
    }
}

impl StoredPoint {
    /// Keeps a point of a sample's region, without its zeros if the sample is sparse.
    pub fn near(sample: &[f64], point: Vec<f64>) -> Self {
        if is_sparse(sample.iter().filter(|&&value| value != 0.0).count(), sample.len()) {
            Self::Sparse(SparsePoint::from_dense(&point).into())
        } else {
            Self::Dense(point)
        }
    }

    /// The number of coordinates.
    pub fn features(&self) -> usize {
        match self {
            Self::Dense(point) => point.len(),
            Self::Sparse(point) => point.features,
        }
    }

    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        match self {
            Self::Dense(point) => size_of_val(&point[..]),
            Self::Sparse(point) => size_of_val(&point.values[..]) + size_of_val(&point.entries[..]),
        }
    }

    /// Visits each feature that is not zero and its value, in order.
    pub fn for_each_entry(&self, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::Dense(point) => {
                (0..).zip(point).filter(|e| *e.1 != 0.0).for_each(|(at, &value)| visit(at, value));
            }
            Self::Sparse(point) => {
                let mut next = 0;
                for &[zeros, at] in &point.entries {
                    visit(next + zeros as usize, point.values[at as usize]);
                    next += zeros as usize + 1;
                }
            }
        }
    }

    /// Every coordinate.
    pub fn to_dense(&self) -> Cow<'_, [f64]> {
        if let Self::Dense(point) = self {
            return point.into();
        }
        let mut dense = vec![0.0; self.features()];
        self.for_each_entry(|feature, value| dense[feature] = value);
        dense.into()
    }
}

#[test]
fn a_sparse_point_keeps_its_coordinates_and_stays_in_range() {
    let dense = [0.5, 0.0, 0.0, -0.5, 0.5, 0.0, 3.0, 0.0];
    let sparse = SparsePoint::from_dense(&dense);
    assert_eq!(sparse.parts(), (&[0.5, -0.5, 3.0][..], &[[0, 0], [2, 1], [0, 0], [1, 2]][..]));
    assert_eq!(*StoredPoint::Sparse(sparse.into()).to_dense(), dense);
    assert!(SparsePoint::new(3, vec![1.0], vec![[2, 0]]).is_ok());
    assert!(SparsePoint::new(3, vec![1.0], vec![[3, 0]]).is_err());
    assert!(SparsePoint::new(3, vec![1.0], vec![[0, 1]]).is_err());
}
