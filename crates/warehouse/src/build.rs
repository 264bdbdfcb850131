//! From the fields of [typed rows](mrjoin_formats::types) to Arrow's arrays.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::builder::{
    ArrayBuilder, BooleanBuilder, FixedSizeBinaryBuilder, PrimitiveBuilder,
};
use arrow_array::types::*;
use arrow_array::{ArrayRef, BinaryArray, ListArray, MapArray, StringArray, StructArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::{DataType, TimeUnit};
use bstr::ByteSlice;
use mrjoin_formats::calendar::days_from_civil;
use mrjoin_formats::text::dialect::Dialect;
use mrjoin_formats::text::fields::{Splitter, unquote};
use mrjoin_formats::text::key::iso::{nanoseconds_of_day, time_of_day};
use mrjoin_formats::text::scan::Marks;
use mrjoin_formats::types::CellType;
use mrjoin_rows::bytes::{Buffer, Span};
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Context, Result, ensure, error};
use serde_json::value::RawValue;

use crate::arrow_types::{data_type, digits_of};
use crate::json::Members;

/// This many rows are cut into fields, and then each column takes its own in one loop.
const ROWS_AT_ONCE: usize = 256;

/// A column that is to be built.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: Text,
    /// None for a column of text, whose cells become strings and whose missing values nulls.
    pub cell_type: Option<CellType>,
    /// Whether it is sure to have no nulls.
    pub is_required: bool,
}

impl Column {
    pub(crate) fn data_type(&self) -> DataType {
        self.cell_type.as_ref().map_or(DataType::Utf8, data_type)
    }
}

/// An array for each of `columns`, from whole `rows` of CSV.
pub fn build_columns(columns: &[Column], rows: &[u8]) -> Result<Vec<ArrayRef>> {
    let builder = |column: &Column| builder(column.cell_type.as_ref().unwrap_or(&CellType::String));
    let mut builders: Vec<_> = columns.iter().map(builder).collect();
    let (dialect, width) = (Dialect::default(), columns.len());
    let (marks, splitter) = (Marks::of(rows, &dialect), Splitter::new(&dialect, None));
    let (mut remaining, mut own, mut fields) = (marks.rows(), Vec::new(), Vec::new());
    let named = |column: &Column| format!("the column {}", excerpt(&*column.name));
    loop {
        fields.clear();
        for row in remaining.by_ref().take(ROWS_AT_ONCE) {
            splitter.split(rows, &marks, row, usize::MAX, &mut own);
            ensure!(
                own.len() == width,
                "a row has {} cells, not {width}: {}",
                own.len(),
                excerpt(row.of(rows))
            );
            fields.extend(&own);
        }
        if fields.is_empty() {
            break;
        }
        for (at, (builder, column)) in builders.iter_mut().zip(columns).enumerate() {
            let null: &[u8] = if column.cell_type.is_some() { b"" } else { br"\N" };
            builder.push_fields(rows, &fields[at..], width, null).with_context(|| named(column))?;
        }
    }
    builders
        .into_iter()
        .zip(columns)
        .map(|(mut it, column)| it.finish().with_context(|| named(column)))
        .collect()
}

trait Builder {
    /// Adds the value with this text, or a null. None if it is not of the type.
    fn push(&mut self, text: Option<&[u8]>) -> Option<()>;

    fn finish(&mut self) -> Result<ArrayRef>;

    /// Adds every `stride`th of `fields`. An empty one is null, and so is one that is just `null`.
    fn push_fields(
        &mut self,
        rows: &[u8],
        fields: &[Span],
        stride: usize,
        null: &[u8],
    ) -> Result<()> {
        for field in fields.iter().step_by(stride).map(|field| field.of(rows)) {
            let pushed = match field {
                [] => self.push(None),
                [b'"', ..] => self.push(Some(&unquote(field))),
                [b'\\', ..] if field == null => self.push(None),
                _ => self.push(Some(field)),
            };
            pushed.with_context(|| format!("{} does not fit its type", excerpt(field)))?;
        }
        Ok(())
    }

