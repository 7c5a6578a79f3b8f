//! svmcert's own model file: JSON Lines, with a header and then a line for each row of numbers.

pub mod read;
mod schema;
pub mod trained;
pub mod write;
