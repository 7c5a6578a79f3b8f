//! Which outcomes of pairs would change a label.
//!
//! The label of class p changes exactly when some rival q gets more votes, or as many if it is
//! listed first. Only the pairs with p or q in them matter. Starting from p winning all of its
//! pairs and q none, each *upset* (p loses, or q wins) closes the gap of K − 1 votes by one, and
//! q beating p closes it by two. A *pattern* is a set of upsets that closes it. The label is robust
//! if every pattern contains a set of upsets that cannot hold at once.
//!
//! The *deciding score* at a point is the least, over patterns, of the largest score that the
//! pattern needs at or below zero. It is positive where the label holds and negative where not.
//!
//! Where the sums of the scores break ties, a rival has two contests: to win outright, and to tie
//! with one more upset, in those sums.

use serde::{Deserialize, Serialize};
use svmcert_common::{Kernel, Model, Rule, Score};

/// The event that `winner` takes the pair's vote from `loser`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Upset {
    pub loser: usize,
    pub winner: usize,
    /// Whether it is instead the sum of all of `winner`'s scores that passes `loser`'s.
    pub in_sums: bool,
}

impl Upset {
    pub fn new(loser: usize, winner: usize) -> Self {
        Self { loser, winner, in_sums: false }
    }

    /// The pair's index, and the sign that makes its score positive where `loser` wins it.
    pub fn pair(self, model: &Model) -> (usize, f64) {
        (
            model.pair_index(self.loser, self.winner),
            if self.loser < self.winner { 1.0 } else { -1.0 },
        )
    }

    /// The pair's kernel.
    pub fn kernel(self, model: &Model) -> Kernel {
        model.kernel_of(self.pair(model).0)
    }

    /// The signed pairs whose scores sum to this upset's, which is positive where it cannot happen.
    pub fn terms(self, model: &Model) -> Vec<(usize, f64)> {
        let direct = Self::new(self.loser, self.winner);
        let others = self.in_sums.then(|| direct.entourage(model.classes().len()));
        others.into_iter().flatten().chain([direct]).map(|upset| upset.pair(model)).collect()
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

    /// This upset, and the others that help its winner or hurt its loser.
    fn entourage(self, classes: usize) -> impl Iterator<Item = Self> {
        let Self { loser, winner, .. } = self;
        let third = (0..classes).filter(move |&other| other != loser && other != winner);
        third
            .flat_map(move |other| [Self::new(loser, other), Self::new(other, winner)])
            .chain([self])
    }
}

/// One rival's ways to take the label.
#[derive(Debug, Clone, Copy)]
pub struct Contest {
    classes: usize,
    /// The rival beating the predicted class.
    direct: Upset,
    /// Whether a tie is enough.
    wins_tie: bool,
    /// What that needs besides.
    tie_break: Option<Upset>,
}

impl Contest {
    /// The contests with the rivals of `class`.
    pub fn all(model: &Model, class: usize) -> impl Iterator<Item = Self> + use<> {
        let (classes, by_sums) =
            (model.classes().len(), matches!(model.parts().rule, Rule::VoteThenScores(_)));
        Upset::losses(model, class).flat_map(move |direct| {
            let plain = Self {
                classes,
                direct,
                wins_tie: !by_sums && direct.winner < class,
                tie_break: None,
            };
            let tied = Self {
                wins_tie: true,
                tie_break: Some(Upset { in_sums: true, ..direct }),
                ..plain
            };
            [plain, tied].into_iter().take(1 + usize::from(by_sums))
        })
    }

    /// The contest as proofs see it. Sums of scores with different kernels cannot be bounded, so
    /// there every tie counts as lost.
    pub fn provable(self, model: &Model) -> Self {
        Self { tie_break: self.tie_break.filter(|_| model.parts().gammas.is_empty()), ..self }
    }

    fn upsets(self) -> impl Iterator<Item = Upset> {
        self.direct.entourage(self.classes)
    }

    /// The votes by which the gap must close.
    fn needed(self) -> usize {
        self.classes - usize::from(self.wins_tie)
    }

    /// This rival's deciding score, or `cap` if that is less. `own` holds the scores of the
    /// predicted class's pairs, ascending.
    fn deciding_score(self, score: impl Fn(Upset) -> f64, own: &[f64], cap: f64) -> f64 {
        // Most rivals lose too many pairs to get under the cap, which a few of them show.
        let Upset { loser: class, winner: rival, .. } = self.direct;
        let closed = own.partition_point(|&own| own < cap) + usize::from(score(self.direct) < cap);
        let thirds = (0..self.classes).filter(|&other| other != class && other != rival);
        let mut misses = thirds.filter(|&other| score(Upset::new(other, rival)) >= cap);
        let spare = (closed + self.classes - 2).checked_sub(self.needed());
        if spare.is_none_or(|spare| misses.nth(spare).is_some()) {
            return cap;
        }
        let mut scores = Vec::with_capacity(2 * self.classes);
        let upsets = self.upsets().chain([self.direct]);
        upsets.map(&score).filter(|&score| score < cap).for_each(|score| scores.push(score));
        let last = self.needed() - 1;
        let votes = if last < scores.len() {
            *scores.select_nth_unstable_by(last, f64::total_cmp).1
        } else {
            cap
        };
        self.tie_break.map_or(votes, |upset| votes.max(score(upset)).min(cap))
    }

