//! `audit`.

use svmcert_audit::{Audit, Options, Status};
use svmcert_engine::RunOptions;

use crate::args::{AuditArgs, CheckParser};
use crate::failure::Failure;
use crate::progress::Progress;
use crate::signals::stop_flag;
use crate::terminal::print;

pub fn run(args: AuditArgs) -> Result<(), Failure> {
    let AuditArgs { file, out, accept, require_baseline, checkpoint, compute, cluster } = args;
    let (checkpoint_every, stop) = (checkpoint.every, stop_flag()?);
    let audit = Audit::read(&file, &CheckParser::new())?;
    let options = Options {
        out: out.unwrap_or_else(|| audit.default_out()),
        accept,
        require_baseline,
        run: RunOptions { cluster, checkpoint_every, stop, ..RunOptions::default() },
    };
    let mut current = (0, Progress::new("tasks", 1));
    let outcome = audit.run(&compute.engine()?, &options, &mut |check, status| {
        if check != current.0 {
            current = (check, Progress::new("tasks", 1));
        }
        current.1.show(status);
    })?;
    drop(current);
    print(&outcome.text())?;
    match (outcome.status(), outcome.error) {
        (_, Some(error)) => Err(error.into()),
        (Status::Passed, None) => Ok(()),
        (Status::Failed, None) => Err(Failure::Gate),
        (Status::Incomplete, None) => Err(Failure::AuditUnfinished),
    }
}
