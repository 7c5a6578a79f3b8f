//! A time at which a run stops by itself.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

const UNITS: [(char, f64); 4] = [('d', 86_400.0), ('h', 3600.0), ('m', 60.0), ('s', 1.0)];
const LONGEST_SECONDS: f64 = 365.0 * 86_400.0;

/// Sets a run's stop flag when its time is up, unless it has been dropped.
#[derive(Debug, Clone)]
pub struct Deadline {
    at: Instant,
    _timer: mpsc::Sender<()>,
}

impl Deadline {
    /// Starts the clock.
    pub fn start(after: Duration, stop: &Arc<AtomicBool>) -> Self {
        let (at, stop, (timer, dropped)) =
            (Instant::now() + after, Arc::clone(stop), mpsc::channel());
        std::thread::spawn(move || {
            if dropped.recv_timeout(after) == Err(mpsc::RecvTimeoutError::Timeout) {
                tracing::warn!("the deadline has passed, so the run stops");
                stop.store(true, Ordering::Relaxed);
            }
        });
        Self { at, _timer: timer }
    }

    /// Whether the time is up.
    pub fn has_passed(&self) -> bool {
        Instant::now() >= self.at
    }
}

/// Reads a time such as `6h`, `1h30m` or `90s`. A plain number is in seconds.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|&value| value >= 0.0);
    let part = |part: &str| {
        UNITS.iter().find_map(|&(unit, seconds)| Some(number(part.strip_suffix(unit)?)? * seconds))
    };
    let parts = || text.trim().split_inclusive(UNITS.map(|unit| unit.0)).map(part).sum();
    (number(text).or_else(parts))
        .filter(|&seconds| seconds > 0.0 && seconds <= LONGEST_SECONDS)
        .map(Duration::from_secs_f64)
        .ok_or("expected a time such as 6h, 1h30m or 90s, above 0 and up to a year")
}

#[test]
fn times_take_units() {
    for (text, seconds) in [("6h", 21_600), ("1h30m", 5400), ("0.5d", 43_200), ("90", 90)] {
        assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)));
    }
    for text in ["", "0", "-1h", "1h30", "h", "5ms", "inf", "nan", "1e9d"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}
