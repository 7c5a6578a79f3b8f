//! Settings and findings as messages.

use svmcert_common::{
    Attained, Attempt, Counterexample, Findings, Invalid, Method, OutputRange, PROOF_VERSION,
    Progress, Proof, Reason, Rung, SavedState, Settings, SparsePoint, StoredPoint, Verdict,
};

use crate::v1::attempt::range::{self, end};
use crate::v1::attempt::{self, Point, Unknown};
use crate::v1::progress::State;
use crate::{Malformed, v1};

/// A sweep is a search, so a sample needs far fewer attempts than this.
const MAX_ATTEMPTS: usize = 10_000;

/// Converts both ways between an enum and its message, whose variants have the same names. If
/// the message also has `Unspecified`, the last argument names the field that is then refused.
macro_rules! same_variants {
    ($ours:ident, $message:ty, [$($variant:ident),+] $(, $what:literal)?) => {
        impl From<$ours> for $message {
            fn from(value: $ours) -> Self {
                match value {
                    $($ours::$variant => Self::$variant,)+
                }
            }
        }

        impl TryFrom<$message> for $ours {
            type Error = Malformed;

            fn try_from(value: $message) -> Result<Self, Malformed> {
                match value {
                    $(<$message>::$variant => Ok(Self::$variant),)+
                    $(<$message>::Unspecified => Err(Malformed::Field($what)),)?
                }
            }
        }
    };
}

pub(crate) use same_variants;

same_variants!(Method, v1::Method, [Auto, FirstOrder, Subgradient], "the method");
same_variants!(Reason, attempt::Reason, [Gap, Budget, Timeout, Rounding], "the reason");
#[rustfmt::skip]
same_variants!(
    Rung, attempt::Rung, [Screen, FirstOrder, Attack, SecondOrder, ThirdOrder, Branch, Subgradient], "the rung"
);

impl From<Settings> for v1::Settings {
    fn from(settings: Settings) -> Self {
        let Settings { method, theta, max_steps, budget, timeout, rates, certificates } = settings;
        let (method, [first_rate, last_rate]) = (v1::Method::from(method).into(), rates);
        Self { method, theta, max_steps, budget, timeout, first_rate, last_rate, certificates }
    }
}

impl TryFrom<v1::Settings> for Settings {
    type Error = Malformed;

    fn try_from(message: v1::Settings) -> Result<Self, Malformed> {
        let v1::Settings { theta, max_steps, budget, timeout, first_rate, last_rate, .. } = message;
        let (method, rates) = (message.method().try_into()?, [first_rate, last_rate]);
        let certificates = message.certificates;
        let settings = Self { method, theta, max_steps, budget, timeout, rates, certificates };
        settings.validate()?;
        Ok(settings)
    }
}

impl From<&StoredPoint> for end::Point {
    fn from(stored: &StoredPoint) -> Self {
        match stored {
            StoredPoint::Dense(values) => Self::Dense(Point { values: values.clone() }),
            StoredPoint::Sparse(point) => {
                let (values, entries) = point.parts();
                Self::Sparse(attempt::SparsePoint {
                    features: stored.features() as u32,
                    values: values.to_vec(),
                    entries: entries.as_flattened().to_vec(),
                })
            }
        }
    }
}

impl TryFrom<end::Point> for StoredPoint {
    type Error = Malformed;

    fn try_from(message: end::Point) -> Result<Self, Malformed> {
        Ok(match message {
            end::Point::Dense(Point { values }) => Self::Dense(values),
            end::Point::Sparse(point) => {
                let entries = point.entries.as_chunks().0.to_vec();
                Self::Sparse(
                    SparsePoint::new(point.features as usize, point.values, entries)?.into(),
                )
            }
        })
    }
}

impl Unknown {
    fn new(reason: Reason, tried: Settings) -> Self {
        Self { reason: attempt::Reason::from(reason).into(), tried: Some(tried.into()) }
    }

    fn read(self) -> Result<(Reason, Settings), Malformed> {
        Ok((self.reason().try_into()?, self.tried.unwrap_or_default().try_into()?))
    }
}

impl From<&OutputRange> for attempt::Range {
    fn from(OutputRange { proved, attained, shortfall }: &OutputRange) -> Self {
        let [lower, upper] = [0, 1].map(|at| {
            let found = attained[at].as_ref().map(|found| (found.value, (&found.point).into()));
            let (value, point) = found.unzip();
            Some(range::End { proved: proved[at], attained: value.unwrap_or(0.0), point })
        });
        Self {
            lower,
            upper,
            shortfall: shortfall.map(|(reason, tried)| Unknown::new(reason, tried)),
        }
    }
}

impl TryFrom<attempt::Range> for OutputRange {
    type Error = Malformed;

    fn try_from(message: attempt::Range) -> Result<Self, Malformed> {
        let ends =
            message.lower.zip(message.upper).filter(|(lower, upper)| lower.proved <= upper.proved);
        let (lower, upper) = ends.ok_or(Malformed::Field("a range"))?;
        let attained = |range::End { attained: value, point, .. }| {
            point
                .map(|point| Ok::<_, Malformed>(Attained { value, point: point.try_into()? }))
                .transpose()
        };
        Ok(Self {
            proved: [lower.proved, upper.proved],
            attained: [attained(lower)?, attained(upper)?],
            shortfall: message.shortfall.map(Unknown::read).transpose()?,
        })
    }
}

