//! The matrix of a model's pair classifiers, and the weakest of them.

use std::slice;

use serde::Serialize;

use super::counts::Counts;
use super::curve::Thumbnail;
use super::group::ClassifierGroup;
use crate::{ClassifierSummary, Error};

/// With more classes, the matrix has those of the weakest pairs.
const MAX_SIDE: usize = 24;
const MAX_LISTED: usize = 10;

#[derive(Debug, Serialize)]
pub(super) struct Pairs<'a> {
    count: usize,
    all_classes: usize,
    /// The matrix's rows and columns.
    classes: Vec<&'a str>,
    /// Provable robustness. None on the diagonal, and for a pair with no samples.
    matrix: Vec<Vec<Option<f64>>>,
    weakest: Vec<([&'a str; 2], Counts)>,
    curves: Vec<Thumbnail>,
}

impl<'a> Pairs<'a> {
    /// Ranks the group's classifiers at the position `focus` of their rows.
    pub fn new(
        group: &ClassifierGroup<'a>,
        classifiers: &[ClassifierSummary],
        focus: usize,
        max_curves: usize,
    ) -> Result<Self, Error> {
        let one = |pair: usize| slice::from_ref(&classifiers[pair]);
        let names = |pair: usize| group.pairs[pair].map(|class| group.classes[class]);
        let counts: Vec<_> = (0..classifiers.len()).map(|at| Counts::at(one(at), focus)).collect();
        let mut ranked: Vec<usize> = (0..classifiers.len()).collect();
        ranked.sort_by(|&a, &b| counts[a].weakest_first(&counts[b]));

        let mut shown = Vec::new();
        for class in ranked.iter().flat_map(|&pair| group.pairs[pair]) {
            if shown.len() < MAX_SIDE && !shown.contains(&class) {
                shown.push(class);
            }
        }
        shown.sort_by(|&a, &b| natural_order(group.classes[a], group.classes[b]));
        let cell = |a: usize, b: usize| {
            let pair = group.pairs.binary_search(&[a.min(b), a.max(b)]).ok()?;
            (counts[pair].samples > 0).then_some(counts[pair].proved)
        };

        ranked.retain(|&pair| counts[pair].samples > 0);
        let curve = |&pair: &usize| Thumbnail::new(names(pair).join(" vs "), one(pair)).transpose();
        Ok(Self {
            count: classifiers.len(),
            all_classes: group.classes.len(),
            classes: shown.iter().map(|&class| group.classes[class]).collect(),
            matrix: shown.iter().map(|&a| shown.iter().map(|&b| cell(a, b)).collect()).collect(),
            weakest: ranked.iter().take(MAX_LISTED).map(|&at| (names(at), counts[at])).collect(),
            curves: ranked.iter().take(max_curves).filter_map(curve).collect::<Result<_, _>>()?,
        })
    }
}

/// Numbers by value, and then words.
fn natural_order(a: &str, b: &str) -> std::cmp::Ordering {
    let value = |label: &str| label.parse().unwrap_or(f64::INFINITY);
    f64::total_cmp(&value(a), &value(b)).then(a.cmp(b))
}
