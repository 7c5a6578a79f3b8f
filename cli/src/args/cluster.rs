//! The options of the commands that run and manage a cluster.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use svmcert_coordinator::service::{CheckShare, OwnCertificate, Secret, ServeOptions};
use svmcert_engine::JobId;

use super::{ComputeArgs, values};

/// Hand out jobs to workers, and keep their results
#[derive(Debug, Args)]
#[command(after_help = "\
It writes DIR/client.access and DIR/worker.access, which hold its address and their secrets.

Example:
  svmcert coordinator --state state/ --listen 0.0.0.0:7070
  svmcert worker --cluster state/worker.access
  svmcert verify model.dat --data test.csv --eps 0.01:0.1:0.01 --cluster state/client.access")]
pub struct CoordinatorArgs {
    /// The folder for jobs, results and credentials. Starting again with it carries on
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
    /// Where to listen, for gRPC and for Prometheus
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7070")]
    listen: String,
    /// The address in the access files [default: --listen, with the host's name for 0.0.0.0]
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// Your own certificate chain for the advertised host, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The authority that signed it, in PEM [default: the certificates in --tls-cert]
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_ca: Option<PathBuf>,
    /// How long a silent worker keeps its tasks; at least 1
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = values::lease)]
    lease: Duration,
    /// The largest model, data set or region, in its binary form
    #[arg(long, value_name = "MIB", default_value_t = 4096)]
    max_upload: u32,
    /// The most samples in a job, summed over its classifiers
    #[arg(long, value_name = "N", default_value_t = 100_000_000, value_parser = values::count)]
    max_samples: u64,
    /// The percentage of workers' predictions and proofs to check [default: 2 for each worker's
    /// first 2,000 in a job, then less, and within 3% of its time]
    #[arg(long, value_name = "PERCENT", value_parser = check_share)]
    check_share: Option<CheckShare>,
}

fn check_share(text: &str) -> Result<CheckShare, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|p| (0.0..=100.0).contains(p));
    percent.map(|percent: f64| CheckShare::Fixed(percent / 100.0)).ok_or("expected 0 to 100")
}

impl From<CoordinatorArgs> for ServeOptions {
    fn from(args: CoordinatorArgs) -> Self {
        let own = |(chain, key)| OwnCertificate { chain, key, authority: args.tls_ca };
        Self {
            state: args.state,
            listen: args.listen,
            advertise: args.advertise,
            certificate: args.tls_cert.zip(args.tls_key).map(own),
            lease_time: args.lease,
            max_upload_bytes: u64::from(args.max_upload) << 20,
            max_samples: args.max_samples,
            check_share: args.check_share.unwrap_or_default(),
        }
    }
}

/// Solve a coordinator's tasks. On SIGTERM or Ctrl-C it hands back its work and exits
#[derive(Debug, Args)]
pub struct WorkerArgs {
    /// The coordinator's worker.access file
    #[arg(long, value_name = "FILE")]
    pub cluster: PathBuf,
    #[command(flatten)]
    pub compute: ComputeArgs,
}

/// List, follow, stop, fetch and remove a cluster's jobs
#[derive(Debug, Subcommand)]
pub enum JobsCommand {
    /// List every job
    List(ClientArgs),
    /// Show a job's live counts for each classifier
    Show(JobArgs),
    /// Follow a job, or every running one, and the workers, until it ends. Exits 3 unless it finishes
    Watch {
        /// The id that --detach and `jobs list` print
        #[arg(value_name = "JOB")]
        id: Option<JobId>,
        #[command(flatten)]
        client: ClientArgs,
    },
    /// Stop a job and keep its results. Submitting it again continues it
    Cancel(JobArgs),
    /// Print a job's results so far, and write its files
    Fetch {
        #[command(flatten)]
        job: JobArgs,
        /// A folder for the results
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// Print summary.json in place of the table
        #[arg(long)]
        json: bool,
    },
    /// Remove a job that is not running, with its results and inputs
    Delete(JobArgs),
}

#[derive(Debug, Args)]
pub struct ClientArgs {
    /// The coordinator's client.access file
    #[arg(long, value_name = "FILE")]
    pub cluster: PathBuf,
}

#[derive(Debug, Args)]
pub struct JobArgs {
    /// The id that --detach and `jobs list` print
    #[arg(value_name = "JOB")]
    pub id: JobId,
    #[command(flatten)]
    pub client: ClientArgs,
}

/// Replace a coordinator's credentials, so that the old ones stop working
#[derive(Debug, Args)]
#[command(after_help = "\
A running coordinator takes up new tokens within a second, and a new certificate when it next
starts. It then rewrites the access files.")]
pub struct RotateArgs {
    /// The coordinator's folder
    #[arg(long, value_name = "DIR")]
    pub state: PathBuf,
    /// What to replace
    #[arg(value_name = "WHAT", required = true)]
    #[arg(value_parser = PossibleValuesParser::new(Secret::ALL.map(Secret::name)).map(secret))]
    pub secrets: Vec<Secret>,
}

fn secret(name: String) -> Secret {
    Secret::ALL.into_iter().find(|secret| secret.name() == name).expect("clap checked the name")
}
