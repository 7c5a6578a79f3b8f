//! One Parquet column's values, as cells.

use std::fmt::{Display, Write};

use jiff::Timestamp;
use npyz::half::f16;
use num_bigint::BigInt;
use parquet::basic::{Compression, ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use crate::Cause;
use crate::cell::Cell;
use crate::samples::ColumnType;

const NANOS_PER_DAY: i128 = 86_400_000_000_000;
/// As in Arrow's and BigQuery's widest type.
const MAX_DECIMAL_BYTES: usize = 32;

/// What a stored integer or string of bytes stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Meaning {
    Plain,
    Unsigned,
    /// With this many digits after the point.
    Decimal(i32),
    /// A time since 1970, in units of this many nanoseconds.
    Time(i128),
    Half,
    Uuid,
    /// A list, a map or a record, which is not decoded.
    Nested,
}

/// A decoded value. Text shares the bytes of its page or dictionary.
enum Value {
    Cell(Cell<'static>),
    Text(ByteArray),
}

pub(super) struct Column {
    /// None for a nested column.
    reader: Option<ColumnReader>,
    descriptor: ColumnDescPtr,
    batch: Vec<Value>,
}

fn meaning(column: &ColumnDescriptor) -> Meaning {
    match (column.logical_type_ref(), column.converted_type()) {
        _ if column.max_rep_level() > 0 || column.path().parts().len() > 1 => Meaning::Nested,
        (Some(LogicalType::Timestamp(time)), _) => Meaning::Time(match time.unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        }),
        (Some(LogicalType::Float16), _) => Meaning::Half,
        (Some(LogicalType::Uuid), _) => Meaning::Uuid,
        (_, ConvertedType::DECIMAL) => Meaning::Decimal(column.type_scale()),
        (_, ConvertedType::DATE) => Meaning::Time(NANOS_PER_DAY),
        (_, ConvertedType::TIMESTAMP_MILLIS) => Meaning::Time(1_000_000),
        (_, ConvertedType::TIMESTAMP_MICROS) => Meaning::Time(1_000),
        (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Meaning::Unsigned,
        _ => Meaning::Plain,
    }
}

pub(super) fn type_of(column: &ColumnDescriptor) -> ColumnType {
    match (column.physical_type(), meaning(column)) {
        (Type::BOOLEAN, Meaning::Plain) => ColumnType::Boolean,
        (Type::INT32 | Type::INT64, Meaning::Plain | Meaning::Unsigned)
        | (_, Meaning::Decimal(0)) => ColumnType::Integer,
        (Type::FLOAT, Meaning::Plain) | (_, Meaning::Half) => ColumnType::Float32,
        _ => ColumnType::Other,
    }
}

impl Column {
    pub fn open(group: &dyn RowGroupReader, leaf: usize) -> Result<Self, Cause> {
        let chunk = group.metadata().column(leaf);
        if chunk.compression() == Compression::LZO {
            let what = "a Parquet file that is compressed with LZO";
            return Err(Cause::OtherFormat {
                what,
                remedy: "save it with snappy, zstd, gzip or lz4",
            });
        }
        if chunk
            .compressed_size()
            .min(chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()))
            < 0
        {
            return Err(super::damaged(&"a column is out of place"));
        }
        let descriptor = chunk.column_descr_ptr();
        let reader =
            (meaning(&descriptor) != Meaning::Nested).then(|| group.get_column_reader(leaf));
        Ok(Self { reader: reader.transpose()?, descriptor, batch: Vec::new() })
    }

