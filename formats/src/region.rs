//! Builds a region from the user's options and files.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use svmcert_common::{Bounds, Invalid, Norm, Region, SparseRows, Vary};

use crate::data::csv;
use crate::data::feature_table::{FeatureTable, NumberAt};
use crate::requirements::ModelRequirements;
use crate::rows::{Layout, RawRows};
use crate::samples::RawData;
use crate::text::Text;
use crate::{Cause, Error, HasHeader, IndexBase, Inputs, Role, SourceMap, source};

/// What shapes a region. Any may be combined, and the default is the plain L∞ ball.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RegionOptions {
    /// How a perturbation is measured.
    pub norm: Norm,
    /// The lowest and the highest value of every feature.
    #[serde(with = "crate::number::interval_as_text")]
    pub clip: Option<[f64; 2]>,
    /// A file with each feature's lowest and highest value. It is intersected with `clip`.
    pub domain: Option<PathBuf>,
    /// A file with each feature's radius, as a multiple of ε.
    pub feature_radii: Option<PathBuf>,
    /// Freezes the pixels inside an image's frame.
    pub frame: Option<ImageFrame>,
    /// A file with a box for each sample: `low high` for each feature in turn.
    pub boxes: Option<PathBuf>,
    /// The columns that move, and how. Every other is frozen.
    pub vary: Option<Vary>,
    /// The columns that stay whole.
    pub integers: Vec<String>,
}

impl RegionOptions {
    /// Whether any option goes through the features one by one, and so shows how many there are.
    pub fn lists_features(&self) -> bool {
        self.frame.is_some()
            || self.vary.is_some()
            || [&self.domain, &self.feature_radii, &self.boxes].iter().any(|file| file.is_some())
    }
}

/// The border of an image whose pixels are stored row by row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageFrame {
    /// The image's columns.
    pub width: usize,
    /// The image's rows.
    pub height: usize,
    /// The columns that may change on the left, and again on the right.
    pub frame_width: usize,
    /// The rows that may change at the top, and again at the bottom.
    pub frame_height: usize,
}

impl ImageFrame {
    /// Each feature's radius: 1 on the frame and 0 inside it.
    pub fn scale(self, features: usize) -> Result<Vec<f64>, Error> {
        let Self { width, height, frame_width, frame_height } = self;
        if width.checked_mul(height) != Some(features) {
            return Err(Cause::Image { width, height, features }.into());
        }
        let is_near_edge = |at: usize, size: usize, depth: usize| at.min(size - 1 - at) < depth;
        let is_on_frame = |pixel: usize| {
            is_near_edge(pixel % width, width, frame_width)
                || is_near_edge(pixel / width, height, frame_height)
        };
        Ok((0..features).map(|pixel| f64::from(u8::from(is_on_frame(pixel)))).collect())
    }
}

impl FromStr for ImageFrame {
    type Err = &'static str;

    /// Parses `WIDTH,HEIGHT,FRAME_WIDTH,FRAME_HEIGHT`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sizes: Result<Vec<usize>, _> =
            text.split(',').map(|size| size.trim().parse()).collect();
        match sizes.as_deref() {
            Ok(&[width, height, frame_width, frame_height]) => {
                Ok(Self { width, height, frame_width, frame_height })
            }
            _ => Err("expected four whole numbers: WIDTH,HEIGHT,FRAME_WIDTH,FRAME_HEIGHT"),
        }
    }
}

impl Inputs {
    /// Builds the region, and adds its files to [`Self::sources`]. Whether the selected samples lie
    /// in its domain is left to the job's validation and [`Self::explain`].
    pub fn read_region(&mut self, options: &RegionOptions) -> Result<Region, Error> {
        let features = self.data.features();
        let [low, high] = options.clip.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
        if low.partial_cmp(&high).is_none_or(|order| order.is_gt()) {
            let (what, rule) = ("the lower end of --clip", "at most its upper end");
            return Err(Invalid::OutOfRange { what, value: low, rule }.into());
        }
        let clip =
            options.clip.map(|_| Bounds { low: vec![low; features], high: vec![high; features] });
        let parse_domain =
            |inputs: &Self, text: &mut Text<'_>| inputs.parse_domain(text, [low, high]);
        let domain = self.read(Role::Domain, options.domain.as_deref(), parse_domain)?.or(clip);

        let mut scale =
            self.read(Role::FeatureRadii, options.feature_radii.as_deref(), Self::parse_radii)?;
        if let Some(frame) = options.frame {
            let radii = scale.get_or_insert_with(|| vec![1.0; features]);
            radii.iter_mut().zip(frame.scale(features)?).for_each(|(radius, free)| *radius *= free);
        }

        let (boxes, lines) =
            self.read(Role::Boxes, options.boxes.as_deref(), Self::parse_boxes)?.unzip();
        self.box_map = (options.boxes.clone().zip(lines)).map(|(path, lines)| SourceMap {
            path,
            lines,
            first_feature: 1,
            names: None,
        });
        let region = Region { norm: options.norm, scale, domain, boxes, fields: None };
        self.for_columns(region, options)
    }

