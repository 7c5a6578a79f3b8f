//! What the page has a section on: one classifier, or every pair of one model's classes.

use std::ops::Range;

use svmcert_common::Classifier;

#[derive(Debug)]
pub(super) struct ClassifierGroup<'a> {
    pub name: &'a str,
    /// Positions in the job's classifiers.
    pub classifiers: Range<usize>,
    pub classes: Vec<&'a str>,
    /// Each classifier's two positions in `classes`. Empty for a single classifier.
    pub pairs: Vec<[usize; 2]>,
}

impl<'a> ClassifierGroup<'a> {
    /// Groups a job's classifiers, in order.
    pub fn all(classifiers: &'a [Classifier]) -> Vec<Self> {
        let (mut groups, mut start) = (Vec::new(), 0);
        for group in classifiers.chunk_by(|a, b| model_name(a) == model_name(b)) {
            match Self::of_pairs(start, group) {
                Some(group) => groups.push(group),
                None => groups.extend((start..).zip(group).map(Self::of_one)),
            }
            start += group.len();
        }
        groups
    }

    fn of_one((position, classifier): (usize, &'a Classifier)) -> Self {
        let classes = classifier.model.classes().iter().map(String::as_str).collect();
        let classifiers = position..position + 1;
        Self { name: &classifier.name, classifiers, classes, pairs: Vec::new() }
    }

    fn of_pairs(start: usize, group: &'a [Classifier]) -> Option<Self> {
        let name = model_name(&group[0])?;
        let class = |entry: &'a Classifier, side: usize| entry.model.classes()[side].as_str();
        let mut classes = vec![class(&group[0], 0)];
        let rivals = group.iter().take_while(|entry| class(entry, 0) == class(&group[0], 0));
        classes.extend(rivals.map(|entry| class(entry, 1)));
        let count = classes.len();
        let pairs: Vec<_> = (0..count).flat_map(|a| (a + 1..count).map(move |b| [a, b])).collect();
        let found = group.iter().map(|entry| [class(entry, 0), class(entry, 1)]);
        let is_whole = count > 2 && found.eq(pairs.iter().map(|pair| pair.map(|at| classes[at])));
        is_whole.then(|| Self { name, classifiers: start..start + group.len(), classes, pairs })
    }

    /// The position in `classes` of one of a classifier's own classes.
    pub fn class(&self, classifier: usize, own: usize) -> usize {
        self.pairs.get(classifier - self.classifiers.start).map_or(own, |pair| pair[own])
    }
}

/// The model that a pair's classifier is from. Its name is all that a cluster's job records of it.
fn model_name(classifier: &Classifier) -> Option<&str> {
    let [first, second] = classifier.model.classes() else { return None };
    classifier.name.strip_suffix(&format!(" {first} vs {second}"))
}
