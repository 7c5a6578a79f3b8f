//! A classifier or a regressor: a pipeline, scores made of kernels, and a rule.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::invalid::validated_serde;
use crate::limits::{MAX_CLASSES, MAX_FOLDED_ENTRIES, MAX_VECTORS};
use crate::rounding::{ErrorBound, LIBM_ROUNDINGS};
use crate::{
    Ensemble, Interval, Invalid, Kernel, Pipeline, Rule, Runtime, Score, SparseRows, Standings,
    Step, ZeroVote, field, output, rule,
};

/// A score f(x) = Σ coefficientᵢ k(x, vector rowsᵢ) + bias.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Expansion {
    /// Which support vectors take part, ascending. One may come twice, with weights that the runtime
    /// sums apart, so that their rounding does not cancel.
    pub rows: Vec<u32>,
    /// The weight of each.
    pub coefficients: Vec<f64>,
    /// The constant term.
    pub bias: f64,
}

impl Expansion {
    /// The `(row, coefficient)` terms.
    pub fn terms(&self) -> impl Iterator<Item = (usize, f64)> {
        self.rows.iter().map(|&row| row as usize).zip(self.coefficients.iter().copied())
    }

    /// The score from the kernel value of each row, summed in LIBSVM's order.
    pub(crate) fn score(&self, mut kernel: impl FnMut(usize) -> f64) -> f64 {
        self.terms().fold(0.0, |sum, (row, a)| sum + a * kernel(row)) + self.bias
    }

    fn validate(&self, vectors: usize) -> Result<(), Invalid> {
        let Self { rows, coefficients, bias } = self;
        Invalid::check_count("coefficients", rows.len(), coefficients.len())?;
        if rows.last().is_some_and(|&last| last as usize >= vectors) || !rows.is_sorted() {
            return Err(Invalid::Indices("support vector indices"));
        }
        Invalid::check_finite("a coefficient", coefficients)?;
        Invalid::check_finite("a bias", &[*bias])
    }
}

/// Everything that defines a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Parts {
    /// What is done to a sample first. With none, the kernel sees all of its features.
    pub pipeline: Option<Pipeline>,
    /// The kernel.
    pub kernel: Kernel,
    /// Each pair's own γ in place of the kernel's, or empty if they share it.
    pub gammas: Vec<f64>,
    /// The class labels, in the model's own order. A regressor has none, unless it is the
    /// [score](Model::score_of) of a classifier.
    pub classes: Vec<String>,
    /// The support vectors.
    pub vectors: Arc<SparseRows>,
    /// One for each class under [`Rule::Argmax`], one under [`Rule::Regression`], and else one for
    /// each pair, in the order (0, 1), (0, 2), …, (1, 2), ….
    pub scores: Vec<Expansion>,
    /// How the scores become a label.
    pub rule: Rule,
    /// How the scores are computed.
    pub runtime: Runtime,
    /// What is done to a regressor's score last. Each step has one operand, and none decreases.
    pub output: Vec<Step>,
    /// A score this near to zero may give either label. See [`Model::with_boundary`].
    #[serde(default)]
    pub undecided: f64,
    /// Where the label changes among those scores, ascending, if it does so more than once. No proof
    /// rests on them: they only give a sample there its own label.
    #[serde(default)]
    pub crossings: Vec<f64>,
    /// The models behind [`Rule::Mean`].
    #[serde(default)]
    pub ensemble: Option<Ensemble>,
}

impl Parts {
    /// The class for which scikit-learn's `decision_function` is high: the second, but for a
    /// `OneClassSVM`, whose classes alone are out of order.
    pub fn positive_in_scikit_learn(&self) -> usize {
        usize::from(self.classes != ["1", "-1"])
    }
}

/// Valid [`Parts`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Model {
    parts: Parts,
}
validated_serde!(Model);

impl TryFrom<Parts> for Model {
    type Error = Invalid;

    fn try_from(parts: Parts) -> Result<Self, Invalid> {
        let model = Self { parts };
        model.validate()?;
        Ok(model)
    }
}

