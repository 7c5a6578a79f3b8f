//! A tensor of features, as the pipeline that computes it from a sample.

use std::mem::take;

use svmcert_common::{Curve, Pipeline, Projection, SparseRows, Step};

use super::branches::{Branch, merge, operands};
use super::column::{Column, Stage};
use crate::rows::RawRows;
use crate::{Cause, IndexBase};

const MIXED: &str = "joining float and double columns, unless the SVM comes next,";

/// The type of a tensor's elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Single,
    Double,
    Integer,
    Text,
}

/// A tensor with at least one column.
#[derive(Debug)]
pub struct FeatureTensor {
    /// It has no lookups yet.
    pub pipeline: Pipeline,
    /// One for each of the pipeline's.
    pub columns: Vec<Column>,
    pub element: Element,
    /// Whether it has a middle axis of length 1, as a `OneHotEncoder` gives it.
    pub is_nested: bool,
    /// Whether its steps round doubles that the graph has not, so that rounding must come next.
    is_rounded_early: bool,
}

impl FeatureTensor {
    /// These features of a sample, with no steps.
    pub fn new(features: Vec<u32>, columns: Vec<Column>, element: Element) -> Self {
        let pipeline = Pipeline { columns: features, ..Pipeline::default() };
        Self { pipeline, columns, element, is_nested: false, is_rounded_early: false }
    }

    /// What an encoder makes of one feature.
    pub fn encoded(feature: u32, columns: Vec<Column>, element: Element) -> Self {
        Self::new(vec![feature; columns.len()], columns, element)
    }

    pub fn width(&self) -> usize {
        self.pipeline.outputs()
    }

    pub fn is_single(&self) -> bool {
        self.element == Element::Single
    }

    /// A value for each column, from one for all or one for each.
    pub fn broadcast(&self, values: Vec<f64>) -> Result<Vec<f64>, Cause> {
        match values[..] {
            [value] => Ok(vec![value; self.width()]),
            _ => Cause::count("operands", self.width(), values.len()).map(|()| values),
        }
    }

    /// Refuses a tensor that only an encoder may take.
    pub fn check_values(&self) -> Result<(), Cause> {
        if self.is_nested {
            Err(Cause::Unsupported("a tensor with three axes"))
        } else if self.columns.iter().all(Column::is_value) {
            Ok(())
        } else {
            Err(Cause::Unsupported("text, or a float cast to an integer, without an encoder"))
        }
    }

    /// Refuses a tensor on which arithmetic is not repeated.
    fn check_floats(&self) -> Result<(), Cause> {
        self.check_values()?;
        match self.element {
            _ if self.is_rounded_early => Err(Cause::Unsupported(MIXED)),
            Element::Single | Element::Double => Ok(()),
            Element::Integer | Element::Text => Err(Cause::Unsupported("arithmetic on integers")),
        }
    }

    /// Appends a step, and runs it on the columns' constants.
    fn push(&mut self, step: Step) {
        if let Some(projection) = &mut self.pipeline.projection {
            return projection.steps.push(step);
        }
        for (at, column) in self.columns.iter_mut().enumerate() {
            column.map(|value| step.apply_to(at, value));
        }
        // A step that no column needs would have to be merged with other branches' steps.
        if !self.columns.iter().all(Column::is_encoded) {
            self.pipeline.steps.push(step);
        }
    }

    /// Converts the elements to f32.
    pub fn round(&mut self) {
        if !self.is_single() {
            self.push(Step::RoundToSingle);
            (self.element, self.is_rounded_early) = (Element::Single, false);
        }
    }

    /// Converts the elements to integers.
    pub fn truncate(&mut self) -> Result<(), Cause> {
        let is_raw =
            |column: &Column| !matches!(column.stage(), Some(Stage::Computed | Stage::Partial));
        if self.element == Element::Text
            || self.pipeline.projection.is_some()
            || self.is_rounded_early
            || !self.columns.iter().all(is_raw)
        {
            return Err(Cause::Unsupported("casting text or a computed number to an integer"));
        }
        for column in &mut self.columns {
            match column {
                Column::Number { stage, gap } => {
                    *gap = gap.filter(|gap| gap.is_finite());
                    *stage = if *stage == Stage::Whole { Stage::Whole } else { Stage::Truncated };
                }
                _ if column.has_nan() => {
                    return Err(Cause::Unsupported("casting NaN to an integer"));
                }
                _ => {}
            }
            column.map(f64::trunc);
        }
        self.element = Element::Integer;
        Ok(())
    }

    /// Applies an operation in the elements' own precision.
    pub fn apply(&mut self, step: Step) -> Result<(), Cause> {
        self.check_floats()?;
        if self.pipeline.projection.is_none() {
            // What clipping makes of NaN depends on the processor.
            let clips = matches!(step, Step::Clip(_));
            for column in &mut self.columns {
                match column {
                    Column::Number { stage, gap } => {
                        *gap = gap.filter(|gap| !(clips && gap.is_nan()));
                        *stage = if *stage == Stage::Partial { *stage } else { Stage::Computed };
                    }
                    _ if clips && column.has_nan() => {
                        return Err(Cause::Unsupported("clipping NaN"));
                    }
                    _ => {}
                }
            }
        }
        self.push(step);
        if self.is_single() {
            self.push(Step::RoundToSingle);
        }
        Ok(())
    }

