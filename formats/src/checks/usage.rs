//! How often each feature is not zero, which shows whether two files number their features alike.

use svmcert_common::{Dataset, Kernel, Parts, Pipeline, SparseRows, Step};

use crate::IndexBase;

/// Files in which under this share of the values is not zero are sparse.
const SPARSE: f32 = 0.33;
/// Under this share they are too, if some feature is in under `RARE` of the rows.
const SOMEWHAT_SPARSE: f32 = 0.75;
const RARE: f32 = 0.02;

/// Whether a model's vectors are a linear model's weights, and not training samples.
pub(crate) fn has_only_weights(parts: &Parts) -> bool {
    parts.kernel == Kernel::Linear && parts.scores.iter().all(|score| score.rows.len() <= 1)
}

/// Whether features are so often zero that the last ones could be zero in every row.
pub(crate) fn may_omit_features(vectors: &SparseRows, data: &Dataset) -> bool {
    let columns = vectors.iter().chain(data.points().iter()).flat_map(|row| row.columns);
    let mut shares = Usage::count(vectors.len() + data.points().len(), columns).shares;
    shares.resize(data.features(), 0.0);
    let density = shares.iter().sum::<f32>() / shares.len() as f32;
    density < SPARSE || (density < SOMEWHAT_SPARSE && shares.iter().any(|&share| share < RARE))
}

#[derive(Debug, Default)]
pub(crate) struct Usage {
    /// The rows that were counted.
    pub rows: usize,
    /// For each index, the share of those rows in which it is not zero.
    pub shares: Vec<f32>,
}

impl Usage {
    /// Counts the indices of all the values in `rows` rows.
    pub fn count<'a>(rows: usize, indices: impl IntoIterator<Item = &'a u32>) -> Self {
        let mut counts = Vec::<u32>::new();
        for &index in indices {
            if index as usize >= counts.len() {
                counts.resize(index as usize + 1, 0);
            }
            counts[index as usize] += 1;
        }
        Self { rows, shares: counts.into_iter().map(|count| count as f32 / rows as f32).collect() }
    }

    /// That of a complete model's vectors. It is empty unless they are training samples, with their
    /// features and their zeros still in place.
    pub fn of_model(parts: &Parts, features: usize) -> Self {
        let keeps_zeros = |Pipeline { columns, steps, lookups, projection }: &Pipeline| {
            let scales =
                |step| matches!(step, &Step::Multiply(_) | &Step::Divide(_) | &Step::RoundToSingle);
            projection.is_none()
                && lookups.is_empty()
                && columns.iter().copied().eq(0..features as u32)
                && steps.iter().all(scales)
        };
        if has_only_weights(parts) || !parts.pipeline.as_ref().is_none_or(keeps_zeros) {
            return Self::default();
        }
        Self::count(parts.vectors.len(), parts.vectors.iter().flat_map(|vector| vector.columns))
    }

    /// The squared distance between two files' use of each feature.
    pub fn misfit(&self, base: IndexBase, other: &Self, other_base: IndexBase) -> f32 {
        let share = |usage: &Self, index: usize| usage.shares.get(index).copied().unwrap_or(0.0);
        let gap = |j| share(self, j + base as usize) - share(other, j + other_base as usize);
        (0..self.shares.len().max(other.shares.len())).map(|feature| gap(feature).powi(2)).sum()
    }
}
