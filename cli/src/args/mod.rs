//! The commands and their options. The doc comments are the `--help` text.

mod audit;
mod check;
mod cluster;
mod inputs;
mod run;
mod sensitivity;
mod values;

use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use svmcert_common::{Amount, Property};
use svmcert_engine::{Question, Request, parse_fractions, parse_radii};

pub use audit::{AuditArgs, CheckParser};
pub use check::CheckArgs;
pub use cluster::{ClientArgs, CoordinatorArgs, JobsCommand, RotateArgs, WorkerArgs};
pub use inputs::DataArgs;
pub use run::{ComputeArgs, PropertyArgs, RunArgs};
pub use sensitivity::SensitivityArgs;

/// Proves whether an SVM's predictions survive every perturbation within a radius
#[derive(Debug, Parser)]
#[command(
    name = "svmcert",
    version,
    max_term_width = 100,
    after_help = "\
Example:
  svmcert verify model.dat --data test.csv --eps 0.01,0.03 --clip 0,1 --out run/

Exit codes: 0 finished, 1 an audit's gate or a check failed, 2 bad input or usage, 3 incomplete
(interrupted, or a task failed)."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub logs: LogArgs,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    Verify(VerifyArgs),
    Radius(RadiusArgs),
    Bounds(BoundsArgs),
    Predict(PredictArgs),
    Check(CheckArgs),
    Audit(AuditArgs),
    Sensitivity(SensitivityArgs),
    Coordinator(CoordinatorArgs),
    Worker(WorkerArgs),
    #[command(subcommand)]
    Jobs(JobsCommand),
    /// List a cluster's workers, with each one's device, rate and last contact
    Workers(ClientArgs),
    Rotate(RotateArgs),
}

/// Prove or refute each sample's robustness at each radius
#[derive(Debug, Args)]
#[command(after_help = "\
Verdicts:
  robust      proved: every point of the region gets the sample's predicted label, or keeps to
              --within or --threshold
  vulnerable  a stored point of the region does not
  unknown     neither, within the budget
  error       the task failed

Examples:
  svmcert verify mnist.dat --data test.csv --eps 0.01,0.03 --clip 0,1 --out run/
  svmcert verify a.model b.model --data test.svm --eps 0.01:0.1:0.01 --limit 100
  svmcert verify mnist.dat --data test.csv --eps 0.05 --classes 4,9 --json
  svmcert verify prices.model --data test.csv --eps 0.05 --within 5%
  svmcert verify credit.svmcert --data test.parquet --vary income=5%,age=2,sex=any")]
pub struct VerifyArgs {
    #[command(flatten)]
    pub radii: RadiiArgs,
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub property: PropertyArgs,
}

#[derive(Debug, Args)]
pub struct RadiiArgs {
    /// Radii in the data's units: numbers, fractions such as 8/255, and START:STOP:STEP ranges,
    /// separated by commas [default: 1 with --vary, and 0 with --boxes]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, value_parser = values::radii)]
    #[arg(required_unless_present_any = ["boxes", "vary"])]
    eps: Option<String>,
}

impl RadiiArgs {
    /// The list as it was typed, or the default for the region.
    pub fn text(&self, run: &RunArgs) -> &str {
        self.eps.as_deref().unwrap_or(run.region.default_eps())
    }

    pub fn request(&self, run: &RunArgs, question: Question, property: Property) -> Request {
        let radii =
            parse_radii(self.text(run)).expect("the option's parser has accepted these radii");
        Request {
            fractions: parse_fractions(self.text(run)),
            ..run.request(question, property, radii)
        }
    }
}

/// Find each sample's largest proved and smallest refuted radius
#[derive(Debug, Args)]
#[command(after_help = "\
Example:
  svmcert radius mnist.dat --data test.csv --max-eps 0.2 --clip 0,1 --out run/")]
pub struct RadiusArgs {
    /// The largest radius to try
    #[arg(long, value_name = "EPS", allow_negative_numbers = true)]
    #[arg(value_parser = values::positive)]
    pub max_eps: f64,
    /// The distance between the radii that are tried [default: max-eps / 1000]
    #[arg(long, value_name = "EPS", allow_negative_numbers = true)]
    #[arg(value_parser = values::positive)]
    pub tolerance: Option<f64>,
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub property: PropertyArgs,
}

/// Prove how far a regressor's output, or a two-class model's score, can move at each radius
#[derive(Debug, Args)]
#[command(after_help = "\
bounds.csv has, for each sample and radius:
  lower, upper     proved: no point of the region has an output beyond these
  least, greatest  the outputs at two stored points of the region

Example:
  svmcert bounds prices.model --data test.csv --eps 0.05,0.1 --out run/")]
pub struct BoundsArgs {
    #[command(flatten)]
    pub radii: RadiiArgs,
    /// Stop once each proved end is this near to the attained one: a number, or a percentage of
    /// greatest - least
    #[arg(long, value_name = "T|P%", allow_hyphen_values = true, default_value_t = Amount::TOLERANCE)]
    pub tolerance: Amount,
    #[command(flatten)]
    pub run: RunArgs,
}

/// Print the label or the output that a model gives each sample, one a line
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  svmcert predict iris.model --data test.svm")]
pub struct PredictArgs {
    /// A model from LIBSVM, LIBLINEAR, ONNX, SAVer or svmcert.export
    #[arg(value_name = "MODEL")]
    pub model: PathBuf,
    #[command(flatten)]
    pub data: DataArgs,
    #[command(flatten)]
    pub compute: ComputeArgs,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Logging", next_display_order = 1000)]
pub struct LogArgs {
    /// Log more; repeat for everything
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// Log only warnings, and show no progress
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// The form of the logs on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[test]
fn the_options_are_consistent() {
    <Cli as clap::CommandFactory>::command().debug_assert();
}
