//! Data sets and regions as messages.
//!
//! Protobuf messages merge when they are concatenated, and repeated fields append. So a value is
//! written as its small fields, and then one message for each block of its rows. Content hashes
//! are stored, so that layout is fixed.

use std::io::{self, Write};
use std::ops::Range;

use prost::Message;
use svmcert_common::{Bounds, Choice, Dataset, FieldRules, Norm, Region, SparseRows};

use crate::{Content, Malformed, v1};

/// A block ends with the row that takes its rows and values together to this many.
const BLOCK: usize = 4096;
/// A value takes 8 bytes, and its column at least one.
const ENTRY_BYTES: usize = 9;

fn room_for(entries: usize) -> v1::Rows {
    let (columns, values) = (Vec::with_capacity(entries), Vec::with_capacity(entries));
    v1::Rows { lengths: Vec::new(), columns, values }
}

/// Decodes a message that is mostly rows, with room made for them so that they are never moved.
pub(crate) fn decode_rows<M: Message>(
    bytes: &[u8],
    wrap: impl FnOnce(Option<v1::Rows>) -> M,
) -> Result<M, Malformed> {
    let mut message = wrap(Some(room_for(bytes.len() / ENTRY_BYTES)));
    message.merge(bytes)?;
    Ok(message)
}

pub(crate) fn write_rows<M: Message>(
    rows: &SparseRows,
    out: &mut dyn Write,
    wrap: impl Fn(Option<v1::Rows>, Range<u32>) -> M,
) -> io::Result<()> {
    let (mut block, mut start) = (room_for(2 * BLOCK), 0);
    for (end, row) in (1..).zip(rows.iter()) {
        block.lengths.push(row.values.len() as u32);
        block.columns.extend_from_slice(row.columns);
        block.values.extend_from_slice(row.values);
        if block.lengths.len() + block.values.len() >= BLOCK || end as usize == rows.len() {
            let full = std::mem::replace(&mut block, room_for(2 * BLOCK));
            out.write_all(&wrap(Some(full), start..end).encode_to_vec())?;
            start = end;
        }
    }
    Ok(())
}

pub(crate) fn read_rows(rows: Option<v1::Rows>) -> Result<SparseRows, Malformed> {
    let v1::Rows { lengths, columns, values } = rows.unwrap_or_default();
    let ends = lengths.into_iter().scan(0_usize, |end, length| {
        *end = end.saturating_add(length as usize);
        Some(*end)
    });
    Ok(SparseRows::new(ends.collect(), columns, values)?)
}

impl Content for Dataset {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (features, label_names) = (self.features() as u32, self.label_names().to_vec());
        let head = v1::Dataset { features, label_names, ..Default::default() };
        out.write_all(&head.encode_to_vec())?;
        write_rows(self.points(), out, |points, samples| {
            let labels = samples.map(|sample| self.label(sample) as u32).collect();
            v1::Dataset { labels, points, ..Default::default() }
        })
    }

    fn read(bytes: &[u8]) -> Result<Self, Malformed> {
        let v1::Dataset { features, label_names, labels, points } =
            decode_rows(bytes, |points| v1::Dataset { points, ..Default::default() })?;
        Ok(Self::new(features as usize, read_rows(points)?, label_names, labels)?)
    }
}

/// A region is checked against its data set when they are joined in a job.
impl Content for Region {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { norm, scale, domain, boxes, fields } = self;
        let norm = match norm {
            Norm::Infinity => v1::Norm::Infinity,
            Norm::Two => v1::Norm::Two,
            Norm::One => v1::Norm::One,
            Norm::Cosine => v1::Norm::Cosine,
        }
        .into();
        let (domain_low, domain_high) = domain.clone().map(|d| (d.low, d.high)).unwrap_or_default();
        let scale = scale.clone().unwrap_or_default();
        let fields = fields.clone().map(|FieldRules { shares, integers, choices }| {
            let choice = |Choice { feature, values }| v1::field_rules::Choice { feature, values };
            v1::FieldRules { shares, integers, choices: choices.into_iter().map(choice).collect() }
        });
        let head =
            v1::Region { scale, domain_low, domain_high, norm, fields, ..Default::default() };
        out.write_all(&head.encode_to_vec())?;
        let Some([low, high]) = boxes else { return Ok(()) };
        write_rows(low, out, |box_low, _| v1::Region { box_low, ..Default::default() })?;
        write_rows(high, out, |box_high, _| v1::Region { box_high, ..Default::default() })
    }

    fn read(bytes: &[u8]) -> Result<Self, Malformed> {
        let v1::Region {
            scale,
            domain_low: low,
            domain_high: high,
            box_low,
            box_high,
            norm,
            fields,
        } = v1::Region::decode(bytes)?;
        let boxes = match (box_low, box_high) {
            (None, None) => None,
            (low, high) => Some([read_rows(low)?, read_rows(high)?]),
        };
        Ok(Self {
            norm: match v1::Norm::try_from(norm).map_err(|_| Malformed::Field("the norm"))? {
                v1::Norm::Infinity => Norm::Infinity,
                v1::Norm::Two => Norm::Two,
                v1::Norm::One => Norm::One,
                v1::Norm::Cosine => Norm::Cosine,
            },
            scale: Some(scale).filter(|scale| !scale.is_empty()),
            domain: Some(Bounds { low, high }).filter(|d| !d.low.is_empty() || !d.high.is_empty()),
            boxes,
            fields: fields.map(|v1::FieldRules { shares, integers, choices }| {
                let choice =
                    |v1::field_rules::Choice { feature, values }| Choice { feature, values };
                FieldRules { shares, integers, choices: choices.into_iter().map(choice).collect() }
            }),
        })
    }
}
