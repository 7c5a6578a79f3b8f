//! Which of a table's columns has the labels. `docs/formats.md` lists the rules.

use std::collections::HashSet;

use super::preview::{End, Preview};
use crate::Cause;
use crate::number::with_either_mark;
use crate::requirements::is_label_heading;

/// A feature is varied if its few commonest values are in under this share of the support vectors.
const VARIED: f64 = 0.5;
/// So many rows would show more of a varied feature's values.
const MANY_ROWS: usize = 30;

impl Preview<'_> {
    /// The labels, among columns that are not features.
    pub(super) fn label_among(&self, spare: &[usize]) -> Result<Option<usize>, Cause> {
        if let Some(column) = self.headed_label(spare)? {
            return Ok(Some(column));
        }
        // A number may equal a class by chance, so all must. One matching word is enough.
        let fits = |&column: &usize| match self.is_text(column) {
            true => self.has_class(column),
            false => self.has_only_classes(column),
        };
        let mut fitting: Vec<usize> = spare.iter().copied().filter(fits).collect();
        if fitting.len() > 1 {
            fitting.retain(|&column| self.has_only_classes(column));
            let is_varied = |column: &usize| self.distinct(*column).len() > 1;
            if fitting.iter().any(is_varied) {
                fitting.retain(is_varied);
            }
            return if fitting.len() == 1 { Ok(fitting.pop()) } else { Err(Cause::LabelColumn) };
        }
        // Labels that are spelled unlike the classes would repeat, as ids and notes do not.
        if fitting.is_empty() && spare.iter().any(|&column| self.repeats(column)) {
            return Err(Cause::LabelColumn);
        }
        Ok(fitting.pop())
    }

    /// The column whose heading says that it has the labels.
    pub(super) fn headed_label(&self, columns: &[usize]) -> Result<Option<usize>, Cause> {
        let is_headed = |&&column: &&usize| self.heading.name(column).is_some_and(is_label_heading);
        let mut headed: Vec<usize> = columns.iter().filter(is_headed).copied().collect();
        if headed.len() > 1 {
            headed.retain(|&column| self.holds_classes(column));
            return if headed.len() == 1 { Ok(headed.pop()) } else { Err(Cause::LabelColumn) };
        }
        let Some(column) = headed.pop() else { return Ok(None) };
        // `class` may also be a feature, such as that of a ticket.
        let is_sure =
            self.heading.name(column).is_some_and(|name| name.to_lowercase().starts_with("label"));
        let ends = [columns[0], columns[columns.len() - 1]];
        let has_other_candidate = !self.required.has_targets
            && ends.iter().any(|&end| end != column && self.holds_classes(end));
        let fits = self.holds_classes(column) && (ends.contains(&column) || self.is_text(column));
        if is_sure || !has_other_candidate || fits {
            Ok(Some(column))
        } else if self.is_text(column) && !self.has_class(column) {
            Ok(None)
        } else {
            Err(Cause::LabelColumn)
        }
    }

    /// A regressor's targets, in a table that does not name them. Any column of numbers could be.
    pub(super) fn target_at_an_end(&self, columns: &[usize]) -> Result<Option<usize>, Cause> {
        if columns.len() <= self.required.features {
            return Ok(None);
        }
        let is_headed = |column: usize, name: &str| {
            self.heading.name(column).is_some_and(|own| own.eq_ignore_ascii_case(name))
        };
        // Beside an `x`, a `y` is a coordinate.
        let has_x = (0..self.heading.columns).any(|column| is_headed(column, "x"));
        let ends = [columns[0], columns[columns.len() - 1]];
        let named = ends.into_iter().find(|&end| is_headed(end, "y"));
        let usual = self.heading.usual_labels.map(|end| ends[end as usize]);
        named.filter(|_| !has_x || columns.len() == 2).or(usual).map(Some).ok_or(Cause::LabelColumn)
    }

    /// The labels of a table that does not name them.
    pub(super) fn label_by_values(&self, columns: &[usize]) -> Result<Option<usize>, Cause> {
        let (Some(&first), Some(&last)) = (columns.first(), columns.last()) else {
            return Ok(None);
        };
        let (usual, spare) = (self.heading.usual_labels, columns.len() > self.required.features);
        if usual == Some(End::First) {
            return Ok(Some(first));
        }
        if self.required.has_categories && !spare {
            return Ok(None);
        }
        let names_classes = |c: &usize| self.is_text(*c) && self.has_only_classes(*c);
        let named: Vec<usize> = columns.iter().copied().filter(names_classes).collect();
        match named[..] {
            [only] => Ok(Some(only)),
            _ if usual.is_some() && spare && self.has_class(last) => Ok(Some(last)),
            [_, _, ..] => Err(Cause::LabelColumn),
            [] if self.is_text(first) => self.label_beside_text(first, last, columns.len()),
            [] if self.is_text(last) && !self.holds_classes(first) => {
                let is_feature = !spare && self.is_boolean(last);
                Ok((!is_feature).then_some(last))
            }
            [] if columns.len() == self.required.features => {
                let is_doubtful = self.holds_classes(last) || self.holds_classes(first);
                if is_doubtful { Err(Cause::NoRoomForLabels(columns.len())) } else { Ok(None) }
            }
            [] if self.has_only_classes(last) && self.rules_out(first, last, columns.len()) => {
                Ok(Some(last))
            }
            [] => Ok(Some(first)),
        }
    }

    /// The labels of a table whose first column is text, and not only classes.
    fn label_beside_text(
        &self,
        first: usize,
        last: usize,
        columns: usize,
    ) -> Result<Option<usize>, Cause> {
        let may_be_a_feature = self.is_boolean(first) || self.required.has_categories;
        let has_no_other_use = may_be_a_feature || columns > self.required.features + 1;
        if self.has_class(first) {
            Ok(Some(first))
        } else if may_be_a_feature && columns == self.required.features {
            Ok(None)
        } else if self.is_text(last) && !self.is_boolean(last) {
            Ok(Some(last))
        } else if !self.holds_classes(last) {
            Ok(Some(if may_be_a_feature && self.has_class(last) { last } else { first }))
        } else if has_no_other_use {
            Ok(Some(last))
        } else {
            Err(Cause::LabelColumn)
        }
    }

    /// Whether a first column of numbers cannot be the labels, beside a last that holds only classes.
    /// Labels that the model does not know are no proof, since it may be for two classes of many.
    fn rules_out(&self, first: usize, last: usize, columns: usize) -> bool {
        let numbers = |column| -> HashSet<u64> {
            let values = self.cells(column).filter_map(|cell| with_either_mark(cell.as_bytes()));
            values.map(|value| (value + 0.0).to_bits()).collect()
        };
        let (values, classes) = (numbers(first), numbers(last));
        let mut unknown = (values.iter().map(|&bits| f64::from_bits(bits)))
            .filter(|value| !self.required.numbers.contains(value))
            .peekable();
        let has_unknown = unknown.peek().is_some();
        if unknown.any(|value| value.fract() != 0.0) {
            return true;
        }
        // If the labels were first, the last column would be like the model's last feature.
        let share = self.required.share_of_commonest(classes.len());
        let share = share.filter(|_| columns == self.required.features + 1).unwrap_or(1.0);
        let is_blank = values == HashSet::from([0]);
        let has_every_class = classes.len() >= self.required.numbers.len().max(3);
        classes.len() > 1
            && ((has_unknown && !classes.is_subset(&values))
                || (share < 1.0 && (has_unknown || (is_blank && has_every_class)))
                || (share < VARIED && self.rows.len() >= MANY_ROWS))
    }

    /// Whether the last column holds only classes so far, where the model has a varied feature.
    pub(super) fn may_end_in_labels(&self, last: usize) -> bool {
        self.has_only_classes(last)
            && self.required.share_of_commonest(1).is_some_and(|share| share < VARIED)
    }
}
