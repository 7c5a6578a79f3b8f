//! A positive function of y that a kernel's terms share. Dividing it out narrows their intervals.

use svmcert_common::rounding::{ErrorBound, LowerBound};

use super::{Point, Ridge};

/// What a minorant of the terms lacks to be one of g:
/// constant + Σ diagonalⱼ yⱼ² + curvature × Σ (Dᵢ·y)² over the given rows.
#[derive(Debug)]
pub struct Remainder {
    pub constant: f64,
    pub diagonal: Vec<f64>,
    pub rows: std::ops::Range<usize>,
    pub curvature: f64,
}

/// Encloses a positive multiple of each ∂f/∂yⱼ in (Dᵀ·middles)ⱼ ± ((|D|ᵀ·spreads)ⱼ + extraⱼ + error).
#[derive(Debug)]
pub struct Derivatives {
    pub middles: Vec<f64>,
    pub spreads: Vec<f64>,
    /// Empty if all are zero.
    pub extra: Vec<f64>,
    pub error: ErrorBound,
    /// Whether that holds only where the objective is at most the level that was asked for.
    pub needs_level: bool,
}

/// Says that each move is τᵢ = Dᵢ·y / (1 + u), and that g is (1 + u)² times the sum of the terms.
/// Here u is the ridge's anchor times y.
#[derive(Debug, Clone, Copy)]
pub struct Denominator {
    /// The term whose row is minus the anchor.
    pub term: usize,
    /// At least |u|, and at most 1/2.
    pub reach: f64,
}

impl Denominator {
    /// 1 + u
    pub fn at(self, point: &Point) -> f64 {
        (1.0 + point.moves[self.term]).recip()
    }
}

/// How a ridge g = f·E differs from its objective f. The defaults are for E = 1.
pub trait CommonFactor: std::fmt::Debug {
    fn denominator(&self) -> Option<Denominator> {
        None
    }

    /// ln E at a point.
    fn log_at(&self, _point: &Point) -> f64 {
        0.0
    }

    /// Bounds on 1/E.
    fn scale_range(&self) -> (f64, f64) {
        (1.0, 1.0)
    }

    /// A bound on f from one on g.
    fn unscale(&self, bound: LowerBound) -> LowerBound {
        bound
    }

    /// Corrects the terms' arguments zᵢ + Dᵢ·y, as their relaxations or else their values need them.
    fn correct(&self, _arguments: &mut [f64], _point: &Point, _for_relaxations: bool) {}

    /// A term whose argument is not linear in y, so that only its tangents are valid.
    fn nonlinear_term(&self) -> Option<usize> {
        None
    }

    /// What completes minorants of the terms that have these slopes.
    fn remainder(&self, ridge: &Ridge<'_>, _slopes: &[f64]) -> Remainder {
        let diagonal = vec![0.0; ridge.dimension()];
        Remainder { constant: ridge.constant, diagonal, rows: 0..0, curvature: 0.0 }
    }

    /// ∇g at a point, from the terms' slopes there.
    fn gradient(&self, ridge: &Ridge<'_>, _point: &Point, slopes: Vec<f64>) -> Vec<f64> {
        ridge.slopes.transposed_times(&slopes)
    }

    /// The derivatives of f, given that g ≥ `floor`, wherever f ≤ `level`. None if they are unknown.
    fn derivatives(&self, ridge: &Ridge<'_>, _floor: f64, _level: f64) -> Option<Derivatives> {
        Some(Derivatives::of_terms(ridge))
    }

    /// Adds what each feature costs the bounds through E.
    fn add_looseness(&self, _looseness: &mut [f64]) {}
}

/// E = 1.
#[derive(Debug)]
pub struct NoFactor;

impl CommonFactor for NoFactor {}

impl Derivatives {
    /// The derivatives of the sum of the terms.
    pub fn of_terms(ridge: &Ridge<'_>) -> Self {
        let ((middles, spreads), error) = (ridge.terms.slope_ranges(), ridge.error.times(2.0));
        Self { middles, spreads, extra: Vec::new(), error, needs_level: false }
    }
}
