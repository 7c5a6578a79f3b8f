//! The parts of a domain that branch and bound has yet to settle.

use serde::{Deserialize, Serialize};
use svmcert_common::rounding::{ErrorBound, LowerBound};

use crate::domain::Domain;

/// Past this many parts, or this many stored numbers, the search goes depth first, so that the
/// frontier grows only with the depth.
const BEST_FIRST_NODES: usize = 512;
const BEST_FIRST_NUMBERS: usize = 1 << 17;

/// Past this many stored numbers, the search is too deep to ever finish, and is given up.
const MAX_NUMBERS: usize = 1 << 21;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Node<D> {
    pub domain: D,
    /// A bound inherited from a larger part.
    pub lower: LowerBound,
    /// A low point of that part.
    pub hint: Option<Vec<f64>>,
    /// Its number among all the parts that there have been, from 0 for the whole.
    pub part: u32,
}

/// Parts that together hold the minimum, unless `settled` bounds it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Frontier<D> {
    nodes: Vec<Node<D>>,
    /// The least bound of the parts that are done with.
    settled: LowerBound,
    /// How many parts there have been.
    parts: u32,
}

/// The bound on a minimum over nothing.
pub fn vacuous_bound() -> LowerBound {
    LowerBound::new(f64::MAX, ErrorBound::double(1, 0.0))
}

impl<D: Domain> Frontier<D> {
    pub fn new(root: Node<D>) -> Self {
        Self { nodes: vec![root], settled: vacuous_bound(), parts: 1 }
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// A bound on the whole region.
    pub fn lower(&self) -> LowerBound {
        self.nodes.iter().fold(self.settled, |lower, node| lower.min(node.lower))
    }

    /// Takes the part with the worst bound, which is the likeliest to hold a counterexample.
    pub fn pop(&mut self) -> Option<Node<D>> {
        let numbers = self.numbers();
        if self.nodes.len() > BEST_FIRST_NODES || numbers > BEST_FIRST_NUMBERS {
            return self.nodes.pop();
        }
        let lower = |&index: &usize| self.nodes[index].lower.get();
        let worst = (0..self.nodes.len()).rev().min_by(|a, b| lower(a).total_cmp(&lower(b)))?;
        Some(self.nodes.remove(worst))
    }

    fn numbers(&self) -> usize {
        self.nodes
            .last()
            .map_or(0, |node| (node.domain.size() + node.domain.features()) * self.nodes.len())
    }

    pub fn push(&mut self, node: Node<D>) {
        self.nodes.push(node);
    }

    /// Accounts for a part of the region that is not pushed back.
    pub fn settle(&mut self, lower: LowerBound) {
        self.settled = self.settled.min(lower);
    }

    /// Pushes both halves of a part, so that the one with the hint comes out first. Returns the number
    /// of each that is not empty, or None if the search is given up.
    pub fn split(&mut self, node: Node<D>, feature: usize) -> Option<[Option<u32>; 2]> {
        if self.numbers() > MAX_NUMBERS {
            (self.settled, self.nodes) = (self.lower().min(node.lower), Vec::new());
            return None;
        }
        let (Node { lower, hint, .. }, halves) = (&node, node.domain.split(feature));
        let (low, high) = node.domain.range(feature);
        let hint_is_below = hint.as_ref().is_some_and(|hint| hint[feature] < low.midpoint(high));
        let [below, above] = halves.map(|half| {
            self.parts += 1;
            Some(Node { domain: half?, lower: *lower, hint: hint.clone(), part: self.parts - 1 })
        });
        let parts = [&below, &above].map(|half| half.as_ref().map(|half| half.part));
        let halves = if hint_is_below { [above, below] } else { [below, above] };
        self.nodes.extend(halves.into_iter().flatten());
        Some(parts)
    }
}
