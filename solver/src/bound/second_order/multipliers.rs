//! Finds the multipliers ν of the constraints yⱼ² ≤ 1. Other sets' are found in [`super::projected`].
//!
//! The best ν solves a semidefinite program, whose primal replaces each yⱼ by a vector of length at
//! most 1. Minimising over one short vector at a time (the mixing method of Wang, Chang and Kolter)
//! costs n² a sweep and no factorisation. Its value is a ceiling on the dual, its forces give ν, and
//! the vectors' first components are a good point to attack. Nothing here is trusted.

use pulp::Simd;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::dual::Minorant;
use crate::algebra::Matrix;
use crate::algebra::simd::{dispatch, dot, dots_with};
use crate::bound::Multipliers;
use crate::domain::UnitSet;
use crate::workspace::Workspace;

pub const RANK: usize = 4;

#[derive(Debug, Clone)]
pub struct SdpRelaxation {
    /// Component k of every feature's vector.
    pub components: [Vec<f64>; RANK],
    pub multipliers: Multipliers,
    /// The dual's optimum is at most this.
    pub value: f64,
}

impl SdpRelaxation {
    /// Starts near `y`, but off its line, which is a saddle.
    pub fn new(y: &[f64], set: &dyn UnitSet) -> Self {
        let typical = (dot(y, y) / y.len() as f64).sqrt().max(1e-6);
        let spread = 0.25 * if set.as_ball().is_some() { typical } else { 1.0 };
        let mut random = SmallRng::seed_from_u64(0);
        let mut component = |k: usize| -> Vec<f64> {
            y.iter()
                .map(|y| if k == 0 { 0.9 * y } else { random.random_range(-1.0..1.0) * spread })
                .collect()
        };
        let components = std::array::from_fn(&mut component);
        let multipliers = Multipliers { squares: vec![0.0; y.len()], slopes: Vec::new() };
        Self { components, multipliers, value: f64::INFINITY }
    }

    pub fn point(&self) -> &[f64] {
        &self.components[0]
    }

    /// Sweeps until one gains less than `share` of the distance to `goal`.
    pub fn improve(
        &mut self,
        minorant: &Minorant<'_, '_>,
        set: &dyn UnitSet,
        [goal, share]: [f64; 2],
        work: &mut Workspace<'_>,
    ) {
        if let Some(tied) = set.relaxation() {
            return self.descend(minorant, tied, [goal, share], work);
        }
        let ((constant, linear, _), n) = (minorant.parts(), self.point().len());
        let mut coupling = Coupling::new(minorant, &self.components);
        let sweep_work = match minorant {
            Minorant::Formed(_) => n / 2,
            Minorant::Factored(_, directions, _) => directions.rows,
        };
        // Small problems are the ill-conditioned ones, and their sweeps are cheap.
        let (sweeps, share) = if n < 32 { (200, 0.1 * share) } else { (40, share) };
        for _ in 0..sweeps {
            work.charge(n * (sweep_work + 40));
            let gain = self.sweep(constant, linear, &mut coupling);
            if gain <= share * (self.value - goal).abs() || work.timed_out() {
                break;
            }
        }
    }

    /// Moves each vector to its best place in turn, and returns the gain.
    fn sweep(&mut self, constant: f64, linear: &[f64], coupling: &mut Coupling<'_>) -> f64 {
        let (mut gain, mut value) = (0.0, constant);
        dispatch!(|simd| for (j, linear) in linear.iter().enumerate() {
            let (own, mut force) = coupling.forces(simd, j, &self.components);
            force[0] += 0.5 * linear;
            let strength = force.iter().map(|f| f * f).sum::<f64>().sqrt();
            self.multipliers.squares[j] = (strength - own).max(0.0);
            let stiffness = strength.max(own).max(f64::MIN_POSITIVE);
            for (k, force) in force.into_iter().enumerate() {
                let (old, new) = (self.components[k][j], -force / stiffness);
                gain += (old - new) * (own * (old + new) + 2.0 * force);
                self.components[k][j] = new;
                coupling.moved(j, k, new - old);
            }
            value += 0.5 * linear * self.components[0][j] - self.multipliers.squares[j];
        });
        self.value = value;
        gain
    }
}

/// The products of H with the features' vectors.
enum Coupling<'a> {
    Matrix(&'a Matrix<'a>),
    /// For a wide problem: through each term's κᵢ Dᵢ·v, which is kept up to date.
    Terms {
        curvature: &'a [f64],
        diagonal: &'a [f64],
        columns: Vec<&'a [f64]>,
        own: Vec<f64>,
        pulls: [Vec<f64>; RANK],
    },
}

impl<'a> Coupling<'a> {
    fn new(minorant: &'a Minorant<'_, '_>, components: &[Vec<f64>; RANK]) -> Self {
        let (quadratic, directions) = match minorant {
            Minorant::Formed(form) => return Self::Matrix(&form.matrix),
            Minorant::Factored(quadratic, directions, _) => (quadratic, directions),
        };
        let own =
            |column: &[f64]| column.iter().zip(&quadratic.curvature).map(|(d, k)| k * d * d).sum();
        let (columns, own) =
            (directions.each_column().collect(), directions.each_column().map(own).collect());
        let pulls = [(); RANK].map(|()| vec![0.0; quadratic.curvature.len()]);
        let mut coupling = Self::Terms {
            curvature: &quadratic.curvature,
            diagonal: &quadratic.diagonal,
            columns,
            own,
            pulls,
        };
        for (k, component) in components.iter().enumerate() {
            component.iter().enumerate().for_each(|(j, &value)| coupling.moved(j, k, value));
        }
        coupling
    }

    /// Hⱼⱼ, and the sum of Hⱼₗ times the other features' vectors.
    #[inline(always)]
    fn forces<S: Simd>(
        &self,
        simd: S,
        j: usize,
        components: &[Vec<f64>; RANK],
    ) -> (f64, [f64; RANK]) {
        let (column, others, own, extra) = match self {
            Self::Matrix(matrix) => (matrix.column(j), components, matrix.column(j)[j], 0.0),
            Self::Terms { diagonal, columns, own, pulls, .. } => {
                (columns[j], pulls, own[j], diagonal[j])
            }
        };
        let mut forces = dots_with(simd, column, others);
        forces.iter_mut().zip(components).for_each(|(force, vector)| *force -= own * vector[j]);
        (own + extra, forces)
    }

    /// Takes a change in component `k` of feature `j`'s vector.
    #[inline(always)]
    fn moved(&mut self, j: usize, k: usize, change: f64) {
        if let Self::Terms { curvature, columns, pulls, .. } = self {
            for ((pull, d), kappa) in pulls[k].iter_mut().zip(columns[j]).zip(*curvature) {
                *pull += change * d * kappa;
            }
        }
    }
}
