//! `verify`, `radius`, `bounds` and `predict`.

use std::sync::Arc;

use svmcert_common::Property;
use svmcert_engine::{
    Cluster, Error, Predictions, Question, Request, RunOptions, Summary, number, printable,
    search_grid,
};

use crate::args::{BoundsArgs, PredictArgs, RadiusArgs, RunArgs, VerifyArgs};
use crate::failure::Failure;
use crate::progress::ProgressDisplay;
use crate::signals::stop_flag;
use crate::terminal::print;

pub fn verify(VerifyArgs { radii, property, run }: VerifyArgs) -> Result<(), Failure> {
    answer(radii.request(&run, Question::Verify, property.property()), run)
}

pub fn bounds(BoundsArgs { radii, tolerance, run }: BoundsArgs) -> Result<(), Failure> {
    answer(radii.request(&run, Question::Bounds, Property::Range(tolerance)), run)
}

pub fn radius(RadiusArgs { max_eps, tolerance, property, run }: RadiusArgs) -> Result<(), Failure> {
    let (radii, tolerance) = search_grid(max_eps, tolerance).map_err(Error::from)?;
    answer(run.request(Question::Radius { tolerance }, property.property(), radii), run)
}

pub fn predict(PredictArgs { model, data, compute }: PredictArgs) -> Result<(), Failure> {
    let lines: String = match compute.engine()?.predict(&model, &data.path, &data.options())? {
        Predictions::Labels(classes, predicted) => {
            let classes: Vec<_> = classes.iter().map(|class| printable(class)).collect();
            let name = |class: Option<usize>| class.map_or("", |class| &classes[class]);
            predicted.into_iter().flat_map(|class| [name(class), "\n"]).collect()
        }
        Predictions::Outputs(outputs) => {
            outputs.into_iter().map(|own| own.map(number).unwrap_or_default() + "\n").collect()
        }
    };
    print(&lines)
}

fn answer(request: Request, args: RunArgs) -> Result<(), Failure> {
    let mut progress = match request.question {
        Question::Verify | Question::Bounds => ProgressDisplay::new("tasks", 1),
        Question::Radius { .. } => ProgressDisplay::new("samples", request.radii.len() as u64),
    };
    let RunArgs { compute, cluster, detach, output, .. } = args;
    let options =
        RunOptions { out: output.out, cluster, ..output.checkpoint.options(stop_flag()?) };
    let engine = compute.engine()?;
    let run = engine.load(request, &options.stop)?;
    tracing::debug!(features = run.job().data.features(), "read the inputs");
    if let Some(access) = options.cluster.as_ref().filter(|_| detach) {
        let cluster = Cluster::open(access, Arc::clone(&options.stop))?;
        return print(&format!("{}\n", engine.submit(&run, &cluster, &options)?));
    }
    let summary = engine.run(&run, &options, &mut |status| progress.show(status))?;
    drop(progress);
    let resumable = options.out.is_some() || options.cluster.is_some();
    let advice =
        if resumable { "The same command resumes it" } else { "With --out, a run can resume" };
    conclude(&summary, output.json, advice)
}

/// Prints a summary. If it is incomplete, fails with the cause and with `advice`.
pub fn conclude(summary: &Summary, json: bool, advice: &'static str) -> Result<(), Failure> {
    print(&if json { summary.to_json() } else { summary.table() })?;
    match (summary.complete, summary.has_pending()) {
        (true, _) => Ok(()),
        (false, true) => Err(Failure::Unfinished(advice)),
        (false, false) => Err(Failure::TasksFailed),
    }
}
