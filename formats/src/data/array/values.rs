//! An array of any format, and its conversion to samples, labels or weights.

use std::ops::Range;

use npyz::{TypeChar, TypeStr};
use svmcert_common::limits::{MAX_FEATURES, MAX_SAMPLES};
use svmcert_common::{Invalid, MISSING};

use super::element::Decoder;
use crate::requirements::ModelRequirements;
use crate::rows::Layout;
use crate::samples::{CodedColumn, RawData, Samples};
use crate::text::Text;
use crate::{Cause, Error, LabelColumn, ReadOptions};

/// NumPy itself refuses a header of more than 10,000 bytes.
pub const MAX_HEADER_BYTES: usize = 1 << 16;
/// About how much of a file is held at once.
const BLOCK_BYTES: usize = 1 << 20;

/// What a file's header says.
#[derive(Debug)]
pub struct ArrayHeader {
    pub element: TypeStr,
    /// The first axis counts the samples.
    pub shape: Vec<usize>,
    /// Whether the first axis varies fastest, and not the last.
    pub is_fortran: bool,
    /// Where the elements start.
    pub start: usize,
}

/// A file whose header has been read, and declares at least one element.
pub(crate) struct Array<'t, 'a> {
    header: ArrayHeader,
    decoder: Decoder,
    /// The bytes in one element.
    size: usize,
    text: &'t mut Text<'a>,
}

impl ArrayHeader {
    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// The elements in a row.
    pub fn width(&self) -> usize {
        self.shape.iter().skip(1).fold(1, |width, &axis| width.saturating_mul(axis))
    }
}

impl<'t, 'a> Array<'t, 'a> {
    pub fn new(
        text: &'t mut Text<'a>,
        parse: fn(&[u8]) -> Result<ArrayHeader, Cause>,
    ) -> Result<Self, Error> {
        let header = parse(text.peek_bytes(MAX_HEADER_BYTES)?)?;
        let decoder = Decoder::new(&header.element)?;
        let size = header.element.num_bytes().unwrap_or(usize::MAX);
        let rows = Cause::limit("samples", header.rows(), MAX_SAMPLES)?;
        let width = Cause::limit("features", header.width(), MAX_FEATURES)?;
        match rows.saturating_mul(width).saturating_mul(size) {
            0 => return Err(Invalid::Empty("values").into()),
            bytes => text.check_size(bytes as u64)?,
        }
        text.take_bytes(header.start)?;
        Ok(Self { header, decoder, size, text })
    }

