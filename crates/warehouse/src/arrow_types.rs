//! Our types and Arrow's.

use std::sync::Arc;

use arrow_schema::extension::{Json, Uuid};
use arrow_schema::{DataType, Field, Fields, TimeUnit};
use mrjoin_formats::types::CellType;

pub fn cell_type(field: &Field) -> CellType {
    if field.try_extension_type::<Json>().is_ok() { CellType::Json } else { inner_type(field) }
}

/// Within a nested value, JSON is a string like any other.
pub fn inner_type(field: &Field) -> CellType {
    let integer = |bits, is_signed| CellType::Integer { bits, is_signed };
    let of = |data_type: &DataType| cell_type(&Field::new("", data_type.clone(), true));
    match field.data_type() {
        DataType::Null => CellType::Unknown,
        DataType::Boolean => CellType::Boolean,
        number if number.is_integer() => {
            integer(number.primitive_width().unwrap_or(8) as u8 * 8, number.is_signed_integer())
        }
        DataType::Float32 => CellType::Float { bits: 32 },
        DataType::Float64 => CellType::Float { bits: 64 },
        &DataType::Decimal128(precision, scale @ 0..) => {
            CellType::Decimal { precision, scale: scale as u8 }
        }
        DataType::Date32 => CellType::Date,
        DataType::Time32(unit @ TimeUnit::Millisecond) | DataType::Time64(unit) => {
            CellType::Time { digits: digits_of(*unit) }
        }
        DataType::Timestamp(unit, zone) => {
            CellType::Timestamp { digits: digits_of(*unit).max(3), is_utc: zone.is_some() }
        }
        DataType::Utf8 => CellType::String,
        DataType::FixedSizeBinary(16)
            if field.metadata().values().any(|it| it.ends_with("uuid")) =>
        {
            CellType::Uuid
        }
        DataType::Binary | DataType::FixedSizeBinary(_) => CellType::Binary,
        DataType::Dictionary(_, values) => of(values),
        DataType::List(item) => CellType::List(inner_type(item).into()),
        DataType::Struct(fields) => {
            CellType::Struct(fields.iter().map(|it| (it.name().clone(), inner_type(it))).collect())
        }
        DataType::Map(entries, _)
            if let DataType::Struct(pair) = entries.data_type()
                && let [key, value] = &pair[..] =>
        {
            CellType::Map(inner_type(key).into(), inner_type(value).into())
        }
        other => CellType::Unsupported(other.to_string()),
    }
}

/// What a column of this type is written as.
pub fn field(name: &str, cell_type: &CellType) -> Field {
    let field = Field::new(name, data_type(cell_type), true);
    match cell_type {
        CellType::Json => field.with_extension_type(Json::default()),
        CellType::Uuid => field.with_extension_type(Uuid),
        _ => field,
    }
}

pub fn data_type(cell_type: &CellType) -> DataType {
    match *cell_type {
        CellType::Boolean => DataType::Boolean,
        CellType::Integer { bits, is_signed } => {
            let signed = [DataType::Int8, DataType::Int16, DataType::Int32, DataType::Int64];
            let unsigned = [DataType::UInt8, DataType::UInt16, DataType::UInt32, DataType::UInt64];
            (if is_signed { signed } else { unsigned })[(bits / 8).clamp(1, 8).ilog2() as usize]
                .clone()
        }
        CellType::Float { bits: 32 } => DataType::Float32,
        CellType::Float { .. } | CellType::Number => DataType::Float64,
        CellType::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
        CellType::Date => DataType::Date32,
        CellType::Time { digits: 3 } => DataType::Time32(TimeUnit::Millisecond),
        CellType::Time { digits } => DataType::Time64(unit_of(digits)),
        CellType::Timestamp { digits, is_utc } => {
            DataType::Timestamp(unit_of(digits), is_utc.then(|| "UTC".into()))
        }
        CellType::Binary => DataType::Binary,
        CellType::Uuid => DataType::FixedSizeBinary(16),
        CellType::List(ref item) => DataType::List(Arc::new(field("element", item))),
        CellType::Struct(ref fields) => {
            DataType::Struct(fields.iter().map(|(name, it)| field(name, it)).collect())
        }
        CellType::Map(ref key, ref value) => {
            let pair = [field("key", key).with_nullable(false), field("value", value)];
            DataType::Map(
                Arc::new(Field::new(
                    "key_value",
                    DataType::Struct(Fields::from(pair.to_vec())),
                    false,
                )),
                false,
            )
        }
        CellType::Unknown | CellType::String | CellType::Json | CellType::Unsupported(_) => {
            DataType::Utf8
        }
    }
}

/// How many digits after the second a `unit` counts.
pub fn digits_of(unit: TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

fn unit_of(digits: u8) -> TimeUnit {
    match digits {
        ..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}

/// The values of an array of fixed-width numbers, whatever they stand for.
pub fn native_values<T: arrow_buffer::ArrowNativeType>(
    array: &dyn arrow_array::Array,
) -> arrow_buffer::ScalarBuffer<T> {
    let data = array.to_data();
    arrow_buffer::ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}
