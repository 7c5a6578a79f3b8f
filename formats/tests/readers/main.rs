//! The readers, tested through their public interface on real files.

mod arrays;
mod checks;
mod columns;
mod compression;
mod exported;
mod fields;
mod indices;
mod large;
mod models;
mod mutations;
mod other_formats;
mod predictions;
mod regions;
mod regressors;
mod runtimes;
mod spellings;
mod support;
mod tables;
