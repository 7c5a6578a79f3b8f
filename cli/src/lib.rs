//! The command line: a thin layer over `svmcert_engine`. The binary and the Python package's
//! `svmcert` command both call [`run`].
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

use std::ffi::OsString;

use clap::Parser;

use crate::args::{Cli, Command};

/// Runs the command in `arguments`, which start with the program's name, and gives its exit code.
///
/// It takes over the process's signals and logs, so it can be called only once. For `--help` and
/// for wrong options it ends the process itself.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Cli { command, logs } = Cli::parse_from(arguments);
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
    outcome.map_or_else(|failure| failure.report(), |()| 0)
}
