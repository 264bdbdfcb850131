//! The keys of a side's first rows, and the types that they suggest on their own.

use std::borrow::Cow;

use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Result, bail, ensure};

use super::date::DateFormat;
use super::number::Point;
use super::{KeyType, normal};
use crate::text::fields::without_bom;
use crate::text::layout::Layout;
use crate::text::options::{InferMode, KeyKind, LayoutOptions};
use crate::text::scan::Marks;
use crate::types::CellType;

/// Enough for a column's type. A mapper reads this many before its first line.
const TYPED_ROWS: usize = 500;

/// The [`normal`] cells of one part of the key, without the missing ones.
pub type Column<'a> = Vec<Cow<'a, [u8]>>;

/// A column for each part of the key, from the first `limit` of `rows`.
pub fn key_columns<'a>(layout: &Layout, rows: &'a [u8], limit: usize) -> Result<Vec<Column<'a>>> {
    let (key, splitter) = (layout.key_columns()?, layout.splitter()?);
    let nulls = KeyType::Words.nulls(layout.nulls.as_deref());
    let names = layout.header.as_deref().unwrap_or_default();
    let lines_end = memchr::memchr_iter(b'\n', rows).nth(limit).map_or(rows.len(), |at| at + 1);
    let marks = Marks::of(&rows[..lines_end], &layout.dialect);
    let needed = key.iter().max().map_or(0, |last| last + 1);
    let (mut columns, mut fields) = (vec![Vec::new(); key.len()], Vec::new());
    for row in marks.rows().take(limit).map(|row| without_bom(rows, row)) {
        splitter.split(rows, &marks, row, needed, &mut fields);
        if fields.len() < needed || layout.dialect.is_comment(row.of(rows)) {
            continue;
        }
        for (cells, &column) in columns.iter_mut().zip(&key) {
            let cell = match splitter.value(fields[column].of(rows)) {
                Cow::Borrowed(value) => normal(value),
                Cow::Owned(value) => normal(&value).into_owned().into(),
            };
            let mut others = nulls.iter().chain(names.get(column));
            if !cell.is_empty() && others.all(|other| **other != *cell) {
                cells.push(cell);
            }
        }
    }
    Ok(columns)
}

/// Each part's type, as the flags and the side's own `rows` give it.
pub fn own_types(
    options: &LayoutOptions,
    layout: &Layout,
    rows: &[u8],
    mode: InferMode,
) -> Result<Vec<KeyType>> {
    let columns = key_columns(layout, rows, TYPED_ROWS)?;
    let given = options.key_kinds.as_ref().map_or(1, Vec::len);
    ensure!(
        given == 1 || given == columns.len(),
        "--key-type has {given} types, but the key has {}; give one for each of its columns",
        columns.len()
    );
    let mut types = Vec::new();
    for (part, column) in columns.iter().enumerate() {
        let is_dated = options.date_format.as_ref().is_some_and(|format| {
            columns.len() == 1 || column.iter().any(|cell| format.parse(cell).is_some())
        });
        types.push(match options.key_kind(part).or(is_dated.then_some(KeyKind::Date)) {
            Some(KeyKind::Text) => KeyType::Words,
            Some(KeyKind::Number)
                if layout.key_cell_type(part).is_some_and(CellType::is_number) =>
            {
                KeyType::Number(Point::Dot)
            }
            None if let Some(cell_type) = layout.key_cell_type(part) => cell_type.key_type(),
            Some(KeyKind::Number) => {
                KeyType::Number(*points(column).first().unwrap_or(&Point::Dot))
            }
            Some(KeyKind::Date) => KeyType::Date(date_format(options, column, false)?),
            None => match KeyType::of(column) {
                // Whole numbers lose a `.0`. A mapper cannot know that the other side's will too, so it
                // leaves them as they are written.
                KeyType::Integers if mode == InferMode::Default => KeyType::Figures,
                found => found,
            },
        });
    }
    Ok(types)
}

/// The decimal points with which the most cells are numbers, if at least half are.
pub fn points(column: &Column) -> Vec<Point> {
    best(&[Point::Dot, Point::Comma], column, |point, cell| point.shortest(cell).is_some())
}

/// The formats in which the most cells are dates, if at least half are.
pub fn date_formats(column: &Column) -> Vec<DateFormat> {
    let formats = [DateFormat::Plain, DateFormat::DayFirst, DateFormat::MonthFirst];
    let mut formats = best(&formats, column, |format, cell| format.parse(cell).is_some());
    if formats.first() == Some(&DateFormat::Plain) {
        formats.truncate(1);
    }
    formats
}

/// The `choices` that read the most cells of `column`, provided that they read at least half.
fn best<T: Clone>(choices: &[T], column: &Column, reads: fn(&T, &[u8]) -> bool) -> Vec<T> {
    let cells = || column.iter().filter(|cell| !crate::text::cell::is_missing(cell));
    // Most columns are of another kind, and a few cells show it.
    if !cells().take(20).any(|cell| choices.iter().any(|choice| reads(choice, cell))) {
        return Vec::new();
    }
    let count = |choice| cells().filter(|cell| reads(choice, cell)).count();
    let counts: Vec<_> = choices.iter().map(count).collect();
    let needed = counts.iter().copied().fold(cells().count().div_ceil(2), usize::max);
    let best = choices.iter().zip(counts).filter(|(_, count)| *count >= needed);
    best.map(|(choice, _)| choice.clone()).collect()
}

/// The one format of a column that must hold dates. `is_whole` if the side has no other keys.
pub fn date_format(options: &LayoutOptions, column: &Column, is_whole: bool) -> Result<DateFormat> {
    if let Some(format) = &options.date_format {
        return Ok(format.clone());
    }
    let formats = date_formats(column);
    let [one, other] = &formats[..] else {
        return Ok(formats.into_iter().next().unwrap_or(DateFormat::Plain));
    };
    let differing = column.iter().find(|cell| one.parse(cell) != other.parse(cell));
    if is_whole && differing.is_none() {
        return Ok(one.clone());
    }
    let cell = differing.or_else(|| column.iter().find(|cell| one.spelling(cell).is_some()));
    let cell = cell.unwrap_or(&column[0]);
    let remedy = |format: &DateFormat| {
        let pattern = format.spelling(cell).map_or("FORMAT", |(pattern, _)| pattern);
        format!("{} '{pattern}'", options.flag("date-format"))
    };
    bail!(
        "cannot tell the day from the month in {}; pass {} or {}{}",
        excerpt(cell),
        remedy(one),
        remedy(other),
        options.for_both("--date-format")
    )
}
