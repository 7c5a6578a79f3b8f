//! The command line: a thin layer over `svmcert_engine`.
//!
//! - `args`: every option, with its `--help` text.
//! - `commands`, `check`, `audit`, `sensitivity`, `cluster` and `jobs`: a function for each command.
//! - `status`: a cluster's jobs and workers as text.
//! - `terminal`, `progress`, `signals` and `failure`: output and logs, the bar, Ctrl-C and exit codes.

mod args;
mod audit;
mod check;
mod cluster;
mod commands;
mod failure;
mod jobs;
mod progress;
mod sensitivity;
mod signals;
mod status;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::args::{Cli, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Cli { command, logs } = Cli::parse();
    terminal::start_logging(&logs);
    let outcome = match command {
        Command::Verify(args) => commands::verify(args),
        Command::Radius(args) => commands::radius(args),
        Command::Bounds(args) => commands::bounds(args),
        Command::Predict(args) => commands::predict(args),
        Command::Check(args) => check::run(args),
        Command::Audit(args) => audit::run(args),
        Command::Sensitivity(args) => sensitivity::run(args),
        Command::Coordinator(args) => cluster::coordinator(args),
        Command::Worker(args) => cluster::worker(args),
        Command::Rotate(args) => cluster::rotate(args),
        Command::Workers(client) => jobs::workers(&client),
        Command::Jobs(command) => jobs::run(command),
    };
    outcome.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
