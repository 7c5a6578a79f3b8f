//! The options of `check`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;

/// Confirm a run's results from its certificates, without trusting the solver
#[derive(Debug, Args)]
#[command(after_help = "\
Example:
  svmcert verify mnist.dat --data test.csv --eps 0.05 --out run/ --certificates
  svmcert check run/

Exit codes: 0 confirmed, 1 a row, total or file is not, 2 bad input or usage, 3 interrupted.")]
pub struct CheckArgs {
    /// The --out folder of a run with --certificates
    #[arg(value_name = "DIR")]
    pub run: PathBuf,
    /// Your own copy of the model, once for each of the run's [default: the path in summary.json]
    #[arg(long = "model", value_name = "FILE")]
    pub models: Vec<PathBuf>,
    /// Your own copy of the samples [default: the path in summary.json]
    #[arg(long, value_name = "FILE")]
    pub data: Option<PathBuf>,
    /// The threads that compute [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}