impl Model {
    /// Builds a one-vs-one model as LIBSVM runs it.
    pub fn new(
        kernel: Kernel,
        classes: Vec<String>,
        vectors: SparseRows,
        scores: Vec<Expansion>,
        zero_vote: ZeroVote,
    ) -> Result<Self, Invalid> {
        let (vectors, rule, runtime) = (Arc::new(vectors), Rule::Vote(zero_vote), Runtime::Libsvm);
        Parts {
            pipeline: None,
            kernel,
            gammas: Vec::new(),
            classes,
            vectors,
            scores,
            rule,
            runtime,
            output: Vec::new(),
            undecided: 0.0,
            crossings: Vec::new(),
            ensemble: None,
        }
        .try_into()
    }

    fn validate(&self) -> Result<(), Invalid> {
        let Parts {
            pipeline, kernel, gammas, classes, vectors, scores, rule, runtime, output, ..
        } = &self.parts;
        kernel.validate()?;
        if self.is_regressor() {
            Invalid::check_count("classes", if classes.is_empty() { 0 } else { 2 }, classes.len())?;
            output::validate(output)?;
        } else if classes.is_empty() {
            return Err(Invalid::Empty("classes"));
        } else if !output.is_empty() {
            return Err(Invalid::Unsupported("a classifier with steps on its output"));
        }
        Invalid::check_limit("classes", classes.len(), MAX_CLASSES)?;
        Invalid::check_limit("support vectors", vectors.len(), MAX_VECTORS)?;
        let mut seen = HashSet::new();
        if let Some(repeated) = classes.iter().find(|class| !seen.insert(*class)) {
            return Err(Invalid::RepeatedClass(repeated.clone()));
        }
        let expected = match rule {
            Rule::Argmax => classes.len(),
            Rule::Regression => 1,
            Rule::Mean => 0,
            Rule::Vote(_) | Rule::VoteThenScores(_) => self.class_pairs().count(),
        };
        Invalid::check_count("scores", expected, scores.len())?;
        scores.iter().try_for_each(|score| score.validate(vectors.len()))?;
        if !gammas.is_empty() {
            if *rule == Rule::Argmax {
                return Err(Invalid::Unsupported("a different gamma for each one-vs-rest class"));
            }
            Invalid::check_count("values of gamma", expected, gammas.len())?;
            gammas.iter().try_for_each(|&gamma| Invalid::check_not_negative("gamma", gamma))?;
        }
        Invalid::check_not_negative("the band of undecided scores", self.parts.undecided)?;
        let Parts { crossings, undecided, .. } = &self.parts;
        let is_band = classes.len() == 2 && crossings.len() % 2 == 1 && crossings.is_sorted();
        if !(crossings.is_empty() || (is_band && crossings.iter().all(|at| at.abs() < *undecided)))
        {
            return Err(Invalid::Indices("the scores at which the label changes"));
        }
        runtime.check(&self.parts)?;
        Invalid::check_count(
            "means of models",
            (*rule == Rule::Mean).into(),
            self.is_ensemble().into(),
        )?;
        self.parts.ensemble.iter().try_for_each(|ensemble| ensemble.validate(&self.parts))?;
        let Some(pipeline) = pipeline else { return Ok(()) };
        pipeline.validate()?;
        Invalid::check_limit(
            "features in the support vectors",
            vectors.width(),
            pipeline.outputs(),
        )?;
        let rows = if *kernel == Kernel::Linear { scores.len() } else { vectors.len() };
        let entries = pipeline.projection.as_ref().map_or(0, |_| rows * pipeline.columns.len());
        Invalid::check_limit(
            "support vectors times features before a projection",
            entries,
            MAX_FOLDED_ENTRIES,
        )
    }

    /// What defines the model.
    pub fn parts(&self) -> &Parts {
        &self.parts
    }

    /// Whether it predicts a number, and not a label.
    pub fn is_regressor(&self) -> bool {
        self.parts.rule == Rule::Regression
    }

    /// How many features a sample needs.
    pub fn inputs(&self) -> usize {
        self.parts.pipeline.as_ref().map_or_else(|| self.vectors().width(), Pipeline::inputs)
    }

