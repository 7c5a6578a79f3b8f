//! An array of any format, and its conversion to samples, labels or weights.

use npyz::{TypeChar, TypeStr};
use svmcert_common::Invalid;
use svmcert_common::limits::{MAX_FEATURES, MAX_SAMPLES};

use super::element::Decoder;
use crate::rows::Layout;
use crate::samples::{RawData, Samples};
use crate::{Cause, LabelColumn, ReadOptions};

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

/// A file that holds just the elements that its header declares, and at least one.
pub(crate) struct Array {
    header: ArrayHeader,
    decoder: Decoder,
    /// The bytes in one element.
    size: usize,
    bytes: Vec<u8>,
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

impl Array {
    pub fn new(header: ArrayHeader, bytes: Vec<u8>) -> Result<Self, Cause> {
        let decoder = Decoder::new(&header.element)?;
        let size = header.element.num_bytes().unwrap_or(usize::MAX);
        let rows = Cause::limit("samples", header.rows(), MAX_SAMPLES)?;
        let width = Cause::limit("features", header.width(), MAX_FEATURES)?;
        let (what, found) = ("bytes of values", bytes.len().saturating_sub(header.start));
        match rows.saturating_mul(width).saturating_mul(size) {
            0 => Err(Invalid::Empty("values").into()),
            expected if found < expected => Err(Cause::Truncated { what, expected, found }),
            expected if found > expected => Err(Cause::Surplus { what, expected }),
            _ => Ok(Self { header, decoder, size, bytes }),
        }
    }

    /// The bytes from the element at a position in the file.
    fn bytes_from(&self, position: usize) -> &[u8] {
        &self.bytes[self.header.start + position * self.size..]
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

    pub fn samples(&self, options: &ReadOptions) -> Result<RawData, Cause> {
        let (Decoder::Number(decode), 2..) = (&self.decoder, self.header.shape.len()) else {
            return Err(self.wrong("numbers with a row for each sample"));
        };
        let (mut positions, step) = self.strides();
        let label = match &options.label_column {
            _ if !options.ignore_columns.is_empty() => {
                return Err(Cause::Unsupported("--ignore-columns for an array"));
            }
            None | Some(LabelColumn::Absent) => None,
            Some(LabelColumn::First) => Some(positions.remove(0)),
            Some(LabelColumn::Last) => positions.pop(),
            Some(LabelColumn::Named(_)) => {
                return Err(Cause::Unsupported("naming an array's column"));
            }
        };
        let mut samples = Samples::default();
        for row in 0..self.header.rows() {
            for (column, value) in
                decode(self.bytes_from(row * step), &positions).into_iter().enumerate()
            {
                if !value.is_finite() {
                    return Err(Cause::NotFinite { row, column, value });
                }
                samples.rows.push(column, value);
            }
            samples.rows.end_row();
            let label = label.map(|position| self.label(row, row * step + position)).transpose()?;
            samples.push_label(label.unwrap_or_default().as_bytes());
        }
        let axes = self.header.shape[1..].to_vec();
        let axes = if axes.len() > 1 && label.is_none() { axes } else { Vec::new() };
        let is_float = self.header.element.type_char() == TypeChar::Float;
        let float_bits = is_float.then_some(8 * self.size);
        Ok(RawData { axes, float_bits, ..RawData::new(samples, Layout::Dense(positions.len())) })
    }

    /// A number for each row.
    pub fn numbers(&self) -> Result<Vec<f64>, Cause> {
        let (Decoder::Number(decode), 1) = (&self.decoder, self.header.width()) else {
            return Err(self.wrong("one number for each row"));
        };
        Ok(decode(self.bytes_from(0), &Vec::from_iter(0..self.header.rows())))
    }

    /// A label for each row.
    pub fn labels(&self) -> Result<Vec<String>, Cause> {
        if self.header.width() != 1 {
            return Err(self.wrong("one label for each sample"));
        }
        (0..self.header.rows()).map(|row| self.label(row, row)).collect()
    }

    fn label(&self, row: usize, position: usize) -> Result<String, Cause> {
        self.decoder.label(self.bytes_from(0), position).ok_or(Cause::NoLabel(row))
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
