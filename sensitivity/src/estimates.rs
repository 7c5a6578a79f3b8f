//! What noise in the training rows can do to samples' scores and labels, to first order.
//!
//! Noise of size η moves each feature of each row by up to η. A *slope* is the most that a score
//! then moves, over η: the sum of its derivatives' sizes.

use std::collections::BTreeMap;

use svmcert_common::{Invalid, Score, SparseRows};

use crate::gradient::Contributions;
use crate::{
    ActiveSet, ActiveSetSearch, Error, Jacobian, MAX_SCORES, NotDifferentiable, PairSolution,
    Problem, TrainingRow,
};

/// The estimates for some samples.
#[derive(Debug, Clone, PartialEq)]
pub struct Estimates {
    /// One for each of [`Problem::pairs`].
    pub pairs: Vec<PairEstimates>,
    /// One for each sample.
    pub predictions: Vec<LabelEstimate>,
}

/// What one pair of classes contributes.
#[derive(Debug, Clone, PartialEq)]
pub struct PairEstimates {
    /// The two classes.
    pub classes: (usize, usize),
    /// See [`PairSolution::rows`].
    pub rows: Vec<TrainingRow>,
    /// See [`PairSolution::moved`].
    pub moved: f64,
    /// Why there are no slopes, if so.
    pub failure: Option<NotDifferentiable>,
    /// Where the active set would first change, if that was searched for.
    pub active_set: Option<ActiveSet>,
    /// One for each sample.
    pub scores: Vec<ScoreEstimate>,
    /// How many samples are predicted to be in one of the two classes.
    pub concerned: usize,
    /// Each row's part of those samples' slopes, summed over them.
    pub row_slopes: Vec<f64>,
    /// The same for each feature that has a part.
    pub feature_slopes: BTreeMap<usize, f64>,
}

/// One pair's score at one sample.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ScoreEstimate {
    /// The refined solution's score.
    pub score: f64,
    /// Its slope, unless the pair has no derivatives.
    pub slope: Option<f64>,
    /// The training rows with the largest parts of the slope, the largest first.
    pub rows: [Option<u32>; 3],
    /// The feature with the largest part.
    pub feature: Option<u32>,
}

/// One sample's label.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LabelEstimate {
    /// The saved model's class.
    pub class: usize,
    /// See [`Problem::flip_noise`]. It is 0 where refinement alone changes the class.
    pub flip_noise: Option<f64>,
    /// The position of the pair whose vote changes nearest to that noise.
    pub deciding_pair: Option<usize>,
}

impl ScoreEstimate {
    /// The noise at which the score would reach zero.
    pub fn flip_noise(&self) -> Option<f64> {
        self.slope.map(|slope| if self.score == 0.0 { 0.0 } else { self.score.abs() / slope })
    }
}

impl Problem {
    /// Solves each pair in turn, and tells `progress` how many scores are finished. The samples are
    /// [`crate::kernel_inputs`], and `predicted` has the saved model's class for each.
    pub fn estimate(
        &self,
        samples: &SparseRows,
        predicted: &[usize],
        search: Option<ActiveSetSearch>,
        progress: &mut dyn FnMut(usize),
    ) -> Result<Estimates, Error> {
        let found = samples.len() * self.pairs().len();
        Invalid::check_limit("samples times pairs of classes", found, MAX_SCORES)?;
        let mut pairs = Vec::new();
        for &classes in self.pairs() {
            let solution = self.solve(classes)?;
            let mut pair = PairEstimates::new(classes, &solution, samples);
            if let Ok(jacobian) = solution.jacobian() {
                pair.active_set = search.map(|search| jacobian.active_set(search));
                let mut at = 0;
                for batch in jacobian.map_gradients(samples, |gradient| gradient.contributions()) {
                    for parts in batch {
                        let is_concerned = [classes.0, classes.1].contains(&predicted[at]);
                        pair.add(jacobian, at, &parts, is_concerned);
                        at += 1;
                    }
                    progress(pairs.len() * samples.len() + at);
                }
            }
            if !pair.scores.iter().all(|it| (it.score + it.slope.unwrap_or(0.0)).is_finite()) {
                return Err(Error::Overflow);
            }
            pairs.push(pair);
        }
        let predict = |(at, &class): (usize, &usize)| {
            let scores: Vec<_> = pairs.iter().map(|pair| pair.scores[at]).collect();
            let (refined, noise) = self.flip_noise(&scores);
            let flip_noise = if refined == class { noise } else { noise.and(Some(0.0)) };
            let distance =
                |pair: usize| Some(((scores[pair].flip_noise()? - flip_noise?).abs(), pair));
            let distances = (0..pairs.len()).filter_map(distance).filter(|it| it.0.is_finite());
            let nearest = distances.min_by(|a, b| a.0.total_cmp(&b.0));
            LabelEstimate { class, flip_noise, deciding_pair: nearest.map(|found| found.1) }
        };
        let predictions = predicted.iter().enumerate().map(predict).collect();
        Ok(Estimates { pairs, predictions })
    }

