//! `sensitivity`.

use svmcert_engine::{Device, Engine};

use crate::args::SensitivityArgs;
use crate::failure::Failure;
use crate::progress::ProgressDisplay;
use crate::terminal::print;

pub fn run(args: SensitivityArgs) -> Result<(), Failure> {
    let (engine, json) = (Engine::new(args.threads, Device::Cpu)?, args.json);
    let mut progress = ProgressDisplay::new("scores", 1);
    let summary = engine.sensitivity(&args.request(), &mut |status| progress.show(status))?;
    drop(progress);
    print(&if json { summary.to_json() } else { summary.table() })?;
    if summary.complete { Ok(()) } else { Err(Failure::NoDerivatives) }
}
