//! The solver's certificates against the checker, which shares no code with it.

mod accepted;
mod faults;
mod forged;
mod jobs;
mod means;
#[allow(dead_code, reason = "the unit tests use the rest")]
#[path = "../../src/tests/oracle.rs"]
mod oracle;
#[allow(dead_code, reason = "the unit tests use the rest")]
#[path = "../../src/tests/problems.rs"]
mod problems;
