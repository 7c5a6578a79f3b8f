//! What a model does to a sample before its kernel sees it.
//!
//! Columns are chosen, and go through the steps. Lookups then set those that encode a category or fill
//! a gap. A projection, such as PCA, may follow.

use serde::{Deserialize, Serialize};

use crate::limits::{MAX_FEATURES, MAX_STEPS};
use crate::rounding::Precision;
use crate::step::Enclosing;
use crate::{Bounds, Curve, Invalid, Lookup, MISSING, SparseRows, Step, normalise};

/// A linear map, and the steps after it. Those are affine, or round to f32.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Projection {
    /// A row for each output.
    pub matrix: SparseRows,
    /// Applied to the outputs.
    pub steps: Vec<Step>,
}

/// The way from a sample to the kernel's input.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    /// The sample's feature that each column starts from. Its other features are ignored.
    pub columns: Vec<u32>,
    /// Applied to the columns, in order.
    pub steps: Vec<Step>,
    /// Applied after the steps. They ascend by column.
    #[serde(default)]
    pub lookups: Vec<Lookup>,
    /// Applied last.
    pub projection: Option<Projection>,
}

impl Pipeline {
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        Invalid::check_limit("features", self.columns.len().max(self.inputs()), MAX_FEATURES)?;
        Invalid::check_limit("steps", self.steps.len(), MAX_STEPS)?;
        self.steps.iter().try_for_each(|step| step.validate(self.columns.len()))?;
        self.lookups.iter().try_for_each(Lookup::validate)?;
        let in_range = self.lookups.iter().all(|own| (own.column as usize) < self.columns.len());
        if !in_range || !self.lookups.is_sorted_by(|a, b| a.column < b.column) {
            return Err(Invalid::Indices("the encoded columns"));
        }
        if self.normalises() && (self.has_curves() || !self.lookups.is_empty()) {
            return Err(Invalid::Unsupported(
                "a Normalizer with an encoder, an imputer or a curve",
            ));
        }
        let Some(Projection { matrix, steps }) = &self.projection else { return Ok(()) };
        Invalid::check_limit("features in a projection", matrix.width(), self.columns.len())?;
        Invalid::check_limit("features", matrix.len(), MAX_FEATURES)?;
        Invalid::check_limit("steps", steps.len(), MAX_STEPS)?;
        if !steps.iter().all(Step::is_affine) {
            return Err(Invalid::Unsupported("a step that is not affine after a projection"));
        }
        steps.iter().try_for_each(|step| step.validate(matrix.len()))
    }

    /// How many features a sample needs.
    pub fn inputs(&self) -> usize {
        self.columns.iter().max().map_or(0, |&last| last as usize + 1)
    }

    /// How many features the kernel gets.
    pub fn outputs(&self) -> usize {
        self.projection.as_ref().map_or(self.columns.len(), |projection| projection.matrix.len())
    }

    fn select(&self, sample: &[f64]) -> Vec<f64> {
        self.columns.iter().map(|&column| sample[column as usize]).collect()
    }

    /// The columns of a sample after the steps, and before any projection.
    pub(crate) fn prepare(&self, sample: &[f64]) -> Vec<f64> {
        let mut point = self.select(sample);
        self.steps.iter().for_each(|step| step.apply(&mut point));
        for lookup in &self.lookups {
            let column = lookup.column as usize;
            let found = lookup.value(sample[self.columns[column] as usize]);
            point[column] = found.unwrap_or(point[column]);
        }
        point
    }

    /// The kernel's input for a sample.
    pub fn apply(&self, sample: &[f64]) -> Vec<f64> {
        let prepared = self.prepare(sample);
        let Some(Projection { matrix, steps }) = &self.projection else { return prepared };
        let mut point: Vec<f64> = matrix.iter().map(|row| row.dot(&prepared)).collect();
        steps.iter().for_each(|step| step.apply(&mut point));
        point
    }

    /// Whether a step divides by the point's length.
    pub fn normalises(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Normalise { .. }))
    }

    /// Whether a step is a curve, which has no value at some points.
    pub fn has_curves(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Curves(_)))
    }

    /// Whether the runtime's prepared points can be repeated bit for bit.
    pub(crate) fn is_repeatable(&self) -> bool {
        !self.normalises() && !self.has_curves()
    }

    /// The columns that start from a feature.
    pub(crate) fn columns_of(&self, feature: u32) -> impl Iterator<Item = usize> {
        (0..self.columns.len()).filter(move |&column| self.columns[column] == feature)
    }

    pub(crate) fn lookup(&self, column: usize) -> Option<&Lookup> {
        let found = self.lookups.binary_search_by_key(&column, |lookup| lookup.column as usize);
        found.ok().map(|position| &self.lookups[position])
    }

    /// Whether every column of a feature has a value where that is missing.
    pub fn takes_missing(&self, feature: u32) -> bool {
        let fills = |lookup: &Lookup| lookup.value(MISSING).is_some();
        self.columns_of(feature).all(|column| self.lookup(column).is_some_and(fills))
    }

    /// A feature of the sample that a curve has no value for, if there is one.
    pub(crate) fn refused_feature(&self, sample: &[f64]) -> Option<usize> {
        let column = self.prepare(sample).iter().position(|x| x.is_nan())?;
        Some(self.columns[column] as usize)
    }

    pub(crate) fn select_box(&self, bounds: &Bounds) -> Bounds {
        Bounds { low: self.select(&bounds.low), high: self.select(&bounds.high) }
    }

    pub(crate) fn enclosing(&self, is_exact: bool) -> Enclosing {
        Enclosing { is_exact, curves: Precision::of(self.steps.contains(&Step::RoundToSingle)) }
    }

    /// A box that holds [`Self::prepare`] of every point of `bounds`. If `is_exact`, it also holds
    /// the same in real arithmetic.
    pub(crate) fn prepare_box(&self, bounds: &Bounds, is_exact: bool) -> Bounds {
        let (mut image, how) = (self.select_box(bounds), self.enclosing(is_exact));
        self.steps.iter().for_each(|step| step.apply_to_box(&mut image, how));
        self.look_up_box(bounds, image.without_overflow())
    }

    /// Completes the `image` that the steps made of `bounds`.
    pub(crate) fn look_up_box(&self, bounds: &Bounds, mut image: Bounds) -> Bounds {
        for lookup in &self.lookups {
            let (at, feature) = (lookup.column as usize, self.columns[lookup.column as usize]);
            let ends = [&bounds.low, &bounds.high].map(|ends| ends[feature as usize]);
            [image.low[at], image.high[at]] = lookup.enclose(
                ends,
                || [image.low[at], image.high[at]],
                |value| self.around(at, value),
            );
        }
        image
    }

    /// One column of [`Self::prepare_box`] at a single value. None if a curve refuses that.
    pub(crate) fn image(&self, column: usize, value: f64, is_exact: bool) -> Option<[f64; 2]> {
        match self.lookup(column).and_then(|lookup| lookup.value(value)) {
            Some(found) => Some(self.around(column, found)),
            None => self.stepped(column, value, is_exact),
        }
    }

    /// Whether a step bends this column.
    pub(crate) fn is_curved(&self, column: usize) -> bool {
        let bends =
            |step: &Step| matches!(step, Step::Curves(own) if own[column] != Curve::Identity);
        self.steps.iter().any(bends)
    }

    /// Holds the runtime's value where a lookup has this one. It was worked out by the steps from some
    /// number, so after a curve it is as uncertain as any value near it.
    fn around(&self, column: usize, value: f64) -> [f64; 2] {
        if !self.is_curved(column) {
            return [value; 2];
        }
        let mut source = [value];
        self.steps.iter().rev().for_each(|step| step.undo_from(column, &mut source));
        let width =
            self.stepped(column, source[0], true).map_or(f64::NAN, |[low, high]| high - low);
        let ends = [value - 2.0 * width, value + 2.0 * width];
        if ends.iter().all(|end| end.is_finite()) { ends } else { [f64::MIN, f64::MAX] }
    }

    /// What the steps make of one column's value.
    fn stepped(&self, column: usize, value: f64, is_exact: bool) -> Option<[f64; 2]> {
        let ([mut low, mut high], how) = ([[value]; 2], self.enclosing(is_exact));
        for step in &self.steps {
            step.enclose_from(column, [&mut low, &mut high], how);
            if !(low[0].is_finite() && high[0].is_finite()) {
                let is_refused = matches!(step, Step::Curves(_)) && low[0].is_nan();
                return (!is_refused).then_some([f64::MIN, f64::MAX]);
            }
        }
        Some([low[0], high[0]])
    }

    /// Changes `sample` so that [`Self::prepare`] gives about `prepared`.
    pub(crate) fn restore(&self, mut prepared: Vec<f64>, sample: &mut [f64]) {
        for (at, step) in self.steps.iter().enumerate().rev() {
            step.undo(&mut prepared);
            if let Step::Normalise { .. } = step {
                let mut before = self.select(sample);
                self.steps[..at].iter().for_each(|step| step.apply(&mut before));
                normalise::undo(&mut prepared, &before);
            }
        }
        for (at, (&feature, value)) in self.columns.iter().zip(prepared).enumerate() {
            let x = &mut sample[feature as usize];
            if value.is_finite() && self.lookup(at).is_none_or(|lookup| lookup.value(*x).is_none())
            {
                *x = value;
            }
        }
    }
}
