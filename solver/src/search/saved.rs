//! The saved form of a task.
//!
//! It is a cache of work, not a result: state that another release or method wrote is dropped, and
//! its task starts again. So is state that lacks the steps for a certificate, if one is wanted.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use svmcert_common::{Method, SavedState, Settings};

use crate::workspace::WorkBudget;

/// Raise this whenever the layout or the meaning of [`OpenTask`] changes.
const LAYOUT: u32 = 7;

/// A task that is under way, that a larger budget could continue, or whose proofs are kept.
#[derive(Debug, Serialize, Deserialize)]
pub struct OpenTask<T> {
    pub eps: f64,
    pub task: T,
    pub spent: WorkBudget,
    /// The time that it has had in this process.
    #[serde(skip)]
    pub elapsed: Duration,
}

impl<T> OpenTask<T> {
    pub fn new(eps: f64, task: T) -> Self {
        Self { eps, task, spent: WorkBudget::default(), elapsed: Duration::ZERO }
    }
}

/// What saved state must match to be continued.
fn stamp(settings: &Settings) -> (u32, &'static str, Method) {
    (LAYOUT, env!("CARGO_PKG_VERSION"), settings.method)
}

pub fn save(open: &OpenTask<impl Serialize>, settings: &Settings) -> SavedState {
    let bytes = postcard::to_stdvec(&(stamp(settings), settings.certificates, open))
        .expect("plain data always serialises");
    SavedState {
        eps: open.eps,
        work: open.spent.work.saturating_add(open.spent.steps),
        is_on_target: false,
        bytes,
    }
}

pub fn load<T: DeserializeOwned>(state: &SavedState, settings: &Settings) -> Option<OpenTask<T>> {
    let (found, rest) = postcard::take_from_bytes::<(u32, &str, Method)>(&state.bytes).ok()?;
    let (has_steps, open): (bool, OpenTask<T>) =
        (found == stamp(settings)).then(|| postcard::from_bytes(rest).ok())??;
    (open.eps == state.eps && (has_steps || !settings.certificates)).then_some(open)
}
