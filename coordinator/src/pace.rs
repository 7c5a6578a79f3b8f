//! How fast tasks have been finishing lately, and how long the rest will take at that rate.

use std::collections::VecDeque;
use std::time::Duration;

use svmcert_proto::v1::Pace;

use crate::scheduler::Time;

/// The rate is taken over this many of the latest seconds in which something finished.
const WINDOW: usize = 30;
/// Work has stalled once nothing has finished for this long, and for three times the usual gap.
const SHORTEST_STALL: Duration = Duration::from_secs(5);

/// Recent progress. It reads no clock.
#[derive(Debug, Clone)]
pub struct PaceMeter {
    start: Time,
    /// When a task last finished, or else when measuring first started.
    last: Time,
    /// Since `start`: the last time in a second when tasks finished, and how many did in it.
    seconds: VecDeque<(Time, u64)>,
}

impl PaceMeter {
    /// Starts measuring.
    pub fn new(now: Time) -> Self {
        Self { start: now, last: now, seconds: VecDeque::new() }
    }

    /// Forgets the rate, but not how long there has been no result.
    pub fn restart(&mut self, now: Time) {
        *self = Self { last: self.last, ..Self::new(now) };
    }

    /// Counts tasks that have just finished.
    pub fn record(&mut self, tasks: u64, now: Time) {
        match self.seconds.back_mut() {
            _ if tasks == 0 => return,
            Some(last) if last.0.as_secs() == now.as_secs() => *last = (now, last.1 + tasks),
            _ => self.seconds.push_back((now, tasks)),
        }
        self.last = now;
        if self.seconds.len() > WINDOW {
            self.start = self.seconds.pop_front().map_or(self.start, |oldest| oldest.0);
        }
    }

    /// The pace, with `left` tasks to go.
    pub fn pace(&self, left: u64, now: Time) -> Pace {
        let last = self.seconds.back().map_or(self.start, |last| last.0);
        let tasks: u64 = self.seconds.iter().map(|second| second.1).sum();
        let tasks_per_second = tasks as f64 / (now - self.start).as_secs_f64().max(1e-3);
        let usual_gap = (last - self.start).checked_div(self.seconds.len() as u32);
        let is_moving = usual_gap.is_some_and(|gap| now - last <= SHORTEST_STALL.max(3 * gap));
        Pace {
            tasks_per_second,
            quiet_seconds: (now - self.last).as_secs_f64(),
            seconds_left: is_moving.then(|| left as f64 / tasks_per_second),
        }
    }
}

#[test]
fn the_time_left_follows_the_recent_rate_and_notices_a_stall() {
    let (at, mut meter) = (Duration::from_secs, PaceMeter::new(Time::ZERO));
    assert_eq!(meter.pace(100, at(1)).seconds_left, None);
    (1..=100).for_each(|second| meter.record(if second <= 50 { 1000 } else { 10 }, at(second)));
    assert_eq!(meter.pace(100, at(100)).seconds_left, Some(10.0));
    let stalled = meter.pace(100, at(106));
    assert_eq!((stalled.seconds_left, stalled.quiet_seconds), (None, 6.0));
}
