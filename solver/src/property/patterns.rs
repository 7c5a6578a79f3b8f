//! The search for a pattern that the proofs so far leave open.

use super::votes::{PairFlip, WinCondition};

impl WinCondition {
    /// A sorted pattern that contains none of the `excluded` sets, preferring flips of low `score`.
    /// `effort` counts down the sets of flips tried.
    pub fn pattern(
        self,
        excluded: &Excluded<'_>,
        score: impl Fn(PairFlip) -> f64,
        effort: &mut usize,
    ) -> Result<Option<Vec<PairFlip>>, OutOfEffort> {
        let PairFlip { loser: class, winner: rival, .. } = self.direct;
        // The direct flip is in both counts, and is worth two votes.
        let ruled_out = excluded.as_loser[class] + excluded.as_winner[rival];
        if 2 * (self.classes - 1) < ruled_out + self.needed() {
            return Ok(None);
        }
        let mut scored = Vec::with_capacity(2 * self.classes);
        let allowed = self.flips().filter(|&flip| excluded.singles.binary_search(&flip).is_err());
        allowed.for_each(|flip| scored.push((score(flip), flip)));
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        let allowed: Vec<PairFlip> = scored.into_iter().map(|(_, flip)| flip).collect();
        self.search(&allowed, self.tie_break.as_slice(), excluded, effort)
    }

    /// Takes the `required` flips and then the first of `allowed`. If those contain an excluded
    /// set, any valid pattern lacks a first member of that set, so each is tried.
    fn search(
        self,
        allowed: &[PairFlip],
        required: &[PairFlip],
        excluded: &Excluded<'_>,
        effort: &mut usize,
    ) -> Result<Option<Vec<PairFlip>>, OutOfEffort> {
        *effort = effort.checked_sub(1).ok_or(OutOfEffort)?;
        let (mut pattern, mut closed) = (Vec::with_capacity(allowed.len()), 0);
        let optional = allowed.iter().filter(|flip| !required.contains(flip));
        for &flip in required.iter().chain(optional) {
            if closed < self.needed() || pattern.len() < required.len() {
                pattern.push(flip);
                closed += usize::from(!flip.in_sums) + usize::from(flip == self.direct);
            }
        }
        if closed < self.needed() {
            return Ok(None);
        }
        pattern.sort();
        let within =
            |set: &&&[PairFlip]| set.iter().all(|flip| pattern.binary_search(flip).is_ok());
        let Some(conflict) = excluded.sets.iter().filter(within).min_by_key(|set| set.len()) else {
            return Ok(Some(pattern));
        };
        let mut required = required.to_vec();
        for dropped in *conflict {
            if !required.contains(dropped) {
                let rest: Vec<PairFlip> =
                    allowed.iter().copied().filter(|u| u != dropped).collect();
                if let Some(pattern) = self.search(&rest, &required, excluded, effort)? {
                    return Ok(Some(pattern));
                }
                required.push(*dropped);
            }
        }
        Ok(None)
    }
}

/// Sets of flips that cannot hold at once.
#[derive(Debug)]
pub struct Excluded<'a> {
    /// The pairs that cannot flip at all, sorted and distinct.
    singles: Vec<PairFlip>,
    /// How many of those each class would lose, and how many it would win.
    as_loser: Vec<usize>,
    as_winner: Vec<usize>,
    sets: Vec<&'a [PairFlip]>,
}

impl<'a> Excluded<'a> {
    pub fn new(classes: usize, all: impl Iterator<Item = &'a [PairFlip]>) -> Self {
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
