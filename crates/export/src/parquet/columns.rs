//! Rows on their way into a file, or out of one, held column by column.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as PhysicalType};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::types::{Type, TypePtr};

use super::value::Value;

pub(super) struct Column {
    pub field: TypePtr,
    /// For each row, 1 if it has a value and 0 if it is null. Parquet calls these definition levels.
    present: Vec<i16>,
    values: Values,
}

enum Values {
    Bool(Vec<bool>),
    Integer(Vec<i64>),
    Float(Vec<f64>),
    Text(Vec<ByteArray>),
}

impl Column {
    /// An empty column for values like this one.
    pub(super) fn new(name: &str, example: &Value<'_>) -> Self {
        let time = LogicalType::timestamp(true, TimeUnit::MILLIS);
        let (physical, logical, values) = match example {
            Value::Bool(_) => (PhysicalType::BOOLEAN, None, Values::Bool(Vec::new())),
            Value::Integer(_) => (PhysicalType::INT64, None, Values::Integer(Vec::new())),
            Value::Time(_) => (PhysicalType::INT64, Some(time), Values::Integer(Vec::new())),
            Value::Float(_) => (PhysicalType::DOUBLE, None, Values::Float(Vec::new())),
            Value::Text(_) => (PhysicalType::BYTE_ARRAY, Some(LogicalType::String), Values::Text(Vec::new())),
        };
        let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        let field =
            field.with_repetition(Repetition::OPTIONAL).build().expect("the two types fit each other");
        Self { field: Arc::new(field), present: Vec::new(), values }
    }

    /// Adds a value, and returns about how much memory it takes.
    pub(super) fn push(&mut self, value: Value<'_>) -> usize {
        let (is_present, bytes) = match (&mut self.values, value) {
            (Values::Bool(values), Value::Bool(value)) => (push(values, Some(value)), 1),
            (Values::Integer(values), Value::Integer(value)) => (push(values, value), 8),
            (Values::Integer(values), Value::Time(at)) => (push(values, Some(at.0)), 8),
            (Values::Float(values), Value::Float(value)) => (push(values, value), 8),
            (Values::Text(_), Value::Text(None)) => (false, 0),
            (Values::Text(values), Value::Text(Some(text))) => {
                // Most texts equal the one before, and can share its memory.
                let repeated = values.last().filter(|last| last.data() == text.as_bytes()).cloned();
                let bytes = size_of::<ByteArray>() + if repeated.is_some() { 0 } else { text.len() };
                values.push(repeated.unwrap_or_else(|| text.into_owned().into_bytes().into()));
                (true, bytes)
            }
            _ => unreachable!("all rows of a table give their columns in the same order"),
        };
        self.present.push(is_present.into());
        bytes + size_of::<i16>()
    }

    /// Reads a column of a file, and keeps the rows that are marked in `keep`.
    pub(super) fn read(field: TypePtr, reader: ColumnReader, keep: &[bool]) -> Result<Self> {
        let mut present = Vec::new();
        let values = match reader {
            ColumnReader::BoolColumnReader(reader) => Values::Bool(read(reader, keep, &mut present)?),
            ColumnReader::Int64ColumnReader(reader) => Values::Integer(read(reader, keep, &mut present)?),
            ColumnReader::DoubleColumnReader(reader) => Values::Float(read(reader, keep, &mut present)?),
            ColumnReader::ByteArrayColumnReader(reader) => Values::Text(read(reader, keep, &mut present)?),
            _ => {
                return Err(ParquetError::General(format!(
                    "the column {} has an unknown type",
                    field.name()
                )));
            }
        };
        Ok(Self { field, present, values })
    }

    pub(super) fn write(&self, mut writer: SerializedColumnWriter<'_>) -> Result<()> {
        let present = Some(&self.present[..]);
        match &self.values {
            Values::Bool(values) => writer.typed::<BoolType>().write_batch(values, present, None),
            Values::Integer(values) => writer.typed::<Int64Type>().write_batch(values, present, None),
            Values::Float(values) => writer.typed::<DoubleType>().write_batch(values, present, None),
            Values::Text(values) => writer.typed::<ByteArrayType>().write_batch(values, present, None),
        }?;
        writer.close()
    }
}

fn push<T>(values: &mut Vec<T>, value: Option<T>) -> bool {
    value.map(|value| values.push(value)).is_some()
}

fn read<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    keep: &[bool],
    present: &mut Vec<i16>,
) -> Result<Vec<T::T>> {
    let mut values = Vec::new();
    for rows in keep.chunk_by(bool::eq) {
        if rows[0] {
            _ = reader.read_records(rows.len(), Some(present), None, &mut values)?
        } else {
            _ = reader.skip_records(rows.len())?
        }
    }
    Ok(values)
}