    /// A sorted pattern that contains none of the `excluded` sets, preferring upsets of low `score`.
    /// `effort` counts down the sets of upsets tried.
    pub fn pattern(
        self,
        excluded: &Excluded<'_>,
        score: impl Fn(Upset) -> f64,
        effort: &mut usize,
    ) -> Result<Option<Vec<Upset>>, OutOfEffort> {
        let Upset { loser: class, winner: rival, .. } = self.direct;
        // The direct upset is in both counts, and is worth two votes.
        let ruled_out = excluded.as_loser[class] + excluded.as_winner[rival];
        if 2 * (self.classes - 1) < ruled_out + self.needed() {
            return Ok(None);
        }
        let mut scored = Vec::with_capacity(2 * self.classes);
        let allowed =
            self.upsets().filter(|&upset| excluded.singles.binary_search(&upset).is_err());
        allowed.for_each(|upset| scored.push((score(upset), upset)));
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        let allowed: Vec<Upset> = scored.into_iter().map(|(_, upset)| upset).collect();
        self.search(&allowed, self.tie_break.as_slice(), excluded, effort)
    }

    /// Takes the `required` upsets and then the first of `allowed`. If those contain an excluded
    /// set, any valid pattern lacks a first member of that set, so each is tried.
    fn search(
        self,
        allowed: &[Upset],
        required: &[Upset],
        excluded: &Excluded<'_>,
        effort: &mut usize,
    ) -> Result<Option<Vec<Upset>>, OutOfEffort> {
        *effort = effort.checked_sub(1).ok_or(OutOfEffort)?;
        let (mut pattern, mut closed) = (Vec::with_capacity(allowed.len()), 0);
        let optional = allowed.iter().filter(|upset| !required.contains(upset));
        for &upset in required.iter().chain(optional) {
            if closed < self.needed() || pattern.len() < required.len() {
                pattern.push(upset);
                closed += usize::from(!upset.in_sums) + usize::from(upset == self.direct);
            }
        }
        if closed < self.needed() {
            return Ok(None);
        }
        pattern.sort();
        let within = |set: &&&[Upset]| set.iter().all(|upset| pattern.binary_search(upset).is_ok());
        let Some(conflict) = excluded.sets.iter().filter(within).min_by_key(|set| set.len()) else {
            return Ok(Some(pattern));
        };
        let mut required = required.to_vec();
        for dropped in *conflict {
            if !required.contains(dropped) {
                let rest: Vec<Upset> = allowed.iter().copied().filter(|u| u != dropped).collect();
                if let Some(pattern) = self.search(&rest, &required, excluded, effort)? {
                    return Ok(Some(pattern));
                }
                required.push(*dropped);
            }
        }
        Ok(None)
    }
}

/// Sets of upsets that cannot hold at once.
#[derive(Debug)]
pub struct Excluded<'a> {
    /// The pairs that cannot flip at all, sorted and distinct.
    singles: Vec<Upset>,
    /// How many of those each class would lose, and how many it would win.
    as_loser: Vec<usize>,
    as_winner: Vec<usize>,
    sets: Vec<&'a [Upset]>,
}

impl<'a> Excluded<'a> {
    pub fn new(classes: usize, all: impl Iterator<Item = &'a [Upset]>) -> Self {
        let (mut singles, mut sets) = (Vec::new(), Vec::new());
        for set in all {
            match set {
                [single] if !single.in_sums => singles.push(*single),
                _ => sets.push(set),
            }
        }
        singles.sort();
        // A repeat would count twice against a rival that can still win.
        singles.dedup();
        let (mut as_loser, mut as_winner) = (vec![0; classes], vec![0; classes]);
        for single in &singles {
            as_loser[single.loser] += 1;
            as_winner[single.winner] += 1;
        }
        Self { singles, as_loser, as_winner, sets }
    }
}

/// The search for a pattern was cut short, so one may exist.
#[derive(Debug)]
pub struct OutOfEffort;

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
    let ceiling = |upset: Upset| {
        let ceiling =
            if upset.in_sums { of_sums(upset.terms(model)) } else { of_pair(upset.pair(model)) };
        if ceiling.is_finite() { ceiling } else { f64::INFINITY }
    };
    let mut own: Vec<f64> = Upset::losses(model, class).map(ceiling).collect();
    own.sort_by(f64::total_cmp);
    // The nearest rival goes first, since it usually sets a cap that rules out the rest.
    let nearest = Contest::all(model, class).find(|contest| ceiling(contest.direct) <= own[0]);
    let others = Contest::all(model, class).skip(usize::from(own.len() == 1));
    let contests = nearest.into_iter().chain(others);
    contests.fold(f64::INFINITY, |least, contest| contest.deciding_score(ceiling, &own, least))
}
