//! A discrete domain in its frame: a cube in some coordinates, times one member of each group.
//!
//! Rounding: a member's coordinates are within two roundings of the true ones, and at most 1 in size.
//! A sum at a member is the sum at the group's base, plus a difference for each entry. So its terms
//! total at most three times the sizes of the coefficients, and the error of that is charged here.

use svmcert_common::Group;
use svmcert_common::rounding::ErrorBound;

use crate::algebra::Slopes;
use crate::algebra::simd::{absolute_sum, dispatch};
use crate::domain::boxes::Cube;
use crate::domain::{Frame, UnitSet, VectorProjection};

#[derive(Debug)]
pub struct UnitProduct {
    /// Each grouped coordinate in the members that have no entry for it. None for the others.
    pub(super) base: Vec<Option<f64>>,
    pub(super) groups: Vec<UnitGroup>,
}

/// The entries of each member: a coordinate, and an interval that holds it.
#[derive(Debug)]
pub(super) struct UnitGroup {
    entries: Vec<(usize, [f64; 2])>,
    ends: Vec<usize>,
    /// Whether each member is a point with at most one entry, in a coordinate of its own.
    pub is_one_hot: bool,
}

/// The least of slope·y + square·y² between the ends, and where that is.
fn least_of_parabola(slope: f64, square: f64, [low, high]: [f64; 2]) -> (f64, f64) {
    let value = |y: f64| (slope + square * y) * y;
    let end = if value(low) < value(high) { low } else { high };
    let y = if square > 0.0 { (-0.5 * slope / square).max(low).min(high) } else { end };
    (value(y), y)
}

impl UnitGroup {
    pub fn members(&self) -> impl Iterator<Item = &[(usize, [f64; 2])]> + Clone {
        let start = |member: usize| member.checked_sub(1).map_or(0, |before| self.ends[before]);
        (0..self.ends.len()).map(move |member| &self.entries[start(member)..self.ends[member]])
    }
}

impl UnitProduct {
    /// `coordinates` has each free feature's position in y.
    pub fn new<'a>(
        groups: impl Iterator<Item = &'a Group>,
        Frame { centre, radius, .. }: &Frame,
        coordinates: &[Option<usize>],
    ) -> Self {
        let mut base = vec![None; radius.len()];
        // A base that no member has may lie outside, and any value will do for it.
        let place = |column: u32, x: f64| {
            let at = coordinates[column as usize]?;
            Some((at, ((x - centre[column as usize]) / radius[at]).clamp(-1.0, 1.0)))
        };
        let mut uses = vec![0; radius.len()];
        let unit = |group: &Group| {
            let bases = group.columns.iter().filter_map(|&(column, x)| place(column, x));
            bases.for_each(|(at, y)| base[at] = Some(y));
            let (mut entries, mut ends, mut is_one_hot) = (Vec::new(), Vec::new(), true);
            for member in &group.members {
                let start = entries.len();
                for &(position, interval) in &member.entries {
                    let column = group.columns[position as usize].0;
                    if let [Some((at, low)), Some((_, high))] = interval.map(|x| place(column, x))
                        && (Some(low) != base[at] || low != high)
                    {
                        entries.push((at, [low, high]));
                        uses[at] += 1;
                        is_one_hot &= uses[at] == 1 && low == high && entries.len() == start + 1;
                    }
                }
                ends.push(entries.len());
            }
            UnitGroup { entries, ends, is_one_hot }
        };
        let groups = groups.map(unit).collect();
        Self { base, groups }
    }

    fn roundings(&self) -> usize {
        self.base.len() + 16
    }
}

impl UnitSet for UnitProduct {
    fn support(&self, direction: &[f64]) -> f64 {
        let negated = direction.iter().map(|slope| -slope).collect();
        -self.minimise(negated, &vec![0.0; direction.len()]).0
    }

