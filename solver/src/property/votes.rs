//! Which outcomes of pairs would change a label.
//!
//! The label of class p changes exactly when some rival q gets more votes, or as many if it is
//! listed first. Only the pairs with p or q in them matter. Starting from p winning all of its
//! pairs and q none, each *flip* (p loses, or q wins) closes the gap of K − 1 votes by one, and
//! q beating p closes it by two. A *pattern* is a set of flips that closes it. The label is robust
//! if every pattern contains a set of flips that cannot hold at once.
//!
//! The *deciding score* at a point is the least, over patterns, of the largest score that the
//! pattern needs at or below zero. It is positive where the label holds and negative where not.
//!
//! Where the sums of the scores break ties, a rival has two ways: to win outright, and to tie
//! with one more flip, in those sums.

use serde::{Deserialize, Serialize};
use svmcert_certificate::Condition;
use svmcert_common::{Model, Rule, Score};

/// The event that `winner` takes the pair's vote from `loser`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PairFlip {
    pub loser: usize,
    pub winner: usize,
    /// Whether it is instead the sum of all of `winner`'s scores that passes `loser`'s.
    pub in_sums: bool,
}

impl PairFlip {
    pub fn new(loser: usize, winner: usize) -> Self {
        Self { loser, winner, in_sums: false }
    }

    /// Its name in a certificate.
    pub fn name(self) -> Condition {
        let (class, rival) = (self.loser as u16, self.winner as u16);
        if self.in_sums {
            Condition::Sums { class, rival }
        } else {
            Condition::Pair { class, rival }
        }
    }

    /// The pair's index, and the sign that makes its score positive where `loser` wins it.
    pub fn pair(self, model: &Model) -> (usize, f64) {
        (
            model.pair_index(self.loser, self.winner),
            if self.loser < self.winner { 1.0 } else { -1.0 },
        )
    }

    /// The signed pairs whose scores sum to this flip's, which is positive where it cannot happen.
    pub fn terms(self, model: &Model) -> Vec<(usize, f64)> {
        let direct = Self::new(self.loser, self.winner);
        let others = self.in_sums.then(|| direct.related(model.classes().len()));
        others.into_iter().flatten().chain([direct]).map(|flip| flip.pair(model)).collect()
    }

    /// That score, from every pair's score.
    pub fn score(self, model: &Model, scores: &[f64]) -> f64 {
        let signed = |(index, sign): (usize, f64)| sign * scores[index];
        if self.in_sums {
            self.terms(model).into_iter().map(signed).sum()
        } else {
            signed(self.pair(model))
        }
    }

    /// `class` losing to each other class in turn.
    pub fn losses(model: &Model, class: usize) -> impl Iterator<Item = Self> + use<> {
        let others = (0..model.classes().len()).filter(move |&other| other != class);
        others.map(move |winner| Self::new(class, winner))
    }

    /// The signed scores that are positive where `class` wins each of its pairs.
    pub fn signed_scores(model: &Model, class: usize) -> Vec<(usize, f64)> {
        Self::losses(model, class).map(|flip| flip.pair(model)).collect()
    }

    /// This flip, and the others that help its winner or hurt its loser.
    fn related(self, classes: usize) -> impl Iterator<Item = Self> {
        let Self { loser, winner, .. } = self;
        let third = (0..classes).filter(move |&other| other != loser && other != winner);
        third
            .flat_map(move |other| [Self::new(loser, other), Self::new(other, winner)])
            .chain([self])
    }
}

/// One way for one rival to take the label.
#[derive(Debug, Clone, Copy)]
pub struct WinCondition {
    pub(super) classes: usize,
    /// The rival beating the predicted class.
    pub(super) direct: PairFlip,
    /// Whether a tie is enough.
    wins_tie: bool,
    /// What that needs besides.
    pub(super) tie_break: Option<PairFlip>,
}