    /// Adds a value from within a nested one.
    fn push_json(&mut self, value: Option<&RawValue>) -> Option<()> {
        match value.map_or("null", RawValue::get) {
            "null" => self.push(None),
            string if string.starts_with('"') => {
                self.push(Some(serde_json::from_str::<Cow<str>>(string).ok()?.as_bytes()))
            }
            bare => self.push(Some(bare.as_bytes())),
        }
    }
}

fn builder(cell_type: &CellType) -> Box<dyn Builder> {
    fn of<T: ArrowPrimitiveType>(
        data_type: DataType,
        parse: impl Fn(&[u8]) -> Option<T::Native> + 'static,
    ) -> Box<dyn Builder> {
        Box::new(Primitives::<T, _> {
            values: PrimitiveBuilder::new().with_data_type(data_type),
            parse,
        })
    }
    fn integer<T: TryFrom<i128>>(text: &[u8]) -> Option<T> {
        decimal(text, 0)?.try_into().ok()
    }
    fn float<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
        text.to_str().ok()?.parse().ok()
    }
    let arrow = data_type(cell_type);
    let nested = |children: Vec<&CellType>| {
        let children = children.into_iter().map(builder).collect();
        Box::new(Nested {
            data_type: data_type(cell_type),
            children,
            ends: vec![0],
            nulls: NullBufferBuilder::new(0),
        })
    };
    match (cell_type, arrow.clone()) {
        (CellType::List(item), _) => nested(vec![item]),
        (CellType::Map(key, value), _) => nested(vec![key, value]),
        (CellType::Struct(fields), _) => nested(fields.iter().map(|(_, it)| it).collect()),
        (CellType::Uuid, _) => Box::new(FixedSizeBinaryBuilder::new(16)),
        (_, DataType::Boolean) => Box::new(BooleanBuilder::new()),
        (_, DataType::Int8) => of::<Int8Type>(arrow, integer),
        (_, DataType::Int16) => of::<Int16Type>(arrow, integer),
        (_, DataType::Int32) => of::<Int32Type>(arrow, integer),
        (_, DataType::Int64) => of::<Int64Type>(arrow, integer),
        (_, DataType::UInt8) => of::<UInt8Type>(arrow, integer),
        (_, DataType::UInt16) => of::<UInt16Type>(arrow, integer),
        (_, DataType::UInt32) => of::<UInt32Type>(arrow, integer),
        (_, DataType::UInt64) => of::<UInt64Type>(arrow, integer),
        (_, DataType::Float32) => of::<Float32Type>(arrow, float),
        (_, DataType::Float64) => of::<Float64Type>(arrow, float),
        (_, DataType::Decimal128(_, scale)) => {
            of::<Decimal128Type>(arrow, move |text| decimal(text, scale as usize))
        }
        (_, DataType::Date32) => of::<Date32Type>(arrow, |text| date(text)?.try_into().ok()),
        (_, DataType::Time32(unit)) => {
            of::<Time32MillisecondType>(arrow, move |text| time(text, unit)?.try_into().ok())
        }
        (_, DataType::Time64(unit @ TimeUnit::Nanosecond)) => {
            of::<Time64NanosecondType>(arrow, move |text| time(text, unit))
        }
        (_, DataType::Time64(unit)) => {
            of::<Time64MicrosecondType>(arrow, move |text| time(text, unit))
        }
        (_, DataType::Timestamp(unit @ TimeUnit::Nanosecond, _)) => {
            of::<TimestampNanosecondType>(arrow, move |text| timestamp(text, unit))
        }
        (_, DataType::Timestamp(unit @ TimeUnit::Microsecond, _)) => {
            of::<TimestampMicrosecondType>(arrow, move |text| timestamp(text, unit))
        }
        (_, DataType::Timestamp(unit, _)) => {
            of::<TimestampMillisecondType>(arrow, move |text| timestamp(text, unit))
        }
        _ => Box::new(Strings {
            is_binary: arrow == DataType::Binary,
            bytes: Vec::new(),
            ends: vec![0],
            nulls: NullBufferBuilder::new(0),
        }),
    }
}

struct Primitives<T: ArrowPrimitiveType, F> {
    values: PrimitiveBuilder<T>,
    parse: F,
}

