//! Which classes a vote can elect, at one point and throughout a region.
//!
//! Every rule is a vote among pairs of classes. Where the largest score wins, a pair's score is the
//! difference of its classes' scores, and the winner wins all of its pairs.

use std::collections::HashSet;

use svmcert_certificate::Condition;
use svmcert_common::{Rule, Runtime, ZeroVote};

use crate::model::Model;
use crate::real::{Real, real, rounding};

/// The most sets of conditions that are looked at in counting the votes of one certificate.
const MAX_EFFORT: usize = 200_000_000;

/// How far apart two classes' sums must be to break a tie, if they are at most `size`. The runtime
/// squashes each, with a slope of 1 / (3(1 + |sum|)²), and adds it to the votes.
pub fn tie_resolution(classes: usize, size: f64) -> f64 {
    rounding(16 * classes, (1.0 + size).powi(2))
}

fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..classes).flat_map(move |a| (a + 1..classes).map(move |b| (a, b)))
}

impl Model {
    /// The classes that the runtime can give a sample.
    pub fn classes(&self, sample: &[f64]) -> Vec<usize> {
        let (classes, scores) = (self.parts.classes.len(), self.scores(sample));
        let (mut wins, mut losses) = (vec![0; classes], vec![0; classes]);
        let mut sums = vec![(real(0.0), 0.0); classes];
        for (a, b) in pairs(classes) {
            let score: Real =
                self.pair(a, b).iter().fold(real(0.0), |sum, own| sum + scores[own.0].0 * own.1);
            for (class, rival, own) in [(a, b, score), (b, a, -score)] {
                wins[class] += usize::from(own.low() > 0.0);
                losses[rival] += usize::from(own.low() > 0.0);
                sums[class] = (sums[class].0 + own, sums[class].1 + own.size());
            }
        }
        let beats = |a: usize, b: usize| {
            let by_sums =
                || (sums[a].0 - sums[b].0).low() > tie_resolution(classes, sums[a].1 + sums[b].1);
            let wins_tie =
                if let Rule::VoteThenScores(_) = self.parts.rule { by_sums() } else { a < b };
            a != b && wins[a] + usize::from(wins_tie) > classes - 1 - losses[b]
        };
        let open: Vec<usize> =
            (0..classes).filter(|&b| !(0..classes).any(|a| beats(a, b))).collect();
        if open.len() == 1 || self.parts.runtime != Runtime::Libsvm || self.prepare(sample).1 != 0.0
        {
            return open;
        }
        // LIBSVM's arithmetic can be repeated bit for bit, so it leaves no doubt.
        let (scores, mut votes) = (self.replay(sample), vec![0; classes]);
        for (a, b) in pairs(classes) {
            let score: f64 = self.pair(a, b).iter().map(|own| scores[own.0] * own.1).sum();
            let first_wins =
                score > 0.0 || (score == 0.0 && self.parts.rule != Rule::Vote(ZeroVote::Second));
            votes[if first_wins { a } else { b }] += 1;
        }
        vec![(0..classes).fold(0, |best, own| if votes[own] > votes[best] { own } else { best })]
    }

    /// Whether `class` wins wherever no proved set of conditions fails all at once.
    ///
    /// If it wins all its pairs and a rival none, it leads by K − 1. Each pair that it loses or the rival
    /// wins closes that by one, and their own pair by two.
    pub fn keeps(&self, class: u16, proved: &[Vec<Condition>]) -> bool {
        let (classes, mut effort) = (self.parts.classes.len() as u16, MAX_EFFORT);
        let by_sums = matches!(self.parts.rule, Rule::VoteThenScores(_));
        let pair = |own: &Condition| {
            if let Condition::Pair { class, rival } = *own { Some((class, rival)) } else { None }
        };
        let (singles, sets): (Vec<_>, Vec<_>) =
            proved.iter().partition(|set| matches!(set[..], [Condition::Pair { .. }]));
        let singles: HashSet<_> = singles.iter().filter_map(|set| pair(&set[0])).collect();
        (0..classes).filter(|&rival| rival != class).all(|rival| {
            let thirds = (0..classes).filter(|&other| other != class && other != rival);
            let helpful =
                thirds.flat_map(|other| [(class, other), (other, rival)]).chain([(class, rival)]);
            let open: Vec<_> = helpful.filter(|own| !singles.contains(own)).collect();
            let worth: Vec<isize> =
                open.iter().map(|&own| 1 + isize::from(own == (class, rival))).collect();
            // The rival wins outright, or ties and takes the tie.
            [false, true].into_iter().filter(|&is_tie| !is_tie || by_sums || rival < class).all(
                |is_tie| {
                    let spare =
                        worth.iter().sum::<isize>() - (classes as isize - isize::from(is_tie));
                    let places = |set: &&Vec<Condition>| {
                        let rest = set
                            .iter()
                            .filter(|&&own| !is_tie || own != Condition::Sums { class, rival });
                        rest.map(|own| open.iter().position(|&open| Some(open) == pair(own)))
                            .collect::<Option<Vec<_>>>()
                    };
                    effort = effort.saturating_sub(if spare < 0 {
                        0
                    } else {
                        sets.iter().map(|set| 1 + set.len()).sum::<usize>() * open.len()
                    });
                    spare < 0
                        || effort > 0 && {
                            let sets: Vec<_> = sets.iter().filter_map(places).collect();
                            is_closed(
                                &sets,
                                &worth,
                                &mut vec![None; open.len()],
                                spare,
                                &mut effort,
                            )
                        }
                },
            )
        })
    }
}

/// Whether the rival has to give up more than `spare` votes, since some pair of every set has to hold.
/// `fails` has the pairs that are already taken to fail or to hold.
fn is_closed(
    sets: &[Vec<usize>],
    worth: &[isize],
    fails: &mut [Option<bool>],
    spare: isize,
    effort: &mut usize,
) -> bool {
    *effort = effort
        .saturating_sub(sets.iter().map(|set| 1 + set.len() / 4).sum::<usize>() + fails.len());
    if spare < 0 || *effort == 0 {
        return spare < 0;
    }
    let unmet = sets.iter().filter(|set| set.iter().all(|&at| fails[at] != Some(false)));
    let undecided = |set: &Vec<usize>| {
        set.iter().copied().filter(|&at| fails[at].is_none()).collect::<Vec<_>>()
    };
    let Some(members) = unmet.map(undecided).min_by_key(Vec::len) else { return false };
    // Each member in turn is the first that holds.
    let is_closed = members.iter().all(|&at| {
        fails[at] = Some(false);
        let is_closed = is_closed(sets, worth, fails, spare - worth[at], effort);
        fails[at] = Some(true);
        is_closed
    });
    members.iter().for_each(|&at| fails[at] = None);
    is_closed
}
