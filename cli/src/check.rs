//! `check`.

use svmcert_engine::{Device, Engine, RecordedRun, printable};

use crate::args::CheckArgs;
use crate::failure::Failure;
use crate::progress::ProgressDisplay;
use crate::signals::stop_flag;
use crate::terminal::print;

pub fn run(CheckArgs { run, models, data, threads }: CheckArgs) -> Result<(), Failure> {
    let (stop, engine) = (stop_flag()?, Engine::new(threads, Device::Cpu)?);
    let recorded = RecordedRun::read(&run)?;
    let run = recorded.load(&engine, (&models, data.as_deref()), &stop)?;
    let mut progress = ProgressDisplay::new("samples", run.job().radii.len() as u64);
    let report = engine.check(&recorded, &run, &stop, &mut |status| progress.show(status))?;
    drop(progress);
    let read = run.metadata().inputs.iter().map(|file| {
        printable(&format!("{} {}, blake3 {}", file.role, file.path, file.blake3)) + "\n"
    });
    print(&(read.collect::<String>() + &report.text()))?;
    if report.is_confirmed() { Ok(()) } else { Err(Failure::Unconfirmed) }
}
