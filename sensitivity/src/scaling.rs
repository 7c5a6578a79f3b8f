//! Maps the user's features to the kernel's, through the model's scaling, which is held fixed.

use std::collections::HashSet;
use std::sync::Arc;

use svmcert_common::{Evaluator, Model, SparseRow, SparseRows, Step};

use crate::Error;

/// What the kernel sees of each row.
pub fn kernel_inputs(model: &Arc<Model>, rows: &SparseRows) -> Result<SparseRows, Error> {
    if model.parts().pipeline.is_none() {
        return Ok(rows.clone());
    }
    let width = model.inputs().max(rows.width());
    let evaluator = Evaluator::new(Arc::clone(model), width);
    let prepare = |row: SparseRow<'_>| evaluator.prepare(&row.to_dense(width)).point.into_owned();
    Ok(SparseRows::from_dense(rows.iter().map(prepare))?)
}

#[derive(Debug)]
pub(crate) struct FeatureScaling {
    /// For each of the kernel's features, the user's feature behind it and the slope between them.
    /// There are none if they are the same.
    sources: Option<Vec<(usize, f64)>>,
    /// See [`crate::Training::noise_units`].
    units: Option<Vec<f64>>,
}

impl FeatureScaling {
    pub fn of(model: &Model, units: Option<Vec<f64>>) -> Result<Self, Error> {
        let Some(pipeline) = &model.parts().pipeline else {
            return Ok(Self { sources: None, units });
        };
        let refuse = |what| Err(Error::Unsupported(what));
        if pipeline.projection.is_some() {
            return refuse("a model behind a projection; use the SVM alone, on projected rows");
        }
        if !pipeline.lookups.is_empty() {
            return refuse("a model behind an encoder or imputer; use the SVM alone, on its input");
        }
        if pipeline.columns.iter().collect::<HashSet<_>>().len() < pipeline.columns.len() {
            return refuse("a model that uses a column twice; use the SVM alone, on its own input");
        }
        let mut sources: Vec<_> = pipeline.columns.iter().map(|&at| (at as usize, 1.0)).collect();
        for step in &pipeline.steps {
            match step {
                Step::Multiply(by) => sources.iter_mut().zip(by).for_each(|(s, by)| s.1 *= by),
                Step::Divide(by) => sources.iter_mut().zip(by).for_each(|(s, by)| s.1 /= by),
                Step::Clip(_) => {
                    return refuse("a model that clips its input, which has no derivative");
                }
                Step::Normalise { .. } => {
                    return refuse(
                        "a model behind a Normalizer; use the SVM alone, on normalised rows",
                    );
                }
                Step::Curves(_) => {
                    return refuse(
                        "a model behind a log or power; use the SVM alone, on its input",
                    );
                }
                Step::Add(_) | Step::RoundToSingle | Step::RoundToDigits(_) => {}
            }
        }
        Ok(Self { sources: Some(sources), units })
    }

    /// The user's feature behind one of the kernel's, and how far that moves for a unit of noise.
    pub fn source(&self, feature: u32) -> (usize, f64) {
        let feature = feature as usize;
        let (source, slope) = self.sources.as_ref().map_or((feature, 1.0), |all| all[feature]);
        let unit = self.units.as_ref().map_or(1.0, |all| all.get(source).copied().unwrap_or(0.0));
        (source, slope * unit)
    }

    /// How the kernel's input moves when the rows move by `moves`.
    pub fn push_forward(&self, moves: &SparseRows) -> Result<SparseRows, Error> {
        let Some(sources) = &self.sources else { return Ok(moves.clone()) };
        let push_forward = |row: SparseRow<'_>| {
            let at = |column| row.columns.binary_search(&column).map_or(0.0, |at| row.values[at]);
            sources.iter().map(|&(column, slope)| slope * at(column as u32)).collect::<Vec<_>>()
        };
        Ok(SparseRows::from_dense(moves.iter().map(push_forward))?)
    }
}
