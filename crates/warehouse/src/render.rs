//! From Arrow's values to the fields of [typed rows](mrjoin_formats::types).

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, GenericByteArray, types::ByteArrayType};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, Field};
use mrjoin_formats::calendar::civil_from_days;
use mrjoin_formats::options::OutputFormat;
use mrjoin_formats::text::output::push_quoted;
use mrjoin_formats::types::CellType;
use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::{Result, bail};

use crate::arrow_types::{digits_of, inner_type, native_values};

/// Appends something of the value at an index.
pub type Render<'a> = Box<dyn Fn(usize, &mut Buffer) + 'a>;

/// Appends a string as a field.
#[inline(always)]
pub fn push_string(string: Piece, out: &mut Buffer) {
    // A reader of rows would take a byte-order mark for no part of the row.
    if string.bytes().first().is_none_or(|&first| first == 0xef) || string.holds(b",\"\r\n") {
        push_quoted(string.bytes(), out);
    } else {
        out.push([string]);
    }
}

/// Renders each value of a column as its field.
pub fn field<'a>(array: &'a ArrayRef, own_type: &CellType) -> Result<Render<'a>> {
    let render: Render = match (array.as_string_opt::<i32>(), own_type) {
        (Some(strings), _) => Box::new(move |at, out| push_string(bytes_at(strings, at), out)),
        (None, CellType::Unknown) => Box::new(|_, _| {}),
        (
            None,
            CellType::String
            | CellType::Binary
            | CellType::List(_)
            | CellType::Struct(_)
            | CellType::Map(..),
        ) => through_scratch(text(array, own_type)?, push_string),
        (None, _) => text(array, own_type)?,
    };
    Ok(match array.logical_nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => Box::new(move |at, out| {
            if nulls.is_valid(at) {
                render(at, out)
            }
        }),
        None => render,
    })
}

#[inline(always)]
fn bytes_at<T: ByteArrayType<Offset = i32>>(array: &GenericByteArray<T>, at: usize) -> Piece<'_> {
    let (start, end) = (array.value_offsets()[at] as usize, array.value_offsets()[at + 1] as usize);
    Piece::within(array.value_data(), start, end - start)
}

fn through_scratch<'a>(render: Render<'a>, push: impl Fn(Piece, &mut Buffer) + 'a) -> Render<'a> {
    let scratch = std::cell::RefCell::new(Buffer::default());
    Box::new(move |at, out| {
        let scratch = &mut *scratch.borrow_mut();
        scratch.clear();
        render(at, scratch);
        push(scratch.piece(), out);
    })
}