impl From<&Attempt> for v1::Attempt {
    fn from(Attempt { eps, verdict, rung, lower, upper, steps, certificate }: &Attempt) -> Self {
        let verdict = match verdict {
            Verdict::Robust(proof) => attempt::Verdict::Robust(proof.margin()),
            Verdict::Vulnerable(found) => match found.stored().into() {
                end::Point::Dense(point) => attempt::Verdict::Vulnerable(point),
                end::Point::Sparse(point) => attempt::Verdict::SparseVulnerable(point),
            },
            Verdict::Unknown(reason, tried) => {
                attempt::Verdict::Unknown(Box::new(Unknown::new(*reason, *tried)))
            }
            Verdict::Bounded(range) => attempt::Verdict::Bounded(Box::new((&**range).into())),
            Verdict::Error(cause) => attempt::Verdict::Error(cause.clone()),
        };
        let rung = attempt::Rung::from(*rung).into();
        Self {
            eps: *eps,
            verdict: Some(verdict),
            rung,
            lower: *lower,
            upper: *upper,
            steps: *steps,
            certificate: certificate.as_deref().map(<[u8]>::to_vec),
        }
    }
}

impl TryFrom<v1::Attempt> for Attempt {
    type Error = Malformed;

    fn try_from(message: v1::Attempt) -> Result<Self, Malformed> {
        let (v1::Attempt { eps, lower, upper, steps, .. }, rung) = (&message, message.rung());
        // `max` and `min` turn NaN into the bound that says nothing.
        let (lower, upper) = (lower.max(f64::NEG_INFINITY), upper.min(f64::INFINITY));
        let (eps, steps) = (radius(*eps)?, *steps);
        let refuted = |point: end::Point| {
            point.try_into().map(|point| Verdict::Vulnerable(Counterexample::unchecked(point)))
        };
        let verdict = match message.verdict {
            Some(attempt::Verdict::Robust(margin)) => Proof::trusted(margin).map(Verdict::Robust),
            Some(attempt::Verdict::Vulnerable(point)) => Some(refuted(end::Point::Dense(point))?),
            Some(attempt::Verdict::SparseVulnerable(point)) => {
                Some(refuted(end::Point::Sparse(point))?)
            }
            Some(attempt::Verdict::Unknown(unknown)) => {
                Some(unknown.read().map(|(reason, tried)| Verdict::Unknown(reason, tried))?)
            }
            Some(attempt::Verdict::Bounded(range)) => {
                Some(Verdict::Bounded(Box::new((*range).try_into()?)))
            }
            Some(attempt::Verdict::Error(cause)) => Some(Verdict::Error(cause)),
            None => None,
        };
        let verdict = verdict.ok_or(Malformed::Field("the verdict"))?;
        let certificate = message.certificate.map(Into::into);
        Ok(Self { eps, verdict, rung: rung.try_into()?, lower, upper, steps, certificate })
    }
}

fn radius(eps: f64) -> Result<f64, Malformed> {
    if eps.is_finite() && eps >= 0.0 { Ok(eps) } else { Err(Malformed::Field("a radius")) }
}

impl v1::Progress {
    /// The message for a sample's findings and saved state.
    pub fn new(sample: u32, findings: &Findings, saved: Vec<SavedState>) -> Self {
        let state = |SavedState { eps, work, is_on_target, bytes }| State {
            eps,
            work,
            is_on_target,
            data: bytes,
        };
        Self {
            sample,
            proof_version: findings.proof_version,
            predicted: findings.predicted,
            output: findings.output,
            on_target: findings.on_target.as_ref().map(|own| Self::new(0, own, Vec::new()).into()),
            upper: findings.upper,
            floor_eps: findings.floor.0,
            floor: findings.floor.1,
            attempts: findings.attempts().iter().map(Into::into).collect(),
            saved: saved.into_iter().map(state).collect(),
        }
    }
}

impl TryFrom<v1::Progress> for Progress {
    type Error = Malformed;

    fn try_from(message: v1::Progress) -> Result<Self, Malformed> {
        let found = message.attempts.len();
        if found > MAX_ATTEMPTS {
            return Err(Invalid::TooMany { what: "attempts", found, limit: MAX_ATTEMPTS }.into());
        }
        let mut findings = Findings::default();
        findings.proof_version = message.proof_version;
        findings.predicted = message.predicted;
        findings.output = message.output;
        if let Some(own) = message.on_target {
            let own = v1::Progress { on_target: None, ..*own };
            findings.on_target = Some(Self::try_from(own)?.findings.into());
        }
        findings.upper = message.upper.min(f64::INFINITY);
        findings.floor = (radius(message.floor_eps)?, message.floor.max(f64::NEG_INFINITY));
        for attempt in message.attempts {
            findings.record(attempt.try_into()?);
        }
        let state = |State { eps, work, is_on_target, data }| {
            Ok(SavedState { eps: radius(eps)?, work, is_on_target, bytes: data })
        };
        let saved = message.saved.into_iter().map(state).collect::<Result<_, Malformed>>()?;
        Ok(Self { findings, saved })
    }
}

impl v1::JobStatus {
    /// Whether results that the job once had were removed, because their worker failed a check.
    pub fn has_withdrawals(&self) -> bool {
        self.checks.as_ref().is_some_and(|checks| !checks.withdrawn_workers.is_empty())
    }

    /// The status without any counts that other proofs made. A finished job is then outdated.
    #[must_use]
    pub fn without_older_proofs(mut self) -> Self {
        if self.proof_version != PROOF_VERSION {
            (self.finished_tasks, self.failed_tasks) = (0, 0);
            for classifier in &mut self.classifiers {
                classifier.finished = 0;
                classifier.rows.clear();
            }
            if self.state() == v1::job_status::State::Finished {
                self.set_state(v1::job_status::State::Outdated);
            }
        }
        self
    }
}
