//! The part of a neighbourhood that takes only some values: categories and whole numbers.
//!
//! One feature of a sample becomes a group of columns, as in a one-hot encoding. Each of its values is
//! a member of the group: a point in those columns, or a tiny box where a step is only enclosed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::field_rules::LARGEST_WHOLE;
use crate::{Bounds, Pipeline};

/// A range of more whole numbers is bounded as an interval, and only its counterexamples are rounded.
const MAX_LISTED: f64 = 256.0;

/// The features of a box that take only some of its values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Discrete {
    /// Those whose values are listed. No two share a column.
    pub groups: Vec<Group>,
    /// Those that take too many whole numbers to list.
    pub whole: Vec<u32>,
}

/// The values of one feature, in the columns that come from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// The sample's feature.
    pub feature: u32,
    /// Each column, with its value in the members that have no entry for it.
    pub columns: Arc<[(u32, f64)]>,
    /// Ascending by value, and never empty.
    pub members: Vec<Arc<Member>>,
}

/// One value of a feature.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// The feature's value.
    pub value: f64,
    /// Positions in [`Group::columns`], each with an interval that holds the column.
    pub entries: Vec<(u32, [f64; 2])>,
}

impl Group {
    /// These values of a feature that is its own column.
    pub fn plain(feature: u32, values: impl Iterator<Item = f64>) -> Self {
        let member = |value| Arc::new(Member { value, entries: vec![(0, [value; 2])] });
        let members: Vec<_> = values.map(member).collect();
        Self { feature, columns: [(feature, members[0].value)].into(), members }
    }

    /// An interval that holds one member in the column at this position.
    pub fn ends(&self, member: &Member, position: usize) -> [f64; 2] {
        let entry = member.entries.iter().find(|entry| entry.0 as usize == position);
        entry.map_or([self.columns[position].1; 2], |entry| entry.1)
    }

    /// Sets the group's columns of a box to the least intervals that hold its members.
    pub fn fit(&self, Bounds { low, high }: &mut Bounds) {
        let mut found = vec![(0, f64::INFINITY, f64::NEG_INFINITY); self.columns.len()];
        for &(position, ends) in self.members.iter().flat_map(|member| &member.entries) {
            let (count, least, most) = &mut found[position as usize];
            (*count, *least, *most) = (*count + 1, least.min(ends[0]), most.max(ends[1]));
        }
        for (&(column, base), (count, least, most)) in self.columns.iter().zip(found) {
            let has_base = count < self.members.len();
            (low[column as usize], high[column as usize]) =
                if has_base { (least.min(base), most.max(base)) } else { (least, most) };
        }
    }

    /// The member that is nearest to a point.
    pub fn nearest(&self, point: &[f64]) -> &Member {
        let excess = |member: &Member| -> f64 {
            let own = |&(position, [low, high]): &(u32, [f64; 2])| {
                let ((column, base), value) = (self.columns[position as usize], low.midpoint(high));
                (value - base) * (value + base - 2.0 * point[column as usize])
            };
            member.entries.iter().map(own).sum()
        };
        let members = self.members.iter().map(|member| (excess(member), member));
        members.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a group has a member").1
    }

    /// Moves the group's columns of a point to the nearest place in one member.
    pub fn place(&self, member: &Member, point: &mut [f64]) {
        let place = |&(position, [low, high]): &(u32, [f64; 2])| {
            let column = self.columns[position as usize].0 as usize;
            (column, point[column].max(low).min(high))
        };
        let own: Vec<_> = member.entries.iter().map(place).collect();
        self.columns.iter().for_each(|&(column, base)| point[column as usize] = base);
        own.into_iter().for_each(|(column, value)| point[column] = value);
    }

