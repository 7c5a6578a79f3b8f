//! Fits a region to a table's columns: `--vary`, `--integers`, and categories that stay as they are.

use svmcert_common::{Bounds, Change, Field, Region, Vary};

use crate::samples::ColumnType;
use crate::{Error, Inputs, RegionOptions, names};

impl Inputs {
    /// Applies the options that name columns.
    pub(crate) fn for_columns(
        &mut self,
        mut region: Region,
        RegionOptions { vary, integers, .. }: &RegionOptions,
    ) -> Result<Region, Error> {
        let has_rules = |field: &Field| field.is_categorical() || field.is_whole;
        if vary.is_none() && integers.is_empty() && !self.fields.iter().any(has_rules) {
            return Ok(region);
        }
        let features = self.data.features();
        if self.fields.is_empty() {
            self.fields = self.source_map.name(vec![None; features]);
        }
        let columns = self.column_names();
        // An unknown name is left as it is, for the region to refuse.
        let find = |name: &String| names::find(name.trim(), &columns);
        let heading = |name: &String| find(name).map_or(name, |at| &columns[at]).clone();
        let used: Vec<bool> =
            (0..columns.len()).map(|at| at < self.fields.len() && self.is_used(at)).collect();
        let is_used = |name: &String| find(name).is_none_or(|at| used[at]);
        let entries = || vary.iter().flat_map(|vary| &vary.0);
        let named = entries().map(|(name, change)| (heading(name), change.clone()));
        self.vary = vary.is_some().then(|| Vary(named.collect()));
        self.varied_unused =
            entries().map(|entry| &entry.0).filter(|name| !is_used(name)).map(heading).collect();

        let mut integers: Vec<String> =
            integers.iter().filter(|n| is_used(n)).map(heading).collect();
        let mut changes = Vec::new();
        for (name, change) in entries().filter(|entry| is_used(&entry.0)) {
            let number = find(name).filter(|&at| !self.fields[at].is_categorical());
            let mut change = change.clone();
            match (number.and_then(|at| Some((at, self.types.get(at)?))), &change) {
                (Some((_, ColumnType::Boolean)), Change::Any) => {
                    change = Change::Among(vec!["0".to_owned(), "1".to_owned()]);
                }
                (Some((at, ColumnType::Boolean)), _) => {
                    let Bounds { low, high } = region.domain.get_or_insert_with(|| Bounds {
                        low: vec![f64::NEG_INFINITY; features],
                        high: vec![f64::INFINITY; features],
                    });
                    (low[at], high[at]) = (low[at].max(0.0), high[at].min(1.0));
                    integers.push(heading(name));
                }
                (Some((_, ColumnType::Integer)), _) => integers.push(heading(name)),
                _ => {}
            }
            changes.push((heading(name), change));
        }
        // Only columns that the model drops vary, so nothing that it sees does.
        if changes.is_empty() && vary.as_ref().is_some_and(|vary| !vary.0.is_empty()) {
            return Ok(Region { scale: Some(vec![0.0; features]), ..region }.for_fields(
                &self.fields,
                None,
                &[],
            )?);
        }
        let vary = vary.as_ref().map(|_| Vary(changes));
        Ok(region.for_fields(&self.fields, vary.as_ref(), &integers)?)
    }

    /// Each feature's name, and then the models' unused columns that are no features.
    fn column_names(&self) -> Vec<String> {
        let headings = || self.fields.iter().map(|field| field.name.clone());
        let idle = headings().enumerate().filter(|&(at, _)| !self.is_used(at));
        let found = names::positions(&self.unused, &idle.map(|own| own.1).collect::<Vec<_>>());
        let others = self.unused.iter().zip(found).filter(|entry| entry.1.is_none());
        headings().chain(others.map(|entry| entry.0.clone())).collect()
    }
}
