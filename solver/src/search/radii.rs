//! Which radius of a sample to try next, so that few tasks answer all of them.
//!
//! Attacks are cheap and proofs are dear. So quick probes look for the smallest radius with a
//! counterexample, and the full ladder runs just below it, where one proof settles all the rest.
//! Each time that fails, the next try is further down. Only speed depends on these choices.

use std::ops::Range;

use svmcert_common::{Attempt, Findings, Rung, Verdict};

/// After this many tries, every other one bisects, in case the least score is far from linear in ε.
const FREE_GUESSES: usize = 4;
/// This many suggest that probes miss the counterexamples, as when several pairs must flip at once.
const USUAL_REFUTATIONS: u32 = 10;

/// What is known of one sample.
#[derive(Debug)]
pub struct RadiusSearch<'a> {
    pub radii: &'a [f64],
    pub findings: &'a Findings,
    /// Each radius whose probe settled nothing, and the least score that it saw.
    pub probes: Vec<(f64, f64)>,
}

impl RadiusSearch<'_> {
    /// The next radius among the open ones, and whether only to probe it.
    pub fn next(&self, open: Range<usize>) -> (usize, bool) {
        let Self { radii, findings, probes } = self;
        if let Some(failures) = self.failures() {
            let stride = 4_usize.saturating_pow(failures).min(open.len().div_ceil(2));
            let is_above = findings.answer(radii[open.start.max(1) - 1]).is_some_and(is_setback);
            return (if is_above { open.start + stride - 1 } else { open.end - stride }, false);
        }
        let index = |(eps, _): &(f64, f64)| radii.binary_search_by(|r| r.total_cmp(eps)).ok();
        let highest = probes.iter().filter_map(index).filter(|index| open.contains(index)).max();
        let start = highest.map_or(open.start, |highest| highest + 1);
        if start == open.end {
            return (open.end - 1, false);
        }
        let below =
            |crossing| radii.partition_point(|&eps| eps <= crossing).clamp(start + 1, open.end) - 1;
        (self.crossing().map_or(start.midpoint(open.end), below), true)
    }

    /// None while probes can be trusted, and then how many more tries have proved nothing.
    fn failures(&self) -> Option<u32> {
        let attempts = self.findings.attempts();
        let is_unproved = |attempt: &&Attempt| !matches!(attempt.verdict, Verdict::Robust(_));
        let unproved = |attempts: &[Attempt]| attempts.iter().filter(is_unproved).count() as u32;
        // Cheap counterexamples below a setback count too, or a fine grid would be walked.
        let since_setback =
            attempts.iter().rposition(is_setback).map(|at| unproved(&attempts[..at]));
        since_setback.max(unproved(attempts).checked_sub(USUAL_REFUTATIONS))
    }

    /// Where the least score should pass zero, by a secant through the nearest values.
    fn crossing(&self) -> Option<f64> {
        let solved = || self.findings.attempts().iter().filter(|a| a.rung > Rung::Screen);
        let tries = self.probes.len() + solved().count();
        let proofs = solved().filter(|a| matches!(a.verdict, Verdict::Robust(_)));
        let centre = (0.0, self.findings.upper);
        let safe = proofs.map(|proof| (proof.eps, proof.lower)).chain(self.probes.iter().copied());
        let safe = safe.max_by(|a, b| a.0.total_cmp(&b.0));
        let (near, far) = match self.findings.smallest_refuted() {
            Some(refuted) => (safe.unwrap_or(centre), (refuted.eps, refuted.upper)),
            None => (centre, safe?),
        };
        let crossing = near.0 + (far.0 - near.0) * near.1 / (near.1 - far.1);
        let is_falling = near.1 > 0.0 && near.1 > far.1 && crossing.is_finite();
        (is_falling && (tries <= FREE_GUESSES || tries.is_multiple_of(2))).then_some(crossing)
    }
}

fn is_setback(attempt: &Attempt) -> bool {
    match attempt.verdict {
        Verdict::Robust(_) | Verdict::Bounded(_) => false,
        Verdict::Vulnerable(_) => attempt.rung > Rung::Attack,
        Verdict::Unknown(..) | Verdict::Error(_) => true,
    }
}

#[test]
fn a_fine_grid_takes_few_tries_wherever_the_verdicts_change() {
    use svmcert_common::rounding::{ErrorBound, LowerBound};
    use svmcert_common::{Counterexample, Proof, Reason, Settings, StoredPoint};

    let radii: Vec<f64> = (0..1_000_000).map(f64::from).collect();
    let proof = Proof::new(LowerBound::new(1.0, ErrorBound::double(1, 1.0))).unwrap();
    let point = Counterexample::unchecked(StoredPoint::Dense(Vec::new()));
    for (proved, refuted) in
        [(0, 1), (7, 8), (1000, 300_000), (250_000, 250_001), (999_998, 999_999)]
    {
        for (first_rung, probes_miss) in
            [(Rung::Attack, false), (Rung::Branch, false), (Rung::Attack, true)]
        {
            let (mut findings, mut probes, mut tries) = (Findings::default(), Vec::new(), 0);
            findings.upper = 1.0;
            while let Some(open) = findings.open(&radii).pop() {
                tries += 1;
                assert!(tries < 120, "{proved} and {refuted}, after {first_rung:?}");
                probes.retain(|&(eps, _)| findings.answer(eps).is_none());
                let search =
                    RadiusSearch { radii: &radii, findings: &findings, probes: probes.clone() };
                let (index, probe_only) = search.next(open);
                if probe_only && probes_miss {
                    probes.push((radii[index], -1.0));
                    continue;
                }
                let verdict = match index {
                    _ if index <= proved => Verdict::Robust(proof),
                    _ if index >= refuted => Verdict::Vulnerable(point.clone()),
                    _ => Verdict::Unknown(Reason::Gap, Settings::default()),
                };
                let rung = if tries == 1 { first_rung } else { Rung::Attack };
                // Scores that mislead the secant.
                let (eps, lower, upper) = (radii[index], 1.0, -1e-9);
                findings.record(Attempt {
                    eps,
                    verdict,
                    rung,
                    lower,
                    upper,
                    steps: 0,
                    certificate: None,
                });
            }
        }
    }
}
