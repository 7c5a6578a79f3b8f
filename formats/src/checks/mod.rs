//! Checks that the files belong together. Each catches a mistake that would raise no other error.

pub(crate) mod alignment;
pub(crate) mod scaling;
pub(crate) mod scores;
pub(crate) mod shift;
pub(crate) mod units;
pub(crate) mod usage;