impl WinCondition {
    /// Every way for the rivals of `class`.
    pub fn all(model: &Model, class: usize) -> impl Iterator<Item = Self> + use<> {
        let (classes, by_sums) =
            (model.classes().len(), matches!(model.parts().rule, Rule::VoteThenScores(_)));
        PairFlip::losses(model, class).flat_map(move |direct| {
            let plain = Self {
                classes,
                direct,
                wins_tie: !by_sums && direct.winner < class,
                tie_break: None,
            };
            let tied = Self {
                wins_tie: true,
                tie_break: Some(PairFlip { in_sums: true, ..direct }),
                ..plain
            };
            [plain, tied].into_iter().take(1 + usize::from(by_sums))
        })
    }

    /// The same as proofs see it. Where [`ties_are_unprovable`], every tie counts as lost.
    pub fn provable(self, model: &Model) -> Self {
        Self { tie_break: self.tie_break.filter(|_| !ties_are_unprovable(model)), ..self }
    }

    pub(super) fn flips(self) -> impl Iterator<Item = PairFlip> {
        self.direct.related(self.classes)
    }

    /// The votes by which the gap must close.
    pub(super) fn needed(self) -> usize {
        self.classes - usize::from(self.wins_tie)
    }

    /// This rival's deciding score, or `cap` if that is less. `own` holds the scores of the
    /// predicted class's pairs, ascending.
    fn deciding_score(self, score: impl Fn(PairFlip) -> f64, own: &[f64], cap: f64) -> f64 {
        // Most rivals lose too many pairs to get under the cap, which a few of them show.
        let PairFlip { loser: class, winner: rival, .. } = self.direct;
        let closed = own.partition_point(|&own| own < cap) + usize::from(score(self.direct) < cap);
        let thirds = (0..self.classes).filter(|&other| other != class && other != rival);
        let mut misses = thirds.filter(|&other| score(PairFlip::new(other, rival)) >= cap);
        let spare = (closed + self.classes - 2).checked_sub(self.needed());
        if spare.is_none_or(|spare| misses.nth(spare).is_some()) {
            return cap;
        }
        let mut scores = Vec::with_capacity(2 * self.classes);
        let flips = self.flips().chain([self.direct]);
        flips.map(&score).filter(|&score| score < cap).for_each(|score| scores.push(score));
        let last = self.needed() - 1;
        let votes = if last < scores.len() {
            *scores.select_nth_unstable_by(last, f64::total_cmp).1
        } else {
            cap
        };
        self.tie_break.map_or(votes, |flip| votes.max(score(flip)).min(cap))
    }
}

/// Whether ties go by sums of scores with different kernels, which cannot be bounded.
pub fn ties_are_unprovable(model: &Model) -> bool {
    matches!(model.parts().rule, Rule::VoteThenScores(_)) && !model.parts().gammas.is_empty()
}

/// An upper bound on the deciding score of `class`, from each pair's score.
pub fn deciding_score_ceiling(model: &Model, class: usize, scores: &[Score]) -> f64 {
    let of_pair =
        |(index, sign): (usize, f64)| (sign * scores[index].value + scores[index].error).next_up();
    let of_sums = |terms: Vec<(usize, f64)>| {
        let size =
            terms.iter().map(|&(index, _)| scores[index].value.abs() + scores[index].error).sum();
        terms.into_iter().map(of_pair).sum::<f64>()
            + Rule::tie_resolution(model.classes().len(), size).get()
    };
    let ceiling = |flip: PairFlip| {
        let ceiling =
            if flip.in_sums { of_sums(flip.terms(model)) } else { of_pair(flip.pair(model)) };
        if ceiling.is_finite() { ceiling } else { f64::INFINITY }
    };
    // With two classes, one vote decides.
    if model.classes().len() == 2 {
        return ceiling(PairFlip::new(class, 1 - class));
    }
    let mut own: Vec<f64> = PairFlip::losses(model, class).map(ceiling).collect();
    own.sort_by(f64::total_cmp);
    // The nearest rival goes first, since it usually sets a cap that rules out the rest.
    let nearest = WinCondition::all(model, class).find(|way| ceiling(way.direct) <= own[0]);
    let others = WinCondition::all(model, class).skip(usize::from(own.len() == 1));
    let ways = nearest.into_iter().chain(others);
    ways.fold(f64::INFINITY, |least, way| way.deciding_score(ceiling, &own, least))
}