    /// Decodes the next rows, and counts the bytes of their text.
    pub fn read_batch(&mut self, rows: usize) -> Result<u64, Cause> {
        let meaning = meaning(&self.descriptor);
        let batch = Batch { values: &mut self.batch, rows, level: self.descriptor.max_def_level() };
        let number = |value| Value::Cell(Cell::number(value));
        let whole = |signed: i128, unsigned: u64| match meaning {
            Meaning::Unsigned => integer(unsigned.into(), meaning),
            _ => integer(signed, meaning),
        };
        match &mut self.reader {
            None => Ok(()),
            Some(ColumnReader::BoolColumnReader(own)) => batch.read(own, |truth| {
                Value::Cell(Cell::Text(if truth { &b"True"[..] } else { b"False" }.into()))
            }),
            Some(ColumnReader::Int32ColumnReader(own)) => {
                batch.read(own, |x| whole(x.into(), x.cast_unsigned().into()))
            }
            Some(ColumnReader::Int64ColumnReader(own)) => {
                batch.read(own, |x| whole(x.into(), x.cast_unsigned()))
            }
            Some(ColumnReader::Int96ColumnReader(own)) => {
                batch.read(own, |x| integer(x.to_micros().into(), Meaning::Time(1_000)))
            }
            Some(ColumnReader::FloatColumnReader(own)) => batch.read(own, |x| number(x.into())),
            Some(ColumnReader::DoubleColumnReader(own)) => batch.read(own, number),
            Some(ColumnReader::ByteArrayColumnReader(own)) => {
                batch.read(own, |x| bytes(x, meaning))
            }
            Some(ColumnReader::FixedLenByteArrayColumnReader(own)) => {
                batch.read(own, |x| bytes(x.into(), meaning))
            }
        }?;
        let length =
            |value: &Value| if let Value::Text(text) = value { text.len() as u64 } else { 0 };
        Ok(self.batch.iter().map(length).sum())
    }

    /// A row of the batch.
    #[inline]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        match self.batch.get(row) {
            Some(Value::Cell(cell)) => cell.clone(),
            Some(Value::Text(text)) => Cell::Text(text.data().into()),
            None => Cell::Text(b"[a list or a record]".into()),
        }
    }
}

struct Batch<'a> {
    values: &'a mut Vec<Value>,
    rows: usize,
    /// The definition level of a value that is not null.
    level: i16,
}

impl Batch<'_> {
    fn read<T: DataType>(
        self,
        reader: &mut ColumnReaderImpl<T>,
        convert: impl Fn(T::T) -> Value,
    ) -> Result<(), Cause> {
        let (mut levels, mut stored) = (Vec::new(), Vec::new());
        if reader.read_records(self.rows, Some(&mut levels), None, &mut stored)?.0 != self.rows {
            return Err(super::damaged(&"a column has too few rows"));
        }
        // A column that cannot be null has no levels.
        levels.resize(self.rows, self.level);
        let mut stored = stored.into_iter().map(convert);
        let value = |level| (level == self.level).then(|| stored.next()).flatten();
        self.values.clear();
        self.values
            .extend(levels.into_iter().map(value).map(|v| v.unwrap_or(Value::Cell(Cell::Missing))));
        Ok(())
    }
}

fn text(text: String) -> Value {
    Value::Text(text.into_bytes().into())
}

fn decimal(digits: impl Display, scale: i32) -> Value {
    Value::Cell(Cell::number(format!("{digits}e-{scale}").parse().unwrap_or(f64::NAN)))
}

fn integer(value: i128, meaning: Meaning) -> Value {
    match meaning {
        Meaning::Decimal(scale @ 1..) => decimal(value, scale),
        Meaning::Time(unit) => {
            let nanoseconds = value.saturating_mul(unit);
            let format = if nanoseconds % NANOS_PER_DAY == 0 { "%F" } else { "%F %T%.f" };
            let time = Timestamp::from_nanosecond(nanoseconds);
            time.map_or(Value::Cell(Cell::Missing), |time| text(time.strftime(format).to_string()))
        }
        _ => Value::Cell(Cell::Integer(value)),
    }
}

fn bytes(stored: ByteArray, meaning: Meaning) -> Value {
    match (meaning, stored.data()) {
        (Meaning::Half, &[low, high]) => {
            Value::Cell(Cell::number(f16::from_le_bytes([low, high]).to_f64()))
        }
        (Meaning::Decimal(scale), all @ [first, rest @ ..]) => {
            let push = |sum: i128, &byte: &u8| sum.checked_mul(256)?.checked_add(byte.into());
            match rest.iter().try_fold(first.cast_signed().into(), push) {
                Some(value) => integer(value, meaning),
                None if all.len() > MAX_DECIMAL_BYTES => text("[over 76 digits]".to_owned()),
                None => decimal(BigInt::from_signed_bytes_be(all), scale),
            }
        }
        (Meaning::Uuid, id) => {
            text(id.iter().enumerate().fold(String::new(), |mut all, (at, byte)| {
                let dash = if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" };
                _ = write!(all, "{dash}{byte:02x}");
                all
            }))
        }
        _ => Value::Text(stored),
    }
}