    /// Applies a curve to each column. The runtime's result is enclosed and not repeated, so no
    /// constant is known after it.
    pub fn bend(&mut self, curves: Vec<Curve>) -> Result<(), Cause> {
        self.check_floats()?;
        if self.pipeline.projection.is_some() || self.columns.iter().any(Column::is_encoded) {
            let what = "a logarithm, a root or a PowerTransformer of categories or a projection";
            return Err(Cause::Unsupported(what));
        }
        for (column, curve) in self.columns.iter_mut().zip(&curves) {
            let is_total = matches!(curve, Curve::YeoJohnson(_));
            if is_total && column.stage() == Some(Stage::Partial) {
                return Err(Cause::Unsupported(
                    "Yeo-Johnson, which fills NaN, after a logarithm or a root",
                ));
            }
            let stage = if is_total { Stage::Computed } else { Stage::Partial };
            *column = Column::Number { stage, gap: None };
        }
        self.apply(Step::Curves(curves))
    }

    /// Multiplies by a matrix that has a row for each output.
    pub fn project(&mut self, matrix: SparseRows) -> Result<(), Cause> {
        self.check_floats()?;
        let steps = if self.is_single() { vec![Step::RoundToSingle] } else { Vec::new() };
        match self.pipeline.projection.replace(Projection { matrix, steps }) {
            Some(_) => Err(Cause::Unsupported("a second projection")),
            None => Ok(()),
        }
    }

    /// Keeps the columns at these positions, which are in range.
    pub fn select(&mut self, kept: &[u32]) {
        fn pick<T: Clone>(list: &mut Vec<T>, kept: &[u32]) {
            *list = kept.iter().map(|&position| list[position as usize].clone()).collect();
        }
        let Pipeline { columns, steps, projection, .. } = &mut self.pipeline;
        for step in projection.as_mut().map_or(steps, |later| &mut later.steps) {
            if let Step::Curves(curves) = step {
                pick(curves, kept);
            }
            operands(step).into_iter().for_each(|list| pick(list.0, kept));
        }
        if let Some(projection) = projection {
            projection.matrix = projection.matrix.select(kept);
        } else {
            pick(columns, kept);
            pick(&mut self.columns, kept);
        }
    }

    /// An upper bound on the numbers that it would hold after [`Self::select`].
    pub fn size(&self, kept: &[u32]) -> usize {
        let Pipeline { columns, steps, projection, .. } = &self.pipeline;
        let own = |&at: &u32| match projection {
            Some(later) => 2 * later.steps.len() + columns.len(),
            None => self.columns[at as usize].size(),
        };
        kept.iter().map(|at| 1 + 2 * steps.len() + own(at)).fold(0, usize::saturating_add)
    }

    /// Puts tensors side by side. `reserve` is told of each allocation first.
    pub fn concatenate(
        mut inputs: Vec<Self>,
        reserve: &mut dyn FnMut(usize) -> Result<(), Cause>,
    ) -> Result<Self, Cause> {
        let &Self { element, is_nested, .. } =
            inputs.first().ok_or(Cause::expected("an input", b""))?;
        if inputs.iter().any(|own| (own.element, own.is_nested) != (element, is_nested)) {
            let what = "joining tensors of different types, which onnxruntime cannot run (export \
                from float32 columns),";
            return Err(Cause::Unsupported(what));
        }
        let has_projection = inputs.iter().any(|tensor| tensor.pipeline.projection.is_some());
        let (mut joined, mut matrix) =
            (Self::new(Vec::new(), Vec::new(), element), RawRows::default());
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for tensor in &mut inputs {
            let (is_single, start) = (tensor.is_single(), joined.columns.len());
            let Pipeline { columns: own, steps, projection, .. } = &mut tensor.pipeline;
            reserve(own.len() + projection.as_ref().map_or(0, |own| own.matrix.entries()))?;
            let is_encoded = tensor.columns.iter().all(Column::is_encoded);
            before.push(Branch::new(own.len(), take(steps), is_encoded));
            if let Some(projection) = projection {
                for row in projection.matrix.iter() {
                    row.iter().for_each(|(column, x)| matrix.push(start + column, x));
                    matrix.end_row();
                }
                let steps = take(&mut projection.steps);
                after.push(Branch::new(projection.matrix.len(), steps, false));
            } else if has_projection {
                for column in 0..own.len() {
                    matrix.push(start + column, 1.0);
                    matrix.end_row();
                }
                after.push(Branch::new(own.len(), Vec::new(), is_single));
            }
            joined.pipeline.columns.append(own);
            joined.columns.append(&mut tensor.columns);
            joined.is_rounded_early |= tensor.is_rounded_early;
        }
        let ((steps, is_early), (later, is_later_early)) =
            (merge(before, reserve)?, merge(after, reserve)?);
        joined.is_rounded_early |= is_early || is_later_early;
        if has_projection && joined.is_rounded_early {
            return Err(Cause::Unsupported("joining float and double columns beside a projection"));
        }
        let matrix = matrix.finish(IndexBase::Zero)?;
        joined.pipeline.projection = has_projection.then_some(Projection { matrix, steps: later });
        joined.pipeline.steps = steps;
        Ok(Self { is_nested, ..joined })
    }

    /// The pipeline with its lookups.
    pub fn into_pipeline(mut self) -> Result<Pipeline, Cause> {
        if self.is_rounded_early {
            return Err(Cause::Unsupported(MIXED));
        }
        // A model in f32 must show that its kernel gets such numbers.
        if self.is_single() && self.pipeline.steps.is_empty() {
            self.pipeline.steps.push(Step::RoundToSingle);
        }
        let lookups = self.columns.into_iter().zip(0..).filter_map(|(own, at)| own.into_lookup(at));
        Ok(Pipeline { lookups: lookups.collect(), ..self.pipeline })
    }
}
