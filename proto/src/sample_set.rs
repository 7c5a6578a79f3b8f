//! The samples of a batch that have yet to be finished.

/// Samples that are only ever removed. It costs far less for each than a tree does.
#[derive(Debug, Clone)]
pub struct SampleSet {
    samples: Vec<u32>,
    is_left: Vec<bool>,
    left: usize,
}

impl FromIterator<u32> for SampleSet {
    fn from_iter<I: IntoIterator<Item = u32>>(samples: I) -> Self {
        let mut samples = Vec::from_iter(samples);
        samples.sort_unstable();
        samples.dedup();
        Self { is_left: vec![true; samples.len()], left: samples.len(), samples }
    }
}

impl SampleSet {
    /// How many are left.
    pub fn len(&self) -> usize {
        self.left
    }

    /// Whether none is.
    pub fn is_empty(&self) -> bool {
        self.left == 0
    }

    /// Whether this one is.
    pub fn contains(&self, sample: u32) -> bool {
        crate::position(&self.samples, sample).is_some_and(|at| self.is_left[at])
    }

    /// Removes a sample, and says whether it was left.
    pub fn remove(&mut self, sample: u32) -> bool {
        let was_left = crate::position(&self.samples, sample)
            .is_some_and(|at| std::mem::take(&mut self.is_left[at]));
        self.left -= usize::from(was_left);
        was_left
    }

    /// Those that are left, ascending.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.samples.iter().zip(&self.is_left).filter(|entry| *entry.1).map(|entry| *entry.0)
    }
}
