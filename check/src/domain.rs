//! A set that holds the points which a branch of a proof is about, and its two halves.

use std::rc::Rc;

use crate::ball::Ball;
use crate::real::{Ends, norm};

/// A box, perhaps cut by a ball, or with groups of columns that take only a few values.
#[derive(Debug, Clone)]
pub struct Domain {
    pub ends: Vec<Ends>,
    pub ball: Option<Rc<Ball>>,
    pub groups: Vec<Group>,
}

/// Each value of one feature, in the columns that come from it.
#[derive(Debug, Clone)]
pub struct Group {
    /// Each column, ascending, with its value in the members that have no entry for it.
    pub bases: Rc<[(usize, f64)]>,
    /// The entries of each: a column, and an interval that holds it.
    pub members: Vec<Rc<[(usize, Ends)]>>,
}

impl Group {
    /// The position of one of its columns.
    pub fn position(&self, column: usize) -> Option<usize> {
        self.bases.binary_search_by_key(&column, |base| base.0).ok()
    }

    /// For each column: how many members have an entry, the ends of those, and the sum of their middles.
    pub fn summary(&self) -> Vec<(usize, Ends, f64)> {
        let mut found = vec![(0, [f64::INFINITY, f64::NEG_INFINITY], 0.0); self.bases.len()];
        for &(column, [low, high]) in self.members.iter().flat_map(|member| member.iter()) {
            let (count, ends, sum) =
                &mut found[self.position(column).expect("an entry has a column")];
            (*count, *ends) = (*count + 1, [ends[0].min(low), ends[1].max(high)]);
            *sum += low.midpoint(high);
        }
        found
    }

    /// Sets its columns of a box to the least intervals that hold its members.
    pub fn fit(&self, ends: &mut [Ends]) {
        for (&(column, base), (count, [low, high], _)) in self.bases.iter().zip(self.summary()) {
            let has_base = count < self.members.len();
            ends[column] = if has_base { [low.min(base), high.max(base)] } else { [low, high] };
        }
    }
}

impl Domain {
    /// At least the largest ‖x‖.
    pub fn largest_norm(&self) -> f64 {
        let of_box = norm(self.ends.iter().map(|[low, high]| high.max(-low))).high();
        let of_ball = |ball: &Ball| norm(ball.centre.iter().copied()) + ball.largest_radius();
        self.ball.as_ref().map_or(of_box, |ball| of_ball(ball).high().min(of_box))
    }

    /// Two domains that together hold this one: below and above `at` in a column. A group's members
    /// go by their lower ends or, if that puts them all on one side, by their order.
    pub fn split(self, column: usize, at: f64) -> [Self; 2] {
        let [mut below, mut above] = [self.clone(), self];
        let open = |(index, group): (usize, &Group)| {
            Some((
                index,
                group.bases[group.position(column).filter(|_| group.members.len() > 1)?].1,
            ))
        };
        if let Some((index, base)) = below.groups.iter().enumerate().find_map(open) {
            let members = &above.groups[index].members;
            let (mut first, mut second): (Vec<_>, Vec<_>) =
                members.iter().cloned().partition(|own| {
                    own.iter().find(|entry| entry.0 == column).map_or(base, |entry| entry.1[0])
                        <= at
                });
            if first.is_empty() || second.is_empty() {
                first.clone_from(members);
                second = first.split_off(members.len() / 2);
            }
            for (half, members) in [(&mut below, first), (&mut above, second)] {
                half.groups[index].members = members;
                half.groups[index].fit(&mut half.ends);
            }
        } else {
            let at = at.max(below.ends[column][0]).min(below.ends[column][1]);
            (below.ends[column][1], above.ends[column][0]) = (at, at);
            for Self { ends, ball, .. } in [&mut below, &mut above] {
                ball.iter().for_each(|ball| ball.narrow(ends));
            }
        }
        [below, above]
    }
}