    fn read<T>(
        &mut self,
        role: Role,
        path: Option<&Path>,
        parse: impl FnOnce(&Self, &mut Text<'_>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let Some(path) = path else { return Ok(None) };
        let (parsed, source) = source::read(role, path, |text| parse(self, text))?;
        self.sources.push(source);
        Ok(Some(parsed))
    }

    /// Each feature's numbers. If the file has none for the categories, or for those and the
    /// columns that no model uses, they get `fill`.
    fn per_feature<const N: usize>(
        &self,
        text: &mut Text<'_>,
        expected: &'static str,
        fill: [f64; N],
    ) -> Result<Vec<[NumberAt; N]>, Error> {
        let table = FeatureTable::read(text, self.decimal)?;
        let (features, names) = (self.data.features(), self.feature_names.as_deref());
        let is_number = |&at: &usize| self.fields.get(at).is_none_or(|own| !own.is_categorical());
        let mut numbers: Vec<usize> = (0..features).filter(is_number).collect();
        if names.is_some() && table.len() < N * numbers.len() {
            numbers.retain(|&at| self.is_used(at));
        }
        if numbers.len() == features || numbers.is_empty() || table.len() >= N * features {
            return table.per_feature(expected, features, names);
        }
        let names: Option<Vec<_>> =
            names.map(|all| numbers.iter().map(|&at| all[at].clone()).collect());
        let given = table.per_feature(expected, numbers.len(), names.as_deref())?;
        let mut all = vec![fill.map(|value| (value, 0)); features];
        numbers.into_iter().zip(given).for_each(|(at, entries)| all[at] = entries);
        Ok(all)
    }

    fn parse_radii(&self, text: &mut Text<'_>) -> Result<Vec<f64>, Error> {
        let check = |[(value, line)]: [NumberAt; 1]| {
            let (what, rule) = ("a feature's radius", "finite and at least 0");
            let wrong = || Cause::from(Invalid::OutOfRange { what, value, rule }).at(line);
            (0.0..f64::INFINITY).contains(&value).then_some(value).ok_or_else(wrong)
        };
        self.per_feature(text, "one row or one column of radii", [0.0])?
            .into_iter()
            .map(check)
            .collect()
    }

    fn parse_domain(&self, text: &mut Text<'_>, clip: [f64; 2]) -> Result<Bounds, Error> {
        let ends =
            self.per_feature(text, "two rows or two columns, of lower and upper ends", clip)?;
        let clipped = |(feature, [(low, line), (high, _)]): (usize, [NumberAt; 2])| {
            let (low, high) = (low.max(clip[0]), high.min(clip[1]));
            self.check_order(feature, [low, high], line).map(|()| (low, high))
        };
        let (low, high) = ends.into_iter().enumerate().map(clipped).collect::<Result<_, _>>()?;
        Ok(Bounds { low, high })
    }

    /// The corners of the boxes, and the line of each.
    fn parse_boxes(&self, text: &mut Text<'_>) -> Result<([SparseRows; 2], Vec<u64>), Error> {
        let RawData { samples: boxes, layout, .. } = csv::read_numbers(
            text,
            Some(HasHeader::No),
            self.decimal,
            &ModelRequirements::any_width(),
        )?;
        Cause::count("boxes, one for each sample", self.data.points().len(), boxes.lines.len())?;
        if let Layout::Dense(found) = layout {
            Cause::count("numbers, two for each feature", 2 * self.data.features(), found)
                .map_err(|cause| cause.at(boxes.lines[0]))?;
        }
        let mut corners = [RawRows::default(), RawRows::default()];
        for (row, &line) in boxes.lines.iter().enumerate() {
            let mut entries = boxes.rows.row(row).peekable();
            while let Some(feature) = entries.peek().map(|(column, _)| column / 2) {
                let mut end =
                    |side| entries.next_if(|e| e.0 == 2 * feature + side).map_or(0.0, |e| e.1);
                let ends = [end(0), end(1)];
                self.check_order(feature, ends, line)?;
                corners.iter_mut().zip(ends).for_each(|(corner, end)| corner.push(feature, end));
            }
            corners.iter_mut().for_each(RawRows::end_row);
        }
        let [low, high] = corners.map(|corner| corner.finish(IndexBase::Zero));
        Ok(([low?, high?], boxes.lines))
    }

    fn check_order(&self, feature: usize, [low, high]: [f64; 2], line: u64) -> Result<(), Error> {
        let reversed = || Cause::Reversed { feature: self.source_map.feature(feature), low, high };
        if low <= high { Ok(()) } else { Err(reversed().at(line)) }
    }
}
