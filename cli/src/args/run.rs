//! The options that `verify`, `radius` and `bounds` share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use clap::{Args, ValueEnum};
use svmcert_common::{Amount, Method, Property, Radii, Settings};
use svmcert_engine::{
    Deadline, Device, Engine, Error, Question, Request, RunOptions, parse_duration,
};

use super::inputs::{DataArgs, RegionArgs, SelectionArgs};
use super::values;

#[derive(Debug, Args)]
pub struct RunArgs {
    /// Models from LIBSVM, LIBLINEAR, ONNX, SAVer or svmcert.export
    #[arg(value_name = "MODEL", required = true)]
    pub models: Vec<PathBuf>,
    #[command(flatten)]
    pub data: DataArgs,
    #[command(flatten)]
    pub selection: SelectionArgs,
    #[command(flatten)]
    pub region: RegionArgs,
    #[command(flatten)]
    pub effort: EffortArgs,
    #[command(flatten)]
    pub compute: ComputeArgs,
    /// Run on the cluster of this client.access file
    #[arg(long, value_name = "FILE", help_heading = "Computing")]
    pub cluster: Option<PathBuf>,
    /// Print the job's id and return; `svmcert jobs` follows it
    #[arg(long, requires = "cluster", conflicts_with_all = ["json", "deadline"], help_heading = "Computing")]
    pub detach: bool,
    #[command(flatten)]
    pub output: OutputArgs,
}

impl RunArgs {
    pub fn request(&self, question: Question, property: Property, radii: Radii) -> Request {
        Request {
            models: self.models.clone(),
            data: self.data.path.clone(),
            reading: self.data.options(),
            selection: self.selection.selection(),
            limit: self.selection.limit.map(NonZeroUsize::get),
            region: self.region.clone().into(),
            property,
            question,
            radii,
            fractions: Vec::new(),
            settings: self.effort.settings(),
        }
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "What must hold [default: the label stays the same]")]
pub struct PropertyArgs {
    /// A regressor's output stays this near to its prediction: a number, or a percentage of it
    #[arg(long, value_name = "D|P%", allow_hyphen_values = true)]
    within: Option<Amount>,
    /// A regressor's output, or a two-class model's plain score, stays on its side of this. With
    /// `--decision probability`, the probability of the positive (larger) label does
    #[arg(long, value_name = "T", conflicts_with = "within", allow_hyphen_values = true)]
    #[arg(value_parser = values::finite)]
    threshold: Option<f64>,
}

impl PropertyArgs {
    pub fn property(&self) -> Property {
        self.within
            .map(Property::Within)
            .or(self.threshold.map(Property::Threshold))
            .unwrap_or_default()
    }
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum MethodArg {
    /// Every bound, cheapest first
    Auto,
    /// The first-order dual and the attack
    FirstOrder,
    /// Subgradient ascent on the layer-by-layer dual, and the attack
    Subgradient,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Effort, for each task")]
pub struct EffortArgs {
    /// Which bounds to use
    #[arg(long, default_value = "auto")]
    method: MethodArg,
    /// The most counted work; a unit takes about a second. It does not limit `subgradient`
    #[arg(long, value_name = "UNITS", default_value_t = Settings::default().budget)]
    #[arg(value_parser = values::not_negative, allow_negative_numbers = true)]
    budget: f64,
    /// Stop a dual once its duality gap is under this
    #[arg(long, value_name = "GAP", default_value_t = Settings::default().theta)]
    #[arg(value_parser = values::not_negative, allow_negative_numbers = true)]
    theta: f64,
    /// The most dual steps
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_steps)]
    #[arg(value_parser = values::count, allow_negative_numbers = true)]
    max_steps: u64,
    /// The subgradient method's first and last step size, relative to the model's scale
    #[arg(long, value_name = "FIRST,LAST", value_parser = values::rates)]
    #[arg(default_value = Settings::default().rates.map(|rate| format!("{rate:e}")).join(","))]
    rates: [f64; 2],
    /// A wall-clock limit. With one, verdicts can depend on the machine's speed
    #[arg(long, value_name = "SECONDS")]
    #[arg(value_parser = values::not_negative, allow_negative_numbers = true)]
    timeout: Option<f64>,
    /// Keep each proof's certificate in --out, for `svmcert check`
    #[arg(long)]
    certificates: bool,
}

impl EffortArgs {
    pub fn settings(&self) -> Settings {
        let &Self { budget, theta, max_steps, rates, timeout, certificates, .. } = self;
        let method = match self.method {
            MethodArg::Auto => Method::Auto,
            MethodArg::FirstOrder => Method::FirstOrder,
            MethodArg::Subgradient => Method::Subgradient,
        };
        Settings { method, theta, max_steps, budget, timeout, rates, certificates }
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Computing")]
pub struct ComputeArgs {
    /// The threads that compute, loading included [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Where to compute: auto, cpu, cuda, or cuda:N for GPU number N. For now auto is the CPU
    #[arg(long, default_value = "auto")]
    device: Device,
}

impl ComputeArgs {
    pub fn engine(&self) -> Result<Engine, Error> {
        Engine::new(self.threads, self.device)
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// A folder for the results and the run's state. The same command again resumes it
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub checkpoint: CheckpointArgs,
    /// Print summary.json in place of the table
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct CheckpointArgs {
    /// How often a long task saves its state
    #[arg(long = "checkpoint-every", value_name = "SECONDS", default_value = "60")]
    #[arg(value_parser = values::seconds)]
    every: Duration,
    /// Stop after this long, such as 6h or 90m, keep the work, and exit 3
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    deadline: Option<Duration>,
}

impl CheckpointArgs {
    /// Starts the deadline's clock.
    pub fn options(&self, stop: Arc<AtomicBool>) -> RunOptions {
        let deadline = self.deadline.map(|after| Deadline::start(after, &stop));
        RunOptions { checkpoint_every: self.every, deadline, stop, ..RunOptions::default() }
    }
}