    fn reach(&self, slopes: &Slopes<'_>) -> Vec<f64> {
        Cube.reach(slopes)
    }

    fn ranges(&self, slopes: &Slopes<'_>) -> [Vec<f64>; 2] {
        let each = |value: fn(Option<f64>) -> f64| {
            self.base.iter().copied().map(value).collect::<Vec<_>>()
        };
        let (at_base, whole) = (slopes.times(&each(|y| y.unwrap_or(0.0))), Cube.reach(slopes));
        let free = slopes.absolute_times(&each(|y| f64::from(y.is_none())));
        let [mut column, mut down, mut up, mut low, mut high, mut least, mut most] =
            [(); 7].map(|()| vec![0.0; whole.len()]);
        dispatch!(|_simd| for group in &self.groups {
            least.fill(f64::INFINITY);
            most.fill(f64::NEG_INFINITY);
            for member in group.members() {
                low.fill(0.0);
                high.fill(0.0);
                for &(at, ends) in member {
                    let [from, to] = ends.map(|y| y - self.base[at].unwrap_or(0.0));
                    slopes.column(at, &mut column);
                    for ((low, high), d) in low.iter_mut().zip(&mut high).zip(&column) {
                        let (a, b) = (d * from, d * to);
                        *low += if a < b { a } else { b };
                        *high += if a < b { b } else { a };
                    }
                }
                least.iter_mut().zip(&low).for_each(|(a, &b)| *a = if b < *a { b } else { *a });
                most.iter_mut().zip(&high).for_each(|(a, &b)| *a = if b > *a { b } else { *a });
            }
            down.iter_mut().zip(&least).for_each(|(sum, least)| *sum -= least);
            up.iter_mut().zip(&most).for_each(|(sum, most)| *sum += most);
        });
        [(-1.0, down), (1.0, up)].map(|(side, mut ends)| {
            for (i, end) in ends.iter_mut().enumerate() {
                let error = ErrorBound::double(self.roundings(), 4.0 * whole[i]).get();
                let own = *end + side * at_base[i] + free[i] + error;
                // After an overflow only the cube's bound counts.
                *end = if own.is_finite() { own.max(0.0).min(whole[i]) } else { whole[i] };
            }
            ends
        })
    }

    fn minimise(&self, linear: Vec<f64>, diagonal: &[f64]) -> (f64, Vec<f64>) {
        let size = 4.0 * (absolute_sum(&linear) + absolute_sum(diagonal));
        let lowest = |at: usize, ends| least_of_parabola(linear[at], diagonal[at], ends);
        let own = |(at, y): (usize, &Option<f64>)| lowest(at, y.map_or([-1.0, 1.0], |y| [y; 2]));
        let (values, mut y): (Vec<f64>, Vec<f64>) = self.base.iter().enumerate().map(own).unzip();
        let mut least: f64 = values.iter().sum();
        for group in &self.groups {
            let excess = |member: &[(usize, [f64; 2])]| -> f64 {
                member.iter().map(|&(at, ends)| lowest(at, ends).0 - values[at]).sum()
            };
            let members = group.members().map(|member| (excess(member), member));
            let (excess, member) = members.min_by(|a, b| a.0.total_cmp(&b.0)).expect("some member");
            member.iter().for_each(|&(at, ends)| y[at] = lowest(at, ends).1);
            least += excess;
        }
        let least = least - ErrorBound::double(self.roundings(), size).get();
        (if least.is_nan() { f64::NEG_INFINITY } else { least }, y)
    }

    fn project(&self, mut y: Vec<f64>) -> Vec<f64> {
        y.iter_mut().for_each(|y| *y = -2.0 * y.clamp(-1e100, 1e100));
        let diagonal = vec![1.0; y.len()];
        self.minimise(y, &diagonal).1
    }

    fn relaxation(&self) -> Option<&dyn VectorProjection> {
        Some(self)
    }

    fn is_discrete(&self) -> bool {
        true
    }
}
