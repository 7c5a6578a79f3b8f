//! Sizes past which a study is refused or flagged.

/// The bytes of matrices that may be held at once.
pub const MAX_BYTES: usize = 8 << 30;
/// Refinement that moves a score by more than this is worth telling the user about.
pub const FAR_FROM_OPTIMAL: f64 = 0.1;
/// Samples times pairs of classes in one set of estimates.
pub const MAX_SCORES: usize = 1 << 24;