    /// The class that one sample's scores vote for, and the smallest noise at which another could
    /// win if each score moved by its own worst case. That is unknown where it depends on a pair
    /// with no slope.
    pub fn flip_noise(&self, scores: &[ScoreEstimate]) -> (usize, Option<f64>) {
        if let ([only], &[(first, second)]) = (scores, self.pairs()) {
            return (if only.score > 0.0 { first } else { second }, only.flip_noise());
        }
        let winner = self.model.vote(scores.iter().map(|estimate| estimate.score));
        let search = |unknown_error: f64| {
            let holds = |noise: f64| {
                let moved = scores.iter().map(|&ScoreEstimate { score, slope, .. }| Score {
                    value: score,
                    error: slope.map_or(unknown_error, |slope| slope * noise),
                });
                self.model.standings(&moved.collect::<Vec<_>>()).certain_winner() == Some(winner)
            };
            // Positive numbers are ordered as their bits are.
            let (mut low, mut high) = (0, f64::INFINITY.to_bits());
            while low < high {
                let middle = low.midpoint(high);
                (low, high) =
                    if holds(f64::from_bits(middle)) { (middle + 1, high) } else { (low, middle) };
            }
            f64::from_bits(low)
        };
        let (noise, is_whole) = (search(0.0), scores.iter().all(|score| score.slope.is_some()));
        (winner, (is_whole || search(f64::INFINITY) == noise).then_some(noise))
    }
}

impl PairEstimates {
    fn new(classes: (usize, usize), solution: &PairSolution, samples: &SparseRows) -> Self {
        let plain = |score| ScoreEstimate { score, ..ScoreEstimate::default() };
        Self {
            classes,
            rows: solution.rows().to_vec(),
            moved: solution.moved(),
            failure: solution.jacobian().err().cloned(),
            active_set: None,
            scores: solution.scores(samples).into_iter().map(plain).collect(),
            concerned: 0,
            row_slopes: vec![0.0; solution.rows().len()],
            feature_slopes: BTreeMap::new(),
        }
    }

    fn add(
        &mut self,
        jacobian: Jacobian<'_>,
        sample: usize,
        parts: &Contributions,
        is_concerned: bool,
    ) {
        let by_row = || jacobian.support().iter().copied().zip(parts.vectors.iter().copied());
        let mut largest = [(0.0, None); 3];
        for (at, part) in by_row() {
            if let Some(place) = largest.iter().position(|other| part > other.0) {
                largest[place..].rotate_right(1);
                largest[place] = (part, Some(self.rows[at].row));
            }
        }
        let feature = parts.features.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        self.scores[sample] = ScoreEstimate {
            slope: Some(parts.vectors.iter().sum()),
            rows: largest.map(|part| part.1),
            feature: feature.map(|part| part.0 as u32),
            ..self.scores[sample]
        };
        if is_concerned {
            self.concerned += 1;
            by_row().for_each(|(at, part)| self.row_slopes[at] += part);
            for &(feature, part) in &parts.features {
                *self.feature_slopes.entry(feature).or_default() += part;
            }
        }
    }
}