    /// The kernel, but for any γ of a pair's own.
    pub fn kernel(&self) -> Kernel {
        self.parts.kernel
    }

    /// The kernel of one pair or score.
    pub fn kernel_of(&self, index: usize) -> Kernel {
        self.parts.gammas.get(index).map_or(self.kernel(), |&gamma| self.kernel().with_gamma(gamma))
    }

    /// The class labels, in the model's own order.
    pub fn classes(&self) -> &[String] {
        &self.parts.classes
    }

    /// The support vectors.
    pub fn vectors(&self) -> &Arc<SparseRows> {
        &self.parts.vectors
    }

    /// See [`Parts::scores`].
    pub fn scores(&self) -> &[Expansion] {
        &self.parts.scores
    }

    /// Every pair of class indices, the smaller first.
    pub fn class_pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        rule::class_pairs(self.classes().len())
    }

    /// The position in [`Self::class_pairs`] of two different classes, given in either order.
    #[inline]
    pub fn pair_index(&self, a: usize, b: usize) -> usize {
        let (first, second) = (a.min(b), a.max(b));
        first * (2 * self.classes().len() - first - 1) / 2 + second - first - 1
    }

    /// The class that a label names: by its text, else as a number (`1`, `+1`, `1.0`), else
    /// ignoring letter case. A label that fits several classes equally well names none.
    pub fn class_of(&self, label: &str) -> Option<usize> {
        field::position_of(self.classes().iter().map(String::as_str), label)
    }

    /// The binary classifier of two different classes.
    pub fn binary(&self, a: usize, b: usize) -> Self {
        let (first, second, pair) = (a.min(b), a.max(b), self.pair_index(a, b));
        let (kept, rule) = match self.parts.rule {
            Rule::Argmax => (vec![first, second], Rule::Argmax),
            Rule::Vote(zero) | Rule::VoteThenScores(zero) => (vec![pair], Rule::Vote(zero)),
            Rule::Regression | Rule::Mean => return self.clone(),
        };
        let mut rows = Vec::new();
        let renumber = |index: usize| {
            let (score, mut own) = (&self.scores()[index], Vec::new());
            for repeats in score.rows.chunk_by(|a, b| a == b) {
                own.extend(repeats.iter().map(|_| rows.len() as u32));
                rows.push(repeats[0]);
            }
            Expansion { rows: own, ..score.clone() }
        };
        let scores = kept.into_iter().map(renumber).collect();
        let parts = Parts {
            pipeline: self.parts.pipeline.clone(),
            kernel: self.kernel_of(pair),
            gammas: Vec::new(),
            classes: [first, second].map(|class| self.classes()[class].clone()).into(),
            vectors: Arc::new(self.vectors().select(&rows)),
            scores,
            rule,
            runtime: self.parts.runtime,
            output: Vec::new(),
            undecided: self.parts.undecided,
            crossings: self.parts.crossings.clone(),
            ensemble: None,
        };
        Self { parts }
    }

    /// The regressor whose output is a two-class model's score, signed to be high for the class
    /// `positive`. None unless the model has one such score.
    pub fn score_of(&self, positive: usize) -> Option<Self> {
        let mirrors = |[a, b]: [&Expansion; 2]| {
            let weights = |score: &Expansion, sign: f64| match score.terms().collect::<Vec<_>>()[..]
            {
                [(row, by)] => {
                    Some(self.vectors().row(row).iter().map(move |(j, w)| (j, sign * by * w)))
                }
                _ => None,
            };
            self.kernel() == Kernel::Linear
                && a.bias == -b.bias
                && weights(a, 1.0).zip(weights(b, -1.0)).is_some_and(|(a, b)| a.eq(b))
        };
        let score = match (self.parts.rule, self.scores()) {
            // As ONNX stores a linear model.
            (Rule::Argmax, [a, b]) if mirrors([a, b]) => self.scores()[positive].clone(),
            (Rule::Vote(_) | Rule::VoteThenScores(_), [score]) => {
                let sign = if positive == 0 { 1.0 } else { -1.0 };
                let coefficients = score.coefficients.iter().map(|a| sign * a).collect();
                Expansion { rows: score.rows.clone(), coefficients, bias: sign * score.bias }
            }
            _ => return None,
        };
        let classes = [positive, 1 - positive].map(|class| self.classes()[class].clone()).into();
        let (scores, rule) = (vec![score], Rule::Regression);
        Some(Self { parts: Parts { classes, scores, rule, ..self.parts.clone() } })
    }

    /// The two-class model whose label is the class `above` from the score `high` up, the other
    /// from `low` down, and either in between, where it changes at about the `crossings`. Its score
    /// is measured from the middle.
    pub fn with_boundary(
        &self,
        [low, high]: [f64; 2],
        crossings: &[f64],
        above: usize,
    ) -> Result<Self, Invalid> {
        let mut parts = self.parts.clone();
        let is_plain = parts.undecided == 0.0 && !parts.runtime.is_single();
        let (Rule::Vote(_), [score], true) = (parts.rule, &mut parts.scores[..], is_plain) else {
            return Err(Invalid::Unsupported("a threshold on anything but one f64 score"));
        };
        let (middle, sign) = (low.midpoint(high), if above == 0 { 1.0 } else { -1.0 });
        // The runtime still rounds its sum with the old bias.
        let roundings = score.rows.len() + 32 + 2 * LIBM_ROUNDINGS;
        let shift = ErrorBound::double(roundings, score.bias.abs() + middle.abs());
        parts.undecided = (high - middle).max(middle - low) + shift.get();
        score.coefficients.iter_mut().for_each(|coefficient| *coefficient *= sign);
        score.bias = sign * (score.bias - middle);
        if crossings.len() > 1 {
            parts.crossings = crossings.iter().map(|at| sign * (at - middle)).collect();
            parts.crossings.sort_by(f64::total_cmp);
        }
        if parts.runtime == Runtime::Libsvm {
            parts.runtime = Runtime::Double;
        }
        parts.try_into()
    }

    /// The same parameters in real arithmetic, with none of the runtime's rounding.
    #[must_use]
    pub fn exact(&self) -> Self {
        let mut parts = Parts { runtime: Runtime::Exact, ..self.parts.clone() };
        parts.output.retain(|step| !step.is_rounding());
        for member in parts.ensemble.iter_mut().flat_map(|ensemble| &mut ensemble.members) {
            member.model = Arc::new(member.model.exact());
        }
        if let Some(Pipeline { steps, projection, .. }) = &mut parts.pipeline {
            for steps in projection.iter_mut().map(|p| &mut p.steps).chain([steps]) {
                steps.retain(|step| !step.is_rounding());
            }
        }
        Self { parts }
    }

    /// The class that wins, given the score of each pair.
    pub fn vote(&self, mut scores: impl Iterator<Item = f64>) -> usize {
        if let crossings @ [_, ..] = &self.parts.crossings[..] {
            let score = scores.next().unwrap_or_default();
            return 1 - crossings.partition_point(|&at| at < score) % 2;
        }
        self.parts.rule.winner(self.classes().len(), scores)
    }

    /// What is certain of the vote, given the score of each pair.
    pub fn standings(&self, scores: &[Score]) -> Standings {
        self.parts.rule.standings(self.classes().len(), scores)
    }

    /// One pair's score at a sample, in f64 and in LIBSVM's order of operations.
    pub fn replay_score(&self, pair: usize, sample: &[f64]) -> f64 {
        let transformed = self.parts.pipeline.as_ref().map(|pipeline| pipeline.apply(sample));
        let point = transformed.as_deref().unwrap_or(sample);
        if let Some(ensemble) = &self.parts.ensemble {
            let own = self.members().map(|member| Interval::point(member.replay_score(0, point)));
            let Interval { low, high } = ensemble.score(own);
            return low.midpoint(high);
        }
        let score = |index: usize| {
            self.scores()[index]
                .score(|row| self.kernel_of(index).replay(self.vectors().row(row), point))
        };
        let classes =
            (self.parts.rule == Rule::Argmax).then(|| self.class_pairs().nth(pair)).flatten();
        classes.map_or_else(|| score(pair), |(first, second)| score(first) - score(second))
    }
}