/// Renders each value that is not null as its text, with no quotes.
pub fn text<'a>(array: &'a ArrayRef, own_type: &CellType) -> Result<Render<'a>> {
    fn each<'a, T: ArrowNativeType>(
        array: &ArrayRef,
        push: impl Fn(T, &mut Buffer) + 'a,
    ) -> Render<'a> {
        let values = native_values::<T>(array);
        Box::new(move |at, out| push(values[at], out))
    }
    Ok(match array.data_type() {
        DataType::Null => Box::new(|_, _| {}),
        DataType::Boolean => {
            let values = array.as_boolean();
            Box::new(move |at, out| out.extend(if values.value(at) { b"true" } else { b"false" }))
        }
        DataType::Int8 => each(array, |value: i8, out| push_integer(value.into(), out)),
        DataType::Int16 => each(array, |value: i16, out| push_integer(value.into(), out)),
        DataType::Int32 => each(array, |value: i32, out| push_integer(value.into(), out)),
        DataType::Int64 => each(array, push_integer),
        DataType::UInt8 => each(array, |value: u8, out| push_integer(value.into(), out)),
        DataType::UInt16 => each(array, |value: u16, out| push_integer(value.into(), out)),
        DataType::UInt32 => each(array, |value: u32, out| push_integer(value.into(), out)),
        DataType::UInt64 => each(array, push_digits),
        DataType::Float32 => each(array, push_float::<f32>),
        DataType::Float64 => each(array, push_float::<f64>),
        &DataType::Decimal128(_, scale @ 0..) => {
            each(array, move |value, out| push_decimal(value, scale as usize, out))
        }
        DataType::Date32 => each(array, |days: i32, out| push_date(days.into(), out)),
        &DataType::Time32(unit) => {
            each(array, move |time: i32, out| push_time(time.into(), digits_of(unit), out))
        }
        &DataType::Time64(unit) => {
            each(array, move |time, out| push_time(time, digits_of(unit), out))
        }
        DataType::Timestamp(unit, zone) => {
            let (digits, offset) =
                (digits_of(*unit), if zone.is_some() { &b"+00"[..] } else { b"" });
            let day = 86_400 * 10i64.pow(digits.into());
            each(array, move |time: i64, out| {
                push_date(time.div_euclid(day), out);
                out.push_byte(b' ');
                push_time(time.rem_euclid(day), digits, out);
                out.extend(offset);
            })
        }
        DataType::Utf8 => Box::new(|at, out| out.push([bytes_at(array.as_string::<i32>(), at)])),
        DataType::Binary => {
            Box::new(|at, out| push_binary(array.as_binary::<i32>().value(at), out))
        }
        DataType::FixedSizeBinary(_) => {
            let push = if *own_type == CellType::Uuid { push_uuid } else { push_binary };
            Box::new(move |at, out| push(array.as_fixed_size_binary().value(at), out))
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let keys = if dictionary.values().is_empty() {
                Vec::new()
            } else {
                dictionary.normalized_keys()
            };
            let value = text(dictionary.values(), own_type)?;
            Box::new(move |at, out| value(keys[at], out))
        }
        DataType::List(field) => {
            let list = array.as_list::<i32>();
            let item = json(list.values(), field)?;
            Box::new(move |at, out| {
                push_all(*b"[]", range_at(list.value_offsets(), at), &item, out)
            })
        }
        DataType::Struct(fields) => {
            let mut members = Vec::new();
            for (field, column) in fields.iter().zip(array.as_struct().columns()) {
                members.push((serde_json::to_string(field.name())? + ":", json(column, field)?));
            }
            Box::new(move |at, out| {
                let member = |index: usize, out: &mut Buffer| {
                    out.extend(members[index].0.as_bytes());
                    members[index].1(at, out);
                };
                push_all(*b"{}", 0..members.len(), &member, out);
            })
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (key_field, value_field) = map.entries_fields();
            let key = through_scratch(text(map.keys(), &inner_type(key_field))?, push_json_string);
            let value = json(map.values(), value_field)?;
            let entry = move |at, out: &mut Buffer| {
                key(at, out);
                out.push_byte(b':');
                value(at, out);
            };
            Box::new(move |at, out| {
                push_all(*b"{}", range_at(map.value_offsets(), at), &entry, out)
            })
        }
        other => {
            bail!("the type {other} is not supported; leave the column out with --select or --drop")
        }
    })
}

/// Renders each value within a nested one.
fn json<'a>(array: &'a ArrayRef, field: &Field) -> Result<Render<'a>> {
    let (own_type, nulls) = (inner_type(field), array.logical_nulls());
    let render = through_scratch(text(array, &own_type)?, move |text, out| {
        if own_type.is_bare_in_json(text.bytes()) {
            out.push([text])
        } else {
            push_json_string(text, out)
        }
    });
    Ok(Box::new(move |at, out| {
        if nulls.as_ref().is_some_and(|it| it.is_null(at)) {
            out.extend(b"null")
        } else {
            render(at, out)
        }
    }))
}

fn push_json_string(text: Piece, out: &mut Buffer) {
    OutputFormat::Jsonl
        .push_cell(text, out)
        .expect("Arrow's strings are UTF-8, and other values ASCII");
}

fn range_at(offsets: &[i32], at: usize) -> std::ops::Range<usize> {
    offsets[at] as usize..offsets[at + 1] as usize
}

fn push_all(
    [open, close]: [u8; 2],
    items: std::ops::Range<usize>,
    push: &dyn Fn(usize, &mut Buffer),
    out: &mut Buffer,
) {
    out.push_byte(open);
    for at in items.clone() {
        if at > items.start {
            out.push_byte(b',');
        }
        push(at, out);
    }
    out.push_byte(close);
}

