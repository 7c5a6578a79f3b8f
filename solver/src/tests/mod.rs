//! Seeded property tests against exact arithmetic and brute force. None of them allows any slack.

mod balls;
mod bounds;
mod curves;
mod error_terms;
#[cfg(target_os = "linux")]
mod gpu;
mod minorants;
mod oracle;
mod outputs;
mod pipelines;
mod problems;
mod regions;
mod runs;
mod scaling;
mod screens;
mod sparse;
mod subgradient;
mod tables;
mod verdicts;
mod votes;
