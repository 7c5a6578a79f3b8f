//! The arithmetic that runs a model, and what each kind assumes of the model.

use serde::{Deserialize, Serialize};

use crate::{Form, Invalid, Lookup, Parts, Pipeline, Rule, Step};

/// The arithmetic of the program that runs the model, which proofs have to cover.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Runtime {
    /// f64 in LIBSVM's order, which [`crate::Model::replay_score`] repeats bit for bit. So a point exactly
    /// on the boundary can be a counterexample.
    Libsvm,
    /// f64 in any order, with an RBF distance computed from differences.
    Double,
    /// The same in f32.
    Single,
    /// The same in f32, but with the sum over the support vectors in f64.
    SingleWithDoubleSums,
    /// Real arithmetic on the stored parameters, in the pipeline too.
    Exact,
    /// f64 in any order, with an RBF distance computed as ‖x‖² + ‖s‖² − 2s·x and kept from being
    /// negative, as in scikit-learn's `KernelRidge`.
    DoubleWithExpandedDistances,
    /// f64 in any order, on support vectors that the file has to only eight digits, as in R's e1071.
    DoubleWithLongerVectors,
}

impl Runtime {
    /// Whether kernels are computed in f32.
    pub fn is_single(self) -> bool {
        matches!(self, Self::Single | Self::SingleWithDoubleSums)
    }

    /// Refuses a model whose rounding this runtime's error bounds would not cover.
    pub(crate) fn check(
        self,
        Parts { pipeline, kernel, vectors, rule, undecided, .. }: &Parts,
    ) -> Result<(), Invalid> {
        let projection = pipeline.as_ref().and_then(|pipeline| pipeline.projection.as_ref());
        let breaks_ties = matches!(rule, Rule::VoteThenScores(_));
        // The f32 bound on RBF is relative to the distance, so both of its ends must be exact.
        let has_exact_distances = || {
            let steps = pipeline.as_ref().map_or(&[][..], |pipeline| &pipeline.steps);
            let lookups = pipeline.iter().flat_map(|pipeline| &pipeline.lookups);
            let encoded: Vec<f64> = lookups.flat_map(Lookup::values).collect();
            (projection.is_some() || (yields_singles(steps) && are_singles(&encoded)))
                && vectors.iter().all(|row| are_singles(row.values))
        };
        let problem = if self == Self::Libsvm && (breaks_ties || projection.is_some()) {
            "a projection, or breaking ties by scores, in LIBSVM's arithmetic"
        } else if self == Self::Libsvm && (*undecided > 0.0 || *rule == Rule::Mean) {
            "undecided scores in LIBSVM's arithmetic"
        } else if self == Self::DoubleWithLongerVectors && projection.is_some() {
            "a projection in front of rounded support vectors"
        } else if self == Self::Libsvm && !pipeline.iter().all(Pipeline::is_repeatable) {
            "normalising or a curve in LIBSVM's arithmetic"
        } else if self.is_single() && breaks_ties {
            "breaking ties by scores in single precision"
        } else if self.is_single()
            && matches!(kernel.form(), Form::Radial { .. })
            && !has_exact_distances()
        {
            "a single-precision RBF kernel on double-precision numbers"
        } else {
            return Ok(());
        };
        Err(Invalid::Unsupported(problem))
    }
}

fn are_singles(values: &[f64]) -> bool {
    values.iter().all(|&value| f64::from(value as f32) == value)
}

fn yields_singles(steps: &[Step]) -> bool {
    let keeps_singles = |step: &&Step| matches!(step, Step::Clip(ends) if are_singles(&ends.low) && are_singles(&ends.high));
    steps.iter().rfind(|step| !keeps_singles(step)) == Some(&Step::RoundToSingle)
}
