//! The built program, run as a user runs it. One binary, to save link time.
#![cfg(unix)]

mod audit;
mod bad_input;
mod check;
mod cluster;
mod damage;
mod decisions;
#[cfg(target_os = "linux")]
mod gpu;
mod guesses;
#[cfg(target_os = "linux")]
mod large_inputs;
mod model_files;
mod norms;
mod numerics;
mod older_proofs;
mod page;
mod regression;
mod resume;
mod sensitivity;
mod support;
mod table_results;
mod tables;
mod verify;
