//! What a question is about: a model's vote, a label from its probabilities, or its output.

use std::sync::Arc;

use svmcert_common::{Model, Property};
use svmcert_formats::{Decision, LabelRule, Labelling, NamedModel, RuleError};

use crate::Error;

/// A model, and what its users have besides its vote.
#[derive(Debug)]
pub struct Candidate<'a> {
    /// Its name in errors.
    pub name: &'a str,
    /// The model as it was read.
    pub model: Arc<Model>,
    /// The file that it came from, which may hold its numbers less precisely than its runtime.
    pub file: Option<&'a NamedModel>,
    /// How its scores can become labels.
    pub labelling: &'a Labelling,
    /// The class that its plain score is high for.
    pub positive_score: usize,
    /// Whether a threshold could be meant for a probability.
    pub may_have_probabilities: bool,
}

/// What to verify in order to answer a question.
#[derive(Debug)]
pub struct Subject {
    /// The model, with its boundary moved to that of `rule`, or its score as a regressor.
    pub model: Arc<Model>,
    /// The property. A threshold on a probability has become the label.
    pub property: Property,
    /// What gives the label.
    pub rule: LabelRule,
}

impl<'a> Candidate<'a> {
    pub(crate) fn of(name: &'a str, named: &'a NamedModel) -> Self {
        Self {
            name,
            model: Arc::clone(&named.model),
            file: Some(named),
            labelling: &named.labelling,
            positive_score: named.positive_score(),
            may_have_probabilities: named.may_have_probabilities(),
        }
    }

    /// Settles what a property means for this model, under the user's decision.
    pub fn subject(
        &self,
        property: Property,
        decision: Option<Decision>,
    ) -> Result<Subject, Error> {
        let (name, own) = (self.name.to_owned(), self.labelling.rule);
        let is_probability = match decision {
            Some(Decision::Vote) if own != LabelRule::Vote => return Err(Error::NoVote(name)),
            Some(stated) => stated == Decision::Probability,
            None => own.uses_probabilities(),
        };
        let output = |model| Ok(Subject { model, property, rule: LabelRule::Vote });
        if self.model.is_regressor() {
            return match property {
                _ if is_probability => Err(Error::Rule(name, RuleError::NoProbabilities)),
                Property::Label => Err(Error::NoProperty(name)),
                _ => output(Arc::clone(&self.model)),
            };
        }
        let is_share = |limit: f64| 0.0 < limit && limit < 1.0;
        let is_ambiguous = self.may_have_probabilities && decision != Some(Decision::Score);
        let is_mirrored =
            matches!(own, LabelRule::Score { class, .. } if class != self.positive_score);
        let rule = match (property, is_probability) {
            (Property::Label, true) if !own.uses_probabilities() => LabelRule::MostProbable,
            (Property::Label, _) => own,
            (Property::Within(_), _) => return Err(Error::NotRegressor(name)),
            (Property::Range(_), true) => return Err(Error::ProbabilityRange),
            (Property::Threshold(threshold), true) if is_share(threshold) => {
                LabelRule::Probability { class: self.labelling.positive, threshold }
            }
            (Property::Threshold(_), true) => return Err(Error::NotProbability),
            (Property::Threshold(limit), false) if is_ambiguous && is_share(limit) => {
                return Err(Error::ScoreOrProbability(name));
            }
            (Property::Threshold(_), false) if is_mirrored && decision.is_none() => {
                return Err(Error::MirroredThreshold(name));
            }
            (Property::Threshold(_) | Property::Range(_), false) => return output(self.score()?),
        };
        let model = if rule == LabelRule::Vote {
            Arc::clone(&self.model)
        } else {
            let moved = rule.apply(&self.for_scores(), self.labelling.calibration.as_ref());
            Arc::new(moved.map_err(|cause| Error::Rule(name, cause))?)
        };
        Ok(Subject { model, property: Property::Label, rule })
    }

    /// A two-class model's plain score as a regressor.
    pub(crate) fn score(&self) -> Result<Arc<Model>, Error> {
        let score = self.for_scores().score_of(self.positive_score);
        score.map(Arc::new).ok_or_else(|| Error::NoScore(self.name.to_owned()))
    }

    fn for_scores(&self) -> Arc<Model> {
        self.file.map_or_else(|| Arc::clone(&self.model), |file| Arc::new(file.for_scores()))
    }
}
