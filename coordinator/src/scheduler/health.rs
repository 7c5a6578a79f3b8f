//! Whether a job keeps killing its workers, as one that needs more memory than they have does.
//!
//! Losses count in rounds, since one outage can take every worker at once. After a round with no
//! progress, the job is on probation: it gets one lease at a time, a *probe*, which is one sample on
//! a worker that holds nothing else. So further losses cost no other job anything.

use svmcert_proto::{Completion, LeaseId};

use super::{MAX_LOSSES, Time};

#[derive(Debug, Default)]
pub(super) struct JobHealth {
    /// The rounds of losses since its last result or checkpoint.
    lost_rounds: u8,
    /// When that came, or the last round ended. Losing an older lease says nothing new.
    since: Time,
    finished: usize,
    abandoned: usize,
    /// Its latest probe, which may have ended.
    pub probe: Option<LeaseId>,
}

impl JobHealth {
    pub fn note(&mut self, completion: Completion, now: Time) {
        if completion != Completion::Started {
            (self.lost_rounds, self.since, self.probe) = (0, now, None);
            self.finished += usize::from(completion == Completion::Finished);
        }
    }

    /// Notes a lease that ran out, and how many of its samples were given up.
    pub fn lose(&mut self, granted: Time, abandoned: usize, now: Time) {
        self.abandoned += abandoned;
        if granted >= self.since {
            (self.lost_rounds, self.since) = (self.lost_rounds.saturating_add(1), now);
        }
    }

    pub fn is_on_probation(&self) -> bool {
        self.lost_rounds > 0
    }

    /// Whether no sample gets through, or over one in a hundred kills its workers.
    pub fn is_hopeless(&self) -> bool {
        self.lost_rounds >= MAX_LOSSES
            || self.abandoned >= usize::from(MAX_LOSSES).max(self.finished / 100)
    }
}
