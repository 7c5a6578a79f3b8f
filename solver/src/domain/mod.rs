//! The sets of prepared points that a question is asked on, one file for each.
//!
//! Searches and branching use a [`Domain`] in the data's units. Bounds use its [`Frame`], in which
//! x = c + r∘y and y lies in a [`UnitSet`].

mod ball;
mod boxes;
mod discrete;
mod neighbourhood;

use serde::Serialize;
use serde::de::DeserializeOwned;
use svmcert_common::rounding::{TINY, norm_from_squares};
use svmcert_common::{Bounds, Neighbourhood, SparseRow};

pub use ball::UnitBall;
pub use boxes::centre_and_radius;

use crate::algebra::Slopes;
use crate::algebra::simd::dot;

/// What a feature that no support vector has does to an objective.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unused {
    Ignored,
    /// It lowers the objective most where it is nearest to zero.
    WorstNearZero,
    WorstFarFromZero,
}

/// A set that branching can halve.
pub trait Domain: Clone + Into<Neighbourhood> + Serialize + DeserializeOwned {
    /// The length of its points.
    fn features(&self) -> usize;

    /// How many numbers describe it.
    fn size(&self) -> usize {
        2 * self.features()
    }

    /// How many points it has, if only its discrete features move.
    fn points(&self) -> Option<f64> {
        None
    }

    /// Gives each of a sample's discrete features the value that a point of the set stands for.
    fn restore_groups(&self, _point: &[f64], _sample: &mut [f64]) {}

    /// Whether a point that a search found is a member, but for rounding. On a set that is not
    /// convex, a projection may miss.
    fn nearly_holds(&self, _point: &[f64]) -> bool {
        true
    }

    /// A point in the middle.
    fn centre(&self) -> Vec<f64>;

    /// Moves a point to the nearest one of the set.
    fn project(&self, point: &mut [f64]);

    /// The support function's point: where a linear function with these slopes is least.
    fn lowest_point(&self, slopes: &[f64]) -> Vec<f64>;

    /// At most the least value of that function, up to the rounding of one dot product, and that point.
    fn minimum(&self, slopes: &[f64]) -> (f64, Vec<f64>) {
        let point = self.lowest_point(slopes);
        (dot(slopes, &point), point)
    }

    /// The ends of an interval that holds one feature of every point.
    fn range(&self, feature: usize) -> (f64, f64);

    /// The largest ‖x‖².
    fn square_norm(&self) -> f64;

    /// For a vector, the largest square distance from it to the set or else the least, and the
    /// absolute sum that the rounding of that is relative to.
    fn square_distances(&self) -> impl Fn(SparseRow<'_>, bool) -> (f64, f64);

    /// Coordinates for the set. Features that are not `used` are held at their worst, if that does
    /// not depend on the others.
    fn frame(&self, used: impl Fn(usize) -> bool, unused: Unused) -> Frame;

    /// The parts below and above the middle of a feature's range, unless they are empty.
    fn split(&self, feature: usize) -> [Option<Self>; 2];

    /// The set as a box, if it is one.
    fn as_box(&mut self) -> Option<&mut Bounds>;
}

/// A part of [−1, 1]ⁿ.
pub trait UnitSet: std::fmt::Debug {
    /// The support function: the largest value of direction·y.
    fn support(&self, direction: &[f64]) -> f64;

    /// At least the largest |Dᵢ|·|y| for each row, up to rounding.
    fn reach(&self, slopes: &Slopes<'_>) -> Vec<f64>;

    /// At least the largest −Dᵢ·y and Dᵢ·y, up to rounding. Neither is negative.
    fn ranges(&self, slopes: &Slopes<'_>) -> [Vec<f64>; 2] {
        let reach = self.reach(slopes);
        [reach.clone(), reach]
    }

    /// At most the least value of linear·y + Σ diagonalⱼ yⱼ², up to the rounding of a sum of its
    /// coefficients, and about where that is.
    fn minimise(&self, linear: Vec<f64>, diagonal: &[f64]) -> (f64, Vec<f64>);

    /// At least the largest Σ weightsⱼ yⱼ², up to that rounding.
    fn largest_squares(&self, weights: &[f64]) -> f64 {
        let negated: Vec<f64> = weights.iter().map(|weight| -weight).collect();
        -self.minimise(vec![0.0; weights.len()], &negated).0
    }

    /// About the point of the set nearest to `y`.
    fn project(&self, y: Vec<f64>) -> Vec<f64>;

    /// The set as a ball, if one ties its coordinates together.
    fn as_ball(&self) -> Option<&UnitBall> {
        None
    }

    /// Whether some coordinates take only a few values.
    fn is_discrete(&self) -> bool {
        false
    }

    /// Its semidefinite relaxation, if that ties the coordinates together.
    fn relaxation(&self) -> Option<&dyn VectorProjection> {
        None
    }
}

/// A set's semidefinite relaxation, in which each yⱼ is a vector. Its first component is the mean of
/// yⱼ, and its square length the mean of yⱼ².
pub trait VectorProjection {
    /// Finds the nearest vectors that are allowed, from the first components and the lengths of the
    /// rest. Returns the new first components, and what to divide the rest by.
    fn project_vectors(&self, means: &[f64], rests: &[f64]) -> (Vec<f64>, Vec<f64>);
}

/// A domain as c + r∘y. Features that cannot move have no coordinate in y.
#[derive(Debug)]
pub struct Frame {
    /// c, in every feature.
    pub centre: Vec<f64>,
    /// The features that y ranges over.
    pub free: Vec<usize>,
    /// r, in those features.
    pub radius: Vec<f64>,
    pub set: Box<dyn UnitSet>,
    /// At least how much ‖x‖² varies over the features that were left out as unused.
    pub unused_squares: f64,
}

impl Frame {
    /// At least ‖r‖.
    pub fn radius_norm(&self) -> f64 {
        norm_from_squares(dot(&self.radius, &self.radius))
    }

    /// At least the largest ‖r∘y‖².
    pub fn square_step(&self) -> f64 {
        let squares: Vec<f64> = self.radius.iter().map(|r| r * r).collect();
        let found = self.set.largest_squares(&squares);
        if found.is_nan() { f64::INFINITY } else { found.max(0.0) + TINY }
    }

    /// The coordinates of the point of the domain that is about nearest to `x`.
    pub fn coordinates(&self, x: &[f64]) -> Vec<f64> {
        let coordinate = |(&j, r): (&usize, &f64)| (x[j] - self.centre[j]) / r;
        self.set.project(self.free.iter().zip(&self.radius).map(coordinate).collect())
    }

    /// The point in the data's units.
    pub fn locate(&self, y: &[f64]) -> Vec<f64> {
        let mut x = self.centre.clone();
        self.free.iter().zip(&self.radius).zip(y).for_each(|((&j, r), y)| x[j] += r * y);
        x
    }
}
