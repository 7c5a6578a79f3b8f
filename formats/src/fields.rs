//! Joins the samples, from any format, to the models' fields: each category gets its number, and each
//! missing value is taken, skipped or refused.

use svmcert_common::{Field, MISSING, SparseRows};

use crate::categories::{Categories, NULL, Spelling, refuse_gap};
use crate::error::{list, quote};
use crate::rows::RawRows;
use crate::samples::{CodedColumn, ColumnType, TableColumns};
use crate::{Cause, Error, IndexBase, SourceMap};

/// The features as the models take them. Past their end are plain numbers, and None is not used.
pub(crate) struct Join<'a> {
    pub fields: &'a mut [Option<Field>],
    pub table: Option<&'a TableColumns>,
    pub map: &'a SourceMap,
}

impl Join<'_> {
    /// The samples with the models' numbers for their categories. The fields gain the categories
    /// that only the data has.
    pub fn encode(&mut self, points: SparseRows) -> Result<SparseRows, Error> {
        let is_categorical =
            |&j: &usize| self.fields[j].as_ref().is_some_and(Field::is_categorical);
        let features: Vec<usize> = (0..self.fields.len()).filter(is_categorical).collect();
        if features.is_empty() {
            return Ok(points);
        }
        let (width, spelled) = (self.fields.len(), self.spell(&points, &features));
        let columns = self.table.map_or(&spelled, |table| &table.categories);
        let codes = columns.iter().map(|(feature, column)| self.codes(*feature, column));
        let codes: Vec<Vec<f64>> = codes.collect::<Result<_, _>>()?;
        let mut rows = RawRows::default();
        for (row, values) in points.iter().enumerate() {
            let mut point = values.to_dense(width);
            for ((feature, column), codes) in columns.iter().zip(&codes) {
                point[*feature] = codes[column.codes[row] as usize];
            }
            rows.push_dense_row(&point)?;
        }
        Ok(rows.finish(IndexBase::Zero)?)
    }

    /// The rows that lack their label, or a value that a model needs, which is refused unless
    /// `may_skip`. `has_gaps` says whether any number is missing.
    pub fn incomplete(
        &self,
        points: &SparseRows,
        has_gaps: bool,
        labels: &CodedColumn,
        may_skip: bool,
    ) -> Result<Vec<u32>, Error> {
        let is_needed = |feature: usize| match self.fields.get(feature) {
            Some(field) => field.as_ref().is_some_and(|field| !field.takes_missing),
            None => true,
        };
        let (mut skipped, has_labels) = (Vec::new(), labels.names != [""]);
        if !(has_gaps || may_skip || self.fields.iter().flatten().any(Field::is_categorical)) {
            return Ok(skipped);
        }
        for (row, values) in points.iter().enumerate() {
            match values.iter().find(|&(feature, x)| x == MISSING && is_needed(feature)) {
                Some((feature, _)) if !may_skip => {
                    let cause = refuse_gap(self.fields.get(feature).and_then(Option::as_ref));
                    return Err(self.locate(row, feature, cause));
                }
                None if !(may_skip && has_labels && labels.get(row).is_empty()) => {}
                _ => skipped.push(row as u32),
            }
        }
        if skipped.len() == points.len() { Err(Cause::AllIncomplete.into()) } else { Ok(skipped) }
    }

    /// The categories of data that has only numbers, as text.
    fn spell(&self, points: &SparseRows, features: &[usize]) -> Vec<(usize, CodedColumn)> {
        let mut columns: Vec<_> = features.iter().map(|&j| (j, CodedColumn::default())).collect();
        for values in points.iter().take_while(|_| self.table.is_none()) {
            let point = values.to_dense(self.fields.len());
            for (feature, column) in &mut columns {
                match point[*feature] {
                    MISSING => column.push(NULL.as_bytes()),
                    value => column.push(value.to_string().as_bytes()),
                }
            }
        }
        columns
    }

    /// The value of each of a column's names.
    fn codes(&mut self, feature: usize, column: &CodedColumn) -> Result<Vec<f64>, Error> {
        let field = self.fields[feature].clone().expect("a category's field is in use");
        let spelling = match self.table.map(|table| (table.spelling, table.types[feature])) {
            Some((Spelling::Text, own)) if own != ColumnType::Other => Spelling::Values,
            Some((spelling, _)) => spelling,
            None => Spelling::Values,
        };
        let mut categories = Categories::new(&field, spelling);
        let code = |(position, text): (usize, &String)| {
            let place = |cause| self.locate(column.first_row(position), feature, cause);
            categories.code(text).map_err(place)
        };
        let codes = column.names.iter().enumerate().map(code).collect::<Result<_, _>>()?;
        let all = [&field.categories[..], &categories.added].concat();
        self.fields[feature] = Some(Field { categories: all, ..field });
        Ok(codes)
    }

    fn locate(&self, row: usize, feature: usize, cause: Cause) -> Error {
        let cause = match self.table {
            Some(table) => {
                let heading = self.map.headings().get(feature).map(String::as_str);
                cause.in_column(table.positions[feature], heading)
            }
            None if self.map.line(row).is_some() => {
                Cause::InFeature { feature: self.map.feature(feature), cause: cause.into() }
            }
            None => return Cause::InCell { row, column: feature, cause: cause.into() }.into(),
        };
        self.map.in_row(row, cause)
    }
}

/// A warning, if the data has added to the model's categories, of which it had `count`. A new one is
/// often another spelling, which would change a prediction unseen.
pub(crate) fn warn_of_unknown((field, count): (&Field, usize)) -> Option<String> {
    let added = field.categories.get(count..).filter(|added| !added.is_empty())?;
    let (name, added) = (quote(field.name.as_bytes()), list(added));
    Some(format!("column {name} has categories that the model takes for unknown: {added}"))
}
