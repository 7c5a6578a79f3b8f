//! How scores become a label.
//!
//! Every rule is a vote among pairs of classes. For [`Rule::Argmax`] a pair's score is the
//! difference of its classes' scores, and the first class with the largest score wins all of its.

use serde::{Deserialize, Serialize};

use crate::rounding::ErrorBound;

/// Which class of a pair gets the vote when the score is exactly zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ZeroVote {
    /// As in SAVer.
    First,
    /// As in LIBSVM.
    Second,
}

/// A decision rule. A pair's positive score votes for its first class.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rule {
    /// A score for each pair. The most votes win, and the first class listed wins a tie.
    Vote(ZeroVote),
    /// The same, but the class whose pairs' scores sum highest wins a tie, as with scikit-learn's
    /// `break_ties` and `OneVsOneClassifier`.
    VoteThenScores(ZeroVote),
    /// A score for each class. The largest wins, and the first class listed wins a tie.
    Argmax,
    /// One score, which is itself the prediction. Any two classes are those above and below it.
    Regression,
    /// No scores, but an [`Ensemble`](crate::Ensemble), which gives its one pair a score.
    Mean,
}

/// Every pair of class indices, the smaller first.
pub(crate) fn class_pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..classes).flat_map(move |first| (first + 1..classes).map(move |second| (first, second)))
}

/// A computed score, and how far the runtime's can be from it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Score {
    /// The value.
    pub value: f64,
    /// The bound on the difference.
    pub error: f64,
}

/// What is certain about each class's standing.
#[derive(Debug)]
pub struct Standings {
    rule: Rule,
    classes: Vec<Standing>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Standing {
    wins: usize,
    losses: usize,
    /// The sum of its pairs' scores, that sum's error, and the sum of their sizes.
    sum: f64,
    doubt: f64,
    size: f64,
}

impl Rule {
    /// How far apart two classes' sums must be to break a tie, if the sizes of their pairs' scores
    /// total at most `size`. The sums are squashed, with slope 1/(3(1 + |sum|)²), and added to the votes.
    pub fn tie_resolution(classes: usize, size: f64) -> ErrorBound {
        ErrorBound::double(16 * classes, (1.0 + size).powi(2))
    }

    /// The winner, given each pair's score.
    pub(crate) fn winner(self, classes: usize, scores: impl Iterator<Item = f64>) -> usize {
        let zero_votes_first =
            !matches!(self, Self::Vote(ZeroVote::Second) | Self::VoteThenScores(ZeroVote::Second));
        let (mut votes, mut sums) = (vec![0.0; classes], vec![0.0; classes]);
        for ((first, second), score) in class_pairs(classes).zip(scores) {
            let first_wins = score > 0.0 || (score == 0.0 && zero_votes_first);
            votes[if first_wins { first } else { second }] += 1.0;
            sums[first] += score;
            sums[second] -= score;
        }
        if let Self::VoteThenScores(_) = self {
            votes
                .iter_mut()
                .zip(sums)
                .for_each(|(votes, sum): (_, f64)| *votes += sum / (3.0 * (sum.abs() + 1.0)));
        }
        (0..classes).fold(0, |best, class| if votes[class] > votes[best] { class } else { best })
    }

    pub(crate) fn standings(self, classes: usize, scores: &[Score]) -> Standings {
        let mut standings = vec![Standing::default(); classes];
        for ((first, second), &Score { value, error }) in class_pairs(classes).zip(scores) {
            if value.is_finite() && value.abs() > error {
                let (winner, loser) = if value > 0.0 { (first, second) } else { (second, first) };
                standings[winner].wins += 1;
                standings[loser].losses += 1;
            }
            for (class, signed) in [(first, value), (second, -value)] {
                standings[class].sum += signed;
                standings[class].doubt += error;
                standings[class].size += value.abs() + error;
            }
        }
        Standings { rule: self, classes: standings }
    }
}

impl Standings {
    /// Whether `a` certainly comes before `b`.
    fn beats(&self, a: usize, b: usize) -> bool {
        let (ahead, behind) = (self.classes[a], self.classes[b]);
        let wins_tie = if let Rule::VoteThenScores(_) = self.rule {
            let resolution =
                Rule::tie_resolution(self.classes.len(), ahead.size + behind.size).get();
            ahead.sum - behind.sum > ahead.doubt + behind.doubt + resolution
        } else {
            a < b
        };
        ahead.wins + usize::from(wins_tie) + behind.losses >= self.classes.len()
    }

    /// The class that wins wherever within its error each score lies, if there is one.
    pub fn certain_winner(&self) -> Option<usize> {
        let classes = 0..self.classes.len();
        classes
            .clone()
            .find(|&class| classes.clone().all(|rival| rival == class || self.beats(class, rival)))
    }

    /// Whether `class` loses wherever within its error each score lies.
    pub fn certainly_loses(&self, class: usize) -> bool {
        (0..self.classes.len()).any(|rival| rival != class && self.beats(rival, class))
    }
}
