//! `coordinator`, `worker` and `rotate`.

use svmcert_coordinator::service;
use svmcert_engine::Error;

use crate::args::{CoordinatorArgs, RotateArgs, WorkerArgs};
use crate::failure::Failure;
use crate::signals::stop_flag;

pub fn coordinator(args: CoordinatorArgs) -> Result<(), Failure> {
    let stop = stop_flag()?;
    Ok(service::serve(&args.into(), &stop).map_err(Error::from)?)
}

pub fn worker(WorkerArgs { cluster, compute }: WorkerArgs) -> Result<(), Failure> {
    let stop = stop_flag()?;
    Ok(compute.engine()?.work(&cluster, &stop)?)
}

pub fn rotate(RotateArgs { state, secrets }: RotateArgs) -> Result<(), Failure> {
    Ok(service::rotate(&state, &secrets).map_err(Error::from)?)
}
