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
}

/// Parts that together hold the minimum, unless `settled` bounds it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Frontier<D> {
    nodes: Vec<Node<D>>,
    /// The least bound of the parts that are done with.
    settled: LowerBound,
}

/// The bound on a minimum over nothing.
pub fn vacuous_bound() -> LowerBound {
    LowerBound::new(f64::MAX, ErrorBound::double(1, 0.0))
}

impl<D: Domain> Frontier<D> {
    pub fn new(root: Node<D>) -> Self {
        Self { nodes: vec![root], settled: vacuous_bound() }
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

    /// Pushes both halves of a part, so that the one with the hint comes out first.
    pub fn split(&mut self, node: Node<D>, feature: usize) {
        if self.numbers() > MAX_NUMBERS {
            (self.settled, self.nodes) = (self.lower().min(node.lower), Vec::new());
            return;
        }
        let (Node { lower, hint, .. }, halves) = (&node, node.domain.split(feature));
        let (low, high) = node.domain.range(feature);
        let hint_is_below = hint.as_ref().is_some_and(|hint| hint[feature] < low.midpoint(high));
        let [below, above] = halves
            .map(|half| half.map(|domain| Node { domain, lower: *lower, hint: hint.clone() }));
        let halves = if hint_is_below { [above, below] } else { [below, above] };
        self.nodes.extend(halves.into_iter().flatten());
    }
}
