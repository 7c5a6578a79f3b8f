//! A weighted sum of a claim's conditions, as one expansion f and a level.
//!
//! Wherever all the conditions fail in the runtime, f is at most the level. So a proof only has to show
//! that no point has such a value.

use svmcert_certificate::Condition;
use svmcert_common::{Kernel, Rule};

use crate::domain::Domain;
use crate::model::{Model, parameters};
use crate::real::{Real, real, rounding};

/// It fails where the runtime's signed sum of scores, less the threshold, is at most the excess.
#[derive(Debug, Clone, Default)]
pub struct Requirement {
    pub scores: Vec<(usize, f64)>,
    pub threshold: f64,
    pub excess: f64,
}

#[derive(Debug)]
pub struct Objective {
    pub kernel: Kernel,
    /// The support vectors that take part, ascending, and the weight of each.
    pub rows: Vec<usize>,
    pub coefficients: Vec<f64>,
    pub bias: f64,
}

impl Model {
    /// The signed scores whose sum is positive where `class` beats `rival`.
    pub fn pair(&self, class: usize, rival: usize) -> Vec<(usize, f64)> {
        let (first, second, classes) =
            (class.min(rival), class.max(rival), self.parts.classes.len());
        let index = first * (2 * classes - first - 1) / 2 + second - first - 1;
        let sign = if class < rival { 1.0 } else { -1.0 };
        if self.parts.rule == Rule::Argmax {
            vec![(class, 1.0), (rival, -1.0)]
        } else {
            vec![(index, sign)]
        }
    }

    /// The signed scores of all the pairs of a class, each times `sign`.
    pub fn sum(&self, class: usize, sign: f64) -> Vec<(usize, f64)> {
        let rivals = (0..self.parts.classes.len()).filter(|&rival| rival != class);
        rivals.flat_map(|rival| self.pair(class, rival)).map(|(at, own)| (at, sign * own)).collect()
    }

    /// Whether a condition is about this model.
    pub fn has(&self, condition: Condition) -> bool {
        let is_pair = |a: u16, b: u16| a != b && usize::from(a.max(b)) < self.parts.classes.len();
        match (condition, self.parts.rule) {
            (Condition::Score { threshold, .. }, rule) => {
                rule == Rule::Regression && threshold.is_finite()
            }
            (Condition::Pair { class, rival }, rule) => {
                rule != Rule::Regression && is_pair(class, rival)
            }
            (Condition::Sums { class, rival }, rule) => {
                matches!(rule, Rule::VoteThenScores(_)) && is_pair(class, rival)
            }
        }
    }
}

impl Objective {
    /// The sum and its level, at points with ‖x‖ ≤ `length`. The weights are positive. None unless
    /// the scores share a kernel.
    pub fn new(model: &Model, parts: &[(&Requirement, f64)], length: f64) -> Option<(Self, f64)> {
        let kernel = model.kernel(parts.first()?.0.scores.first()?.0);
        let (mut terms, mut bias, mut level, mut size, mut count) =
            (Vec::new(), 0.0, real(0.0), 0.0, 2);
        for &(Requirement { scores, threshold, excess }, weight) in parts {
            let mut own = 0.0;
            for &(index, sign) in scores {
                let score =
                    Some(&model.parts.scores[index]).filter(|_| model.kernel(index) == kernel)?;
                let [margin, magnitude] = model.margin(index, length);
                let weighted = score.coefficients.iter().map(|a| sign * weight * a);
                terms.extend(score.rows.iter().map(|&row| row as usize).zip(weighted));
                (own, level) = (own + sign * score.bias, level + real(margin) * weight);
                // A tiny weight makes coefficients underflow.
                (size, count) = (size + magnitude * weight.max(1e-9), count + 2);
            }
            (bias, level) =
                (bias + weight * own - weight * threshold, level + real(*excess) * weight);
            size += weight * threshold.abs();
        }
        terms.sort_by_key(|term| term.0);
        let runs = terms.chunk_by(|a, b| a.0 == b.0);
        let (rows, coefficients) =
            runs.clone().map(|run| (run[0].0, run.iter().map(|term| term.1).sum::<f64>())).unzip();
        // Merging rounds, and so does a runtime that adds up several scores.
        let merging = rounding(count + runs.map(<[_]>::len).max().unwrap_or(0), size);
        Some((Self { kernel, rows, coefficients, bias }, level.widen(merging).high()))
    }

    /// Fixes the features that no vector has, where that loses nothing. Returns a level such that,
    /// if f was at most `level` somewhere, it is at most that somewhere in what is left.
    ///
    /// They do nothing to a dot product. For RBF they multiply f − b by exp(−γΣxⱼ²), so they go nearest
    /// to zero if b > 0, and else farthest from it.
    pub fn hold_unused(&self, model: &Model, domain: &mut Domain, level: f64) -> f64 {
        let is_radial = matches!(self.kernel, Kernel::Rbf { .. });
        let is_tied = domain.ball.as_ref().is_some_and(|ball| is_radial || ball.sphere.is_some());
        if is_tied || (is_radial && model.projection.is_some()) {
            return level;
        }
        let vectors = model.projection.as_ref().map_or(&*model.parts.vectors, |own| &own.folded);
        let mut is_used = vec![false; domain.ends.len()];
        self.rows
            .iter()
            .flat_map(|&row| vectors.row(row).columns)
            .for_each(|&j| is_used[j as usize] = true);
        let open = domain.groups.iter().filter(|group| group.members.len() > 1);
        open.flat_map(|group| group.bases.iter()).for_each(|&(j, _)| is_used[j] = true);
        let mut spread = real(0.0);
        for (j, ends) in
            domain.ends.iter_mut().enumerate().filter(|own| !is_used[own.0] && own.1[0] < own.1[1])
        {
            let ([low, high], home) =
                (*ends, domain.ball.as_ref().map_or(0.0, |ball| ball.centre[j]));
            let farthest = if -low > high { low } else { high };
            *ends =
                [if is_radial && self.bias <= 0.0 { farthest } else { home.max(low).min(high) }; 2];
            spread = spread + real(farthest) * parameters(self.kernel)[0] * farthest;
        }
        if !is_radial
            || (self.bias > 0.0) == (level <= self.bias)
            || spread.mid == 0.0 && spread.rad == 0.0
        {
            return level;
        }
        // On the other side of b, the level moves with the factor.
        let factor: Real = if self.bias > 0.0 { spread } else { -spread }.exp();
        ((real(level) - self.bias) * factor + self.bias).high().max(level)
    }
}