impl<T: ArrowPrimitiveType, F: Fn(&[u8]) -> Option<T::Native>> Builder for Primitives<T, F> {
    #[inline(always)]
    fn push(&mut self, text: Option<&[u8]>) -> Option<()> {
        match text {
            Some(text) => self.values.append_value((self.parse)(text)?),
            None => self.values.append_null(),
        }
        Some(())
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        Ok(Arc::new(self.values.finish()))
    }
}

/// For UUIDs.
impl Builder for FixedSizeBinaryBuilder {
    fn push(&mut self, text: Option<&[u8]>) -> Option<()> {
        let Some(text) = text else {
            self.append_null();
            return Some(());
        };
        let number = u128::from_str_radix(text.replace("-", "").to_str().ok()?, 16).ok()?;
        self.append_value(number.to_be_bytes()).ok()
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        Ok(ArrayBuilder::finish(self))
    }
}

impl Builder for BooleanBuilder {
    fn push(&mut self, text: Option<&[u8]>) -> Option<()> {
        self.append_option(text.map(|text| text == b"true"));
        Some(())
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        Ok(ArrayBuilder::finish(self))
    }
}

struct Strings {
    is_binary: bool,
    bytes: Vec<u8>,
    ends: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl Builder for Strings {
    #[inline(always)]
    fn push(&mut self, text: Option<&[u8]>) -> Option<()> {
        let mut rest = text.unwrap_or_default();
        while self.is_binary
            && let Some((plain, escaped)) = rest.split_once_str(r"\x")
        {
            let code;
            (code, rest) = escaped.split_at_checked(2)?;
            self.bytes.extend(plain);
            self.bytes.push(u8::from_str_radix(code.to_str().ok()?, 16).ok()?);
        }
        self.bytes.extend_from_slice(rest);
        self.ends.push(self.bytes.len().try_into().ok()?);
        self.nulls.append(text.is_some());
        Some(())
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        let (ends, bytes) = (offsets(&mut self.ends), std::mem::take(&mut self.bytes).into());
        let binary = BinaryArray::new(ends, bytes, self.nulls.finish());
        if self.is_binary {
            return Ok(Arc::new(binary));
        }
        let strings = StringArray::try_from_binary(binary.clone()).map_err(|_| {
            let cell = binary.iter().flatten().find(|cell| !cell.is_utf8()).unwrap_or_default();
            error!(
                "{} is not UTF-8, which Parquet needs; name the file's encoding with --encoding",
                excerpt(cell)
            )
        });
        Ok(Arc::new(strings?))
    }
}

fn offsets(ends: &mut Vec<i32>) -> OffsetBuffer<i32> {
    OffsetBuffer::new(std::mem::take(ends).into())
}

/// A list, a map or a struct.
struct Nested {
    data_type: DataType,
    children: Vec<Box<dyn Builder>>,
    ends: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl Builder for Nested {
    fn push(&mut self, text: Option<&[u8]>) -> Option<()> {
        let members =
            || serde_json::from_slice::<Members>(text.unwrap_or(b"{}")).ok().map(|it| it.0);
        let count = match (&self.data_type, &mut self.children[..]) {
            (DataType::Struct(fields), children) => {
                let members = members()?;
                for (at, (field, child)) in fields.iter().zip(children).enumerate() {
                    let is_own = |(name, _): &&(Cow<str>, _)| name == field.name();
                    let member =
                        members.get(at).filter(is_own).or_else(|| members.iter().find(is_own));
                    child.push_json(member.map(|&(_, value)| value))?;
                }
                1
            }
            (_, [keys, values]) => {
                let members = members()?;
                members.iter().try_for_each(|(key, value)| {
                    keys.push(Some(key.as_bytes())).and(values.push_json(Some(value)))
                })?;
                members.len()
            }
            (_, children) => {
                let items: Vec<&RawValue> = serde_json::from_slice(text.unwrap_or(b"[]")).ok()?;
                items.iter().try_for_each(|&item| children[0].push_json(Some(item)))?;
                items.len()
            }
        };
        self.ends.push(self.ends.last()?.checked_add(count.try_into().ok()?)?);
        self.nulls.append(text.is_some());
        Some(())
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        let mut children =
            self.children.iter_mut().map(|child| child.finish()).collect::<Result<Vec<_>>>()?;
        let (len, ends, nulls) = (self.nulls.len(), offsets(&mut self.ends), self.nulls.finish());
        let shared = |array: ArrayRef| array;
        let array = match self.data_type.clone() {
            DataType::Struct(fields) => {
                StructArray::try_new_with_length(fields, children, nulls, len)
                    .map(|it| shared(Arc::new(it)))
            }
            DataType::Map(ref entries, _) if let DataType::Struct(pair) = entries.data_type() => {
                StructArray::try_new(pair.clone(), children, None)
                    .and_then(|pairs| MapArray::try_new(entries.clone(), ends, pairs, nulls, false))
                    .map(|it| shared(Arc::new(it)))
            }
            DataType::List(item) => ListArray::try_new(item, ends, children.remove(0), nulls)
                .map(|it| shared(Arc::new(it))),
            other => unreachable!("{other} is not nested"),
        };
        array.context("its values do not fit its type")
    }
}

/// A number with at most `scale` places, in units of the last.
#[inline(always)]
fn decimal(text: &[u8], scale: usize) -> Option<i128> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    // Nearly all have just that many places, and fit in a word.
    let point =
        unsigned.len().checked_sub(scale + 1).filter(|&at| scale > 0 && unsigned[at] == b'.');
    let point =
        point.or_else(|| unsigned.iter().position(|&byte| byte == b'.').filter(|_| scale > 0));
    let (whole, fraction) =
        point.map_or((unsigned, &[][..]), |at| (&unsigned[..at], &unsigned[at + 1..]));
    let digit = |byte: &u8| Some(byte.wrapping_sub(b'0')).filter(|&digit| digit < 10);
    let mut size: i128 = if unsigned.len() < 19 {
        let add = |all: i64, byte| Some(all * 10 + i64::from(digit(byte)?));
        fraction.iter().try_fold(whole.iter().try_fold(0, add)?, add)?.into()
    } else {
        whole
            .iter()
            .chain(fraction)
            .try_fold(0i128, |all, byte| all.checked_mul(10)?.checked_add(digit(byte)?.into()))?
    };
    for _ in 0..scale.checked_sub(fraction.len())? {
        size = size.checked_mul(10)?;
    }
    Some(if unsigned.len() < text.len() { -size } else { size })
}

#[inline(always)]
fn date(text: &[u8]) -> Option<i64> {
    let [ref year @ .., b'-', m1, m2, b'-', d1, d2] = *text else { return None };
    let two_digits = |tens: u8, units: u8| i64::from(tens & 15) * 10 + i64::from(units & 15);
    Some(days_from_civil(
        i32::try_from(decimal(year, 0)?).ok()?.into(),
        two_digits(m1, m2),
        two_digits(d1, d2),
    ))
}

fn time(text: &[u8], unit: TimeUnit) -> Option<i64> {
    // A day's end is the one time that `jiff` does not have.
    let nanoseconds = if text == b"24:00:00" {
        86_400_000_000_000
    } else {
        nanoseconds_of_day(time_of_day(text)?.0)
    };
    Some(nanoseconds / 10i64.pow(9 - u32::from(digits_of(unit))))
}

fn timestamp(text: &[u8], unit: TimeUnit) -> Option<i64> {
    let (day, rest) = text.split_once_str(" ")?;
    let day = i128::from(date(day)?) * 86_400 * 10i128.pow(digits_of(unit).into());
    (day + i128::from(time(rest, unit)?)).try_into().ok()
}

/// An array of `rows` rows of `column`, whose fields `push_field` appends.
pub(crate) fn build_one(
    column: &Column,
    rows: usize,
    push_field: impl Fn(usize, &mut Buffer),
) -> Result<ArrayRef> {
    let mut text = Buffer::default();
    for at in 0..rows {
        push_field(at, &mut text);
        text.push_byte(b'\n');
    }
    Ok(build_columns(std::slice::from_ref(column), text.bytes())?.remove(0))
}