    /// The same values after a pipeline's steps, less those that it refuses. None if no value is left.
    fn through(&self, pipeline: &Pipeline, is_exact: bool) -> Option<Self> {
        let member = |member: &Arc<Member>| Member { value: member.value, entries: Vec::new() };
        let mut members: Vec<Member> = self.members.iter().map(member).collect();
        let mut columns = Vec::new();
        for (position, column) in (0..).zip(pipeline.columns_of(self.feature)) {
            if let Some(lookup) = pipeline.lookup(column)
                && let Some(base) = lookup.otherwise
                && !pipeline.is_curved(column)
            {
                // One-hot columns have one case each, so the whole group takes linear time.
                for &(key, value) in lookup.cases.iter().filter(|case| case.1 != base) {
                    let at = members.partition_point(|member| member.value < key);
                    let member = members.get_mut(at).filter(|member| member.value == key);
                    member.into_iter().for_each(|m| m.entries.push((position, [value; 2])));
                }
                columns.push((column as u32, base));
                continue;
            }
            members.retain_mut(|member| {
                let image = pipeline.image(column, member.value, is_exact);
                member.entries.extend(image.map(|ends| (position, ends)));
                image.is_some()
            });
            columns.push((column as u32, members.first()?.entries.last()?.1[0]));
        }
        let members = members.into_iter().map(Arc::new).collect();
        Some(Self { feature: self.feature, columns: columns.into(), members })
    }
}

impl Discrete {
    /// Whether every feature is continuous.
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty() && self.whole.is_empty()
    }

    /// Makes a feature take only the whole numbers between these, which are whole.
    pub(crate) fn add_whole(&mut self, feature: u32, [low, high]: [f64; 2]) {
        if high - low >= MAX_LISTED || low.abs().max(high.abs()) > LARGEST_WHOLE {
            self.whole.push(feature);
        } else if low < high {
            let values = (0..=(high - low) as u32).map(|step| low + f64::from(step));
            self.groups.push(Group::plain(feature, values));
        }
    }

    /// Whether a point of the box, in the sample's own features, takes only allowed values.
    pub(crate) fn contains(&self, point: &[f64]) -> bool {
        let is_listed = |group: &Group| {
            group.members.iter().any(|member| member.value == point[group.feature as usize])
        };
        self.groups.iter().all(is_listed)
            && self.whole.iter().all(|&feature| point[feature as usize].fract() == 0.0)
    }

    /// Moves a point to the nearest values that are allowed. The box's ends are among them.
    pub(crate) fn round(&self, point: &mut [f64]) {
        for Group { feature, members, .. } in &self.groups {
            let x = &mut point[*feature as usize];
            let values = members.iter().map(|member| member.value);
            *x = values.min_by(|a, b| (a - *x).abs().total_cmp(&(b - *x).abs())).unwrap_or(*x);
        }
        self.whole.iter().for_each(|&j| point[j as usize] = point[j as usize].round());
    }

    /// The box and the groups after a pipeline's steps.
    pub(crate) fn through(
        &self,
        mut bounds: Bounds,
        pipeline: &Pipeline,
        is_exact: bool,
    ) -> (Bounds, Self) {
        // Next to a logarithm's pole, an interval reaches much further than its whole numbers do.
        for &feature in self.whole.iter().filter(|_| pipeline.has_curves()) {
            let columns: Vec<usize> = pipeline.columns_of(feature).collect();
            let is_refused =
                |x: f64| columns.iter().any(|&at| pipeline.image(at, x, is_exact).is_none());
            let (low, mut accepted) =
                (&mut bounds.low[feature as usize], bounds.high[feature as usize]);
            if is_refused(*low) && !is_refused(accepted) && accepted - *low < LARGEST_WHOLE {
                while let middle = low.midpoint(accepted).floor()
                    && *low < middle
                    && middle < accepted
                {
                    *if is_refused(middle) { &mut *low } else { &mut accepted } = middle;
                }
                *low = if accepted - *low == 1.0 { accepted } else { *low };
            }
        }
        let mut image = pipeline.prepare_box(&bounds, is_exact);
        let groups = self.groups.iter().filter_map(|group| group.through(pipeline, is_exact));
        let groups: Vec<Group> = groups.filter(|group| !group.columns.is_empty()).collect();
        groups.iter().for_each(|group| group.fit(&mut image));
        (image, Self { groups, whole: Vec::new() })
    }
}
