//! `audit`.

use std::path::PathBuf;

use svmcert_audit::{Audit, AuditOptions, AuditOutcome, AuditStatus};
use svmcert_engine::RunOptions;

use crate::args::{AuditArgs, CheckParser};
use crate::failure::Failure;
use crate::progress::ProgressDisplay;
use crate::signals::stop_flag;
use crate::terminal::print;

pub fn run(args: AuditArgs) -> Result<(), Failure> {
    let file = args.file.clone();
    let out = args.out.clone().unwrap_or_else(|| Audit::default_out(&file));
    Audit::mark_unfinished(&file, &out, "the audit is still running, or it was killed")?;
    let outcome = attempt(args, out.clone()).inspect_err(|cause| {
        // The first error is the one to report.
        let _ = Audit::mark_unfinished(&file, &out, &cause.to_string());
    })?;
    print(&outcome.text())?;
    match (outcome.status(), outcome.error) {
        (_, Some(error)) => Err(error.into()),
        (AuditStatus::Passed, None) => Ok(()),
        (AuditStatus::Failed, None) => Err(Failure::Gate),
        (AuditStatus::Incomplete, None) => Err(Failure::AuditUnfinished),
    }
}

fn attempt(args: AuditArgs, out: PathBuf) -> Result<AuditOutcome, Failure> {
    let AuditArgs { file, accept, require_baseline, checkpoint, compute, cluster, .. } = args;
    let run = RunOptions { cluster, ..checkpoint.options(stop_flag()?) };
    let audit = Audit::read(&file, &CheckParser::new())?;
    let options = AuditOptions { out, accept, require_baseline, run };
    let mut current = (0, ProgressDisplay::new("tasks", 1));
    Ok(audit.run(&compute.engine()?, &options, &mut |check, status| {
        if check != current.0 {
            current = (check, ProgressDisplay::new("tasks", 1));
        }
        current.1.show(status);
    })?)
}