#[inline(always)]
fn push_integer(value: i64, out: &mut Buffer) {
    if value < 0 {
        out.push_byte(b'-');
    }
    push_digits(value.unsigned_abs(), out);
}

#[inline(always)]
fn push_digits(value: u64, out: &mut Buffer) {
    push_padded(value, value.checked_ilog10().unwrap_or(0) as usize + 1, out);
}

/// Appends the last `width` digits of `value`. They go straight to their places, two at a time.
#[inline(always)]
fn push_padded(mut value: u64, width: usize, out: &mut Buffer) {
    let (first, pairs) = out.room(width)[..width].as_rchunks_mut::<2>();
    for pair in pairs.iter_mut().rev() {
        *pair = two_digits((value % 100) as u8);
        value /= 100;
    }
    first.fill(b'0' + (value % 10) as u8);
    out.advance(width);
}

#[inline(always)]
fn two_digits(value: u8) -> [u8; 2] {
    [b'0' + value / 10, b'0' + value % 10]
}

fn push_float<T: zmij::Float + Into<f64> + Copy>(value: T, out: &mut Buffer) {
    if value.into().is_nan() {
        out.extend(b"nan")
    } else {
        out.extend(zmij::Buffer::new().format(value).as_bytes())
    }
}

#[inline(always)]
fn push_decimal(value: i128, scale: usize, out: &mut Buffer) {
    if value < 0 {
        out.push_byte(b'-');
    }
    match u64::try_from(value.unsigned_abs()) {
        Ok(small) => {
            push_padded(small, (small.checked_ilog10().unwrap_or(0) as usize).max(scale) + 1, out)
        }
        Err(_) => drop(write!(out, "{:01$}", value.unsigned_abs(), scale + 1)),
    }
    if scale > 0 {
        out.push_byte(b'.');
        let fraction = out.len() - 1 - scale;
        let mut carried = b'.';
        out.bytes_mut()[fraction..].iter_mut().for_each(|byte| std::mem::swap(byte, &mut carried));
    }
}

#[inline(always)]
fn push_date(days: i64, out: &mut Buffer) {
    let (year, month, day) = civil_from_days(days);
    let ([m1, m2], [d1, d2]) = (two_digits(month), two_digits(day));
    if (0..10_000).contains(&year) {
        let ([y1, y2], [y3, y4]) = (two_digits((year / 100) as u8), two_digits((year % 100) as u8));
        out.push_after([y1, y2, y3, y4], []);
    } else {
        push_integer(year, out);
    }
    out.push_after([b'-', m1, m2, b'-', d1, d2], []);
}

/// `time` counts from midnight, in units that have this many `digits` after the second.
fn push_time(time: i64, digits: u8, out: &mut Buffer) {
    let second = 10u64.pow(digits.into());
    let (seconds, fraction) = (time.unsigned_abs() / second, time.unsigned_abs() % second);
    let [[h1, h2], [m1, m2], [s1, s2]] =
        [seconds / 3600 % 100, seconds / 60 % 60, seconds % 60].map(|it| two_digits(it as u8));
    out.push_after([h1, h2, b':', m1, m2, b':', s1, s2], []);
    if fraction > 0 {
        out.push_byte(b'.');
        push_padded(fraction, digits.into(), out);
        let zeros = out.bytes().iter().rev().take_while(|&&digit| digit == b'0').count();
        out.truncate(out.len() - zeros);
    }
}

fn push_binary(bytes: &[u8], out: &mut Buffer) {
    for &byte in bytes {
        match byte {
            b' '..=b'~' if !br#"\'""#.contains(&byte) => out.push_byte(byte),
            _ => drop(write!(out, r"\x{byte:02X}")),
        }
    }
}

fn push_uuid(bytes: &[u8], out: &mut Buffer) {
    for (at, byte) in bytes.iter().enumerate() {
        let _ = write!(out, "{}{byte:02x}", if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" });
    }
}
