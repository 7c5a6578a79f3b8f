//! Sizes past which input is refused.

/// Features in a model or a data set.
pub const MAX_FEATURES: usize = 1 << 21;
/// Support vectors in one model.
pub const MAX_VECTORS: usize = 10_000_000;
/// Classes in one model.
pub const MAX_CLASSES: usize = 1_000;
/// Models in one mean of probabilities.
pub const MAX_MEMBERS: usize = 1_000;
/// Samples in one data set.
pub const MAX_SAMPLES: usize = 100_000_000;
/// The degree of a polynomial kernel.
pub const MAX_DEGREE: u32 = 1_000;
/// Steps of the tolerance in one radius search.
pub const MAX_RADII: usize = 1_000_001;
/// Radii in one sweep, where each has a row of its own in the results.
pub const MAX_LISTED_RADII: usize = 10_001;
/// Radii at which ranges are wanted. No range answers for another radius.
pub const MAX_RANGE_RADII: usize = 1_001;
/// Rows in one summary: classifiers times the radii that it shows.
pub const MAX_SUMMARY_ROWS: usize = 1_000_000;
/// Steps in a pipeline, before or after its projection.
pub const MAX_STEPS: usize = 256;
/// Values among which one column may move.
pub const MAX_CHOICES: usize = 1 << 16;
/// Support vectors times features before a projection, for a nonlinear kernel.
pub const MAX_FOLDED_ENTRIES: usize = 1 << 27;
