//! A box in which some groups of columns take only a few values, as categories and whole numbers do.
//!
//! A function that is a sum over the columns is least at one member of each group, so bounds are about
//! the members themselves, and lose nothing to their convex hull. Branching divides a group's members.
//! `unit` is the set in its frame, and `relaxation` is its part in the search for multipliers.
//!
//! Rounding: a member is chosen by rounded sums, so the error of those is taken off a minimum.

mod relaxation;
mod unit;

use svmcert_common::rounding::ErrorBound;
use svmcert_common::{Bounds, Discrete, Group, Member, Neighbourhood};
use unit::UnitProduct;

use super::{Domain, Frame, Unused, centre_and_radius};

/// How far from a member a search's point may be, as a share of each column's width.
const NEAR: f64 = 1e-9;

pub fn columns(group: &Group) -> impl Iterator<Item = usize> {
    group.columns.iter().map(|column| column.0 as usize)
}

pub fn nearly_holds(group: &Group, Bounds { low, high }: &Bounds, point: &[f64]) -> bool {
    let member = group.nearest(point);
    columns(group).enumerate().all(|(position, j)| {
        let [least, most] = group.ends(member, position);
        let slack = NEAR * (high[j] - low[j]) + 8.0 * f64::EPSILON * point[j].abs();
        (least - slack..=most + slack).contains(&point[j])
    })
}

pub fn minimum<'a>(
    bounds: &Bounds,
    groups: impl Iterator<Item = &'a Group>,
    slopes: &[f64],
) -> (f64, Vec<f64>) {
    let (mut point, mut error) = (bounds.lowest_point(slopes), 0.0);
    for group in groups {
        let excess = |member: &Member| -> f64 {
            let own = |&(position, [low, high]): &(u32, [f64; 2])| {
                let (column, base) = group.columns[position as usize];
                let slope = slopes[column as usize];
                slope * (if slope > 0.0 { low } else { high } - base)
            };
            member.entries.iter().map(own).sum()
        };
        let members = group.members.iter().map(|member| (excess(member), member));
        let (_, lowest) = members.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a group has members");
        group.place(lowest, &mut point);
        let size = |&(column, base): &(u32, f64)| {
            let j = column as usize;
            slopes[j].abs() * (bounds.low[j].abs() + bounds.high[j].abs() + base.abs())
        };
        error +=
            ErrorBound::double(group.columns.len() + 4, group.columns.iter().map(size).sum()).get();
    }
    (crate::algebra::simd::dot(slopes, &point) - error, point)
}

/// Each group is centred on the mean of its members, so that every term's interval is narrow.
pub fn frame<'a>(
    bounds: &Bounds,
    groups: impl Iterator<Item = &'a Group> + Clone,
    used: impl Fn(usize) -> bool,
    unused: Unused,
) -> Frame {
    let mut is_grouped = vec![false; bounds.features()];
    groups.clone().flat_map(columns).for_each(|j| is_grouped[j] = true);
    let mut frame = bounds.frame(|feature| is_grouped[feature] || used(feature), unused);
    let mut coordinates = vec![None; bounds.features()];
    frame.free.iter().enumerate().for_each(|(at, &j)| coordinates[j] = Some(at));
    for group in groups.clone() {
        let mut means: Vec<f64> = group.columns.iter().map(|column| column.1).collect();
        for &(position, [low, high]) in group.members.iter().flat_map(|member| &member.entries) {
            let excess = low.midpoint(high) - group.columns[position as usize].1;
            means[position as usize] += excess / group.members.len() as f64;
        }
        for (j, mean) in columns(group).zip(means) {
            let (Some(at), (low, high)) = (coordinates[j], bounds.range(j)) else { continue };
            // A column with many values has the whole of its interval, like any other.
            if group.columns.len() > 1 && low < mean && mean < high {
                (frame.centre[j], frame.radius[at]) =
                    (mean, (high - mean).max(mean - low).next_up());
            }
        }
    }
    frame.set = Box::new(UnitProduct::new(groups, &frame, &coordinates));
    frame
}

pub fn split<'a>(
    bounds: &Bounds,
    groups: impl Iterator<Item = &'a Group> + Clone,
    column: usize,
) -> [Option<Neighbourhood>; 2] {
    let with = |bounds: Bounds, groups: Vec<Group>| Neighbourhood {
        discrete: Discrete { groups, whole: Vec::new() },
        ..bounds.into()
    };
    let position = |group: &'a Group| Some((group, columns(group).position(|j| j == column)?));
    let Some((group, position)) = groups.clone().find_map(position) else {
        return bounds
            .split(column)
            .map(|half| Some(with(half?, groups.clone().cloned().collect())));
    };
    let (middle, _) = centre_and_radius(bounds.low[column], bounds.high[column]);
    let (mut below, mut above): (Vec<_>, Vec<_>) =
        group.members.iter().cloned().partition(|own| group.ends(own, position)[0] <= middle);
    if below.is_empty() || above.is_empty() {
        below.clone_from(&group.members);
        above = below.split_off(below.len() / 2);
    }
    [below, above].map(|members| {
        let (half, mut bounds) = (Group { members, ..group.clone() }, bounds.clone());
        half.fit(&mut bounds);
        let others = groups.clone().filter(|other| other.feature != group.feature).cloned();
        Some(with(bounds, others.chain([half]).collect()))
    })
}