    /// Visits the rows a block at a time, with their bytes. In Fortran's order no row is whole before
    /// the end, so there is one block.
    fn for_each_block(
        self,
        mut visit: impl FnMut(&Decoder, Range<usize>, &[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (rows, row_bytes) = (self.header.rows(), self.header.width().saturating_mul(self.size));
        let step = if self.header.is_fortran { rows } else { BLOCK_BYTES.div_ceil(row_bytes) };
        let (what, expected) = ("bytes of values", rows.saturating_mul(row_bytes));
        for first in (0..rows).step_by(step) {
            let block = first..rows.min(first + step);
            let wanted = block.len().saturating_mul(row_bytes);
            let bytes = self.text.take_bytes(wanted)?;
            if bytes.len() < wanted {
                let found = first * row_bytes + bytes.len();
                return Err(Cause::Truncated { what, expected, found }.into());
            }
            visit(&self.decoder, block, &bytes)?;
        }
        let is_at_end = self.text.peek_bytes(1)?.is_empty();
        if is_at_end { Ok(()) } else { Err(Cause::Surplus { what, expected }.into()) }
    }

    /// The positions of the first row's elements, last axis fastest, and the step to the next row's.
    fn strides(&self) -> (Vec<usize>, usize) {
        if !self.header.is_fortran {
            return ((0..self.header.width()).collect(), self.header.width());
        }
        let (mut positions, mut stride) = (vec![0], self.header.rows());
        for &axis in self.header.shape.iter().skip(1).filter(|&&axis| axis > 1) {
            positions =
                positions.iter().flat_map(|&at| (0..axis).map(move |i| at + i * stride)).collect();
            stride *= axis;
        }
        (positions, 1)
    }

    pub fn samples(self, options: &ReadOptions) -> Result<RawData, Error> {
        let (Decoder::Number(_), 2..) = (&self.decoder, self.header.shape.len()) else {
            return Err(self.wrong("numbers with a row for each sample").into());
        };
        let (mut positions, step) = self.strides();
        let label = match &options.label_column {
            _ if !options.ignore_columns.is_empty() => {
                return Err(Cause::Unsupported("--ignore-columns for an array").into());
            }
            None | Some(LabelColumn::Absent) => None,
            Some(LabelColumn::First) => Some(positions.remove(0)),
            Some(LabelColumn::Last) => positions.pop(),
            Some(LabelColumn::Named(_)) => {
                return Err(Cause::Unsupported("naming an array's column").into());
            }
        };
        let axes = self.header.shape[1..].to_vec();
        let axes = if axes.len() > 1 && label.is_none() { axes } else { Vec::new() };
        let is_float = self.header.element.type_char() == TypeChar::Float;
        let float_bits = is_float.then_some(8 * self.size);

        let (mut samples, rows, step) = (Samples::default(), self.header.rows(), step * self.size);
        self.for_each_block(|decoder, block, bytes| {
            samples.labels.codes.try_reserve(block.len())?;
            for (at, row) in block.enumerate() {
                let bytes = &bytes[at * step..];
                let mut values = decoder.numbers(bytes, &positions);
                if values.iter().any(|value| !value.is_finite()) {
                    mark_gaps(&mut values, row)?;
                    samples.has_gaps = true;
                }
                samples.rows.push_dense_row(&values)?;
                let label = label.map(|at| decoder.label(bytes, at).ok_or(Cause::NoLabel(row)));
                samples.labels.push(label.transpose()?.unwrap_or_default().as_bytes());
                if row == BLOCK_BYTES / size_of_val(&values[..]).max(1) {
                    samples.rows.expect_rows(rows);
                }
            }
            Ok(())
        })?;
        Ok(RawData { axes, float_bits, ..RawData::new(samples, Layout::Dense(positions.len())) })
    }

    /// A number for each row.
    pub fn numbers(self) -> Result<Vec<f64>, Error> {
        let (Decoder::Number(_), 1) = (&self.decoder, self.header.width()) else {
            return Err(self.wrong("one number for each row").into());
        };
        let mut numbers = Vec::new();
        self.for_each_block(|decoder, block, bytes| {
            numbers.try_reserve(block.len())?;
            numbers.extend(decoder.numbers(bytes, &Vec::from_iter(0..block.len())));
            Ok(())
        })?;
        Ok(numbers)
    }

    /// Gives each sample its row's label, which may be one-hot.
    pub fn label(
        self,
        samples: &mut Samples,
        required: &ModelRequirements<'_>,
    ) -> Result<(), Error> {
        samples.check_label_count(self.header.rows())?;
        samples.labels = CodedColumn::default();
        if self.header.width() != 1 {
            return self.label_one_hot(samples, required);
        }
        self.for_each_block(|decoder, block, bytes| {
            for (at, row) in block.enumerate() {
                samples
                    .labels
                    .push(decoder.label(bytes, at).ok_or(Cause::NoLabel(row))?.as_bytes());
            }
            Ok(())
        })
    }

    fn label_one_hot(
        self,
        samples: &mut Samples,
        required: &ModelRequirements<'_>,
    ) -> Result<(), Error> {
        let expected = "one label for each sample, such as the argmax of one-hot labels";
        let classes = required.one_hot_classes(self.header.width()).ok_or(self.wrong(expected))?;
        let ((positions, step), size) = (self.strides(), self.size);
        self.for_each_block(|decoder, block, bytes| {
            for (at, row) in block.enumerate() {
                let values = decoder.numbers(&bytes[at * step * size..], &positions);
                let mut set = values.iter().zip(&classes).filter(|(value, _)| **value != 0.0);
                let (Some((1.0, class)), None) = (set.next(), set.next()) else {
                    return Err(Cause::NotOneHot(row).into());
                };
                samples.labels.push(class.as_bytes());
            }
            Ok(())
        })
    }

    fn wrong(&self, expected: &'static str) -> Cause {
        let kind = if let Decoder::Text(_) = self.decoder { "text" } else { "numbers" };
        let shape = &self.header.shape;
        Cause::Expected {
            expected,
            found: format!("{kind} of the shape {:?}", &shape[..shape.len().min(8)]),
        }
    }
}

/// Replaces NaN by a missing value, and refuses an infinity.
fn mark_gaps(values: &mut [f64], row: usize) -> Result<(), Cause> {
    if let Some(column) = values.iter().position(|value| value.is_infinite()) {
        let cause = Cause::expected("a finite number", values[column].to_string().as_bytes());
        return Err(Cause::InCell { row, column, cause: cause.into() });
    }
    values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = MISSING);
    Ok(())
}
