//! The mean of several two-class models' probabilities, as in scikit-learn's `CalibratedClassifierCV`.
//!
//! Such a model has no vectors or scores of its own. Its pipeline only chooses columns, and those are
//! each member's samples. Its one pair's score is the threshold less the second class's mean probability.
//!
//! Rounding: the runtime adds K probabilities and divides, for each class. That and our own sum are
//! within K + 4 roundings of 1.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::limits::MAX_MEMBERS;
use crate::rounding::ErrorBound;
use crate::{Calibration, Interval, Invalid, Model, Parts, Pipeline, Rule, Runtime};

/// The members of a [`Rule::Mean`], and what their mean is compared with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ensemble {
    /// The members.
    pub members: Vec<Calibrated>,
    /// The second class wins where its mean probability is above this.
    pub threshold: f64,
}

/// A score, and how it becomes a probability.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibrated {
    /// A regressor whose output is the score, positive for the first class.
    pub model: Arc<Model>,
    /// The map to probabilities.
    pub calibration: Calibration,
}

impl Ensemble {
    /// Holds the pair's score, where each member's lies in its interval.
    pub fn score(&self, scores: impl Iterator<Item = Interval>) -> Interval {
        let (mut low, mut high, count) = (0.0, 0.0, self.members.len() as f64);
        for (member, scores) in self.members.iter().zip(scores) {
            // A score that may have overflowed may be NaN, and then so is the mean.
            if !(scores.low.is_finite() && scores.high.is_finite()) {
                return Interval::ALL;
            }
            let [_, second] = member.calibration.probabilities(scores);
            (low, high) = (low + second.low, high + second.high);
        }
        let error = ErrorBound::double(2 * self.members.len() + 8, 1.0).get();
        Interval {
            low: self.threshold - high / count - error,
            high: self.threshold - low / count + error,
        }
    }

    /// Checks the members against the model that holds them.
    pub(crate) fn validate(&self, own: &Parts) -> Result<(), Invalid> {
        Invalid::check_limit("models in a mean", self.members.len(), MAX_MEMBERS)?;
        Invalid::check_count("classes in a mean of models", 2, own.classes.len())?;
        if !(0.0..=1.0).contains(&self.threshold) {
            let (what, rule) = ("a threshold on a probability", "from 0 to 1");
            return Err(Invalid::OutOfRange { what, value: self.threshold, rule });
        }
        let only_chooses = |pipeline: &&Pipeline| {
            let mut columns = pipeline.columns.clone();
            columns.sort();
            columns.is_sorted_by(|a, b| a < b)
                && pipeline.steps.is_empty()
                && pipeline.lookups.is_empty()
                && pipeline.projection.is_none()
        };
        let Some(Pipeline { columns, .. }) = own.pipeline.as_ref().filter(only_chooses) else {
            return Err(Invalid::Unsupported("steps in front of a mean of models"));
        };
        if self.members.is_empty() {
            return Err(Invalid::Empty("models in the mean"));
        }
        for Calibrated { model, calibration } in &self.members {
            calibration.validate()?;
            if let Calibration::Libsvm { .. } | Calibration::Coupled { .. } = calibration {
                return Err(Invalid::Unsupported("a mean of LIBSVM's own probabilities"));
            }
            Invalid::check_limit("features in a member", model.inputs(), columns.len())?;
            let Parts { rule, output, runtime, undecided, .. } = model.parts();
            if *rule != Rule::Regression
                || !output.is_empty()
                || runtime.is_single()
                || *undecided > 0.0
            {
                return Err(Invalid::Unsupported("a mean of anything but plain f64 scores"));
            }
        }
        Ok(())
    }
}

impl Model {
    /// The mean of these models, which take the same samples. The more probable class wins.
    pub fn mean(
        mut members: Vec<Calibrated>,
        classes: Vec<String>,
        features: usize,
    ) -> Result<Self, Invalid> {
        let used = |member: &Calibrated| {
            let pipeline = member.model.parts().pipeline.as_ref();
            pipeline.map_or_else(|| (0..features as u32).collect(), |own| own.columns.clone())
        };
        let columns = Vec::from_iter(members.iter().flat_map(used).collect::<BTreeSet<u32>>());
        for member in &mut members {
            let mut parts = member.model.parts().clone();
            for column in parts.pipeline.iter_mut().flat_map(|own| &mut own.columns) {
                *column = columns.partition_point(|used| used < column) as u32;
            }
            member.model = Arc::new(parts.try_into()?);
        }
        let Some(first) = members.first() else { return Err(Invalid::Empty("models in the mean")) };
        let parts = Parts {
            pipeline: Some(Pipeline { columns, ..Pipeline::default() }),
            classes,
            vectors: Arc::default(),
            scores: Vec::new(),
            rule: Rule::Mean,
            runtime: Runtime::Double,
            ..first.model.parts().clone()
        };
        Parts { ensemble: Some(Ensemble { members, threshold: 0.5 }), ..parts }.try_into()
    }

    /// Whether its label comes from the mean of several models' probabilities.
    pub fn is_ensemble(&self) -> bool {
        self.parts().ensemble.is_some()
    }

    /// Those models, if it has any.
    pub fn members(&self) -> impl Iterator<Item = &Arc<Self>> + Clone {
        self.parts().ensemble.iter().flat_map(|own| &own.members).map(|member| &member.model)
    }

    /// The way from a sample to its kernel, or to each member's.
    pub fn pipelines(&self) -> Vec<Option<Cow<'_, Pipeline>>> {
        let own = self.parts().pipeline.as_ref();
        let Some(chosen) = own.filter(|_| self.is_ensemble()) else {
            return vec![own.map(Cow::Borrowed)];
        };
        let behind = |member: &Arc<Self>| {
            let Some(mut own) = member.parts().pipeline.clone() else { return chosen.clone() };
            own.columns.iter_mut().for_each(|column| *column = chosen.columns[*column as usize]);
            own
        };
        self.members().map(|member| Some(Cow::Owned(behind(member)))).collect()
    }

    /// The same mean with another [`Ensemble::threshold`].
    pub fn with_threshold(&self, threshold: f64) -> Result<Self, Invalid> {
        let mut parts = self.parts().clone();
        parts.ensemble.iter_mut().for_each(|ensemble| ensemble.threshold = threshold);
        parts.try_into()
    }
}
