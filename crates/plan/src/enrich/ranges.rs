//! Infers how the columns of an as-of or interval match are read.

use mrjoin_engine::enrich::Direction;
use mrjoin_formats::source::Source;
use mrjoin_formats::text::cell::is_missing;
use mrjoin_formats::text::key::date::DateFormat;
use mrjoin_formats::text::key::number::Point;
use mrjoin_formats::text::key::sample::{self, date_format, date_formats, points};
use mrjoin_formats::text::key::scale::Scale;
use mrjoin_formats::text::options::LayoutOptions;
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Context, Result, bail, ensure};

use super::columns::Columns;
use super::job::{Column, RangeJob, RangeRule};
use super::keys::Tables;
use super::query::RangeMatch;
use crate::sample::first_cells;

/// Enough to tell numbers from dates. More are read only to tell the day from the month.
const SAMPLED_ROWS: usize = 300;

/// Resolves the columns of `range`, which is that of the look-up in `table`.
pub fn settle(
    range: &RangeMatch,
    table: usize,
    tables: &Tables,
    columns: &Columns,
) -> Result<RangeJob> {
    let (value, own) = range.columns();
    let value = columns.find_one(value)?;
    let own = own.iter().map(|name| tables.sources[table].layout.resolve_one(name));
    let own = own.collect::<Result<Vec<_>>>()?;
    let samples =
        [Sample::of(tables, value.table, &[value.column])?, Sample::of(tables, table, &own)?];

    let measures = matches!(range, RangeMatch::AsOf { direction, tolerance, .. }
        if tolerance.is_some() || *direction == Direction::Nearest);
    let mut kinds = Vec::new();
    for sample in &samples {
        kinds.extend(sample.kind()?);
    }
    // Dates such as 20240131 are in order as numbers too, which also allows an end of 99999999.
    // Only a distance between them needs the calendar.
    let are_compact_dates = samples.iter().all(Sample::are_dates);
    let kind = match kinds[..] {
        [] => Kind::Date,
        _ if are_compact_dates && (measures || kinds.contains(&Kind::Date)) => Kind::Date,
        [one, other] if one != other => bail!(
            "cannot compare {} with {}; if a table has dates in an unusual spelling, give it \
             --date-format FORMAT, %s or serial",
            samples[0].example(),
            samples[1].example()
        ),
        [kind, ..] => kind,
    };

    let (value_scale, own_scale) = (samples[0].scale(kind)?, samples[1].scale(kind)?);
    let rule = match range {
        RangeMatch::AsOf { direction, tolerance, .. } => {
            if let Some(tolerance) = tolerance.as_ref().filter(|_| !kinds.is_empty()) {
                value_scale.distance(tolerance)?;
            }
            RangeRule::AsOf {
                direction: *direction,
                tolerance: tolerance.clone().filter(|_| !kinds.is_empty()),
            }
        }
        RangeMatch::Between { .. } => {
            let ends = Sample::of(tables, table, &own[1..])?;
            let scale = match &own_scale {
                Scale::Date(format) if ends.are_whole_days(format) => {
                    Scale::LastDay(format.clone())
                }
                scale => scale.clone(),
            };
            RangeRule::Between { end: (Column { table, column: own[1] }, scale) }
        }
    };
    Ok(RangeJob {
        value: (value, value_scale),
        start: (Column { table, column: own[0] }, own_scale),
        rule,
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    Date,
    Time,
}

/// The first cells of some columns that are spelled alike.
struct Sample<'a> {
    source: &'a Source,
    options: &'a LayoutOptions,
    columns: Vec<usize>,
    cells: sample::Column<'a>,
}

impl<'a> Sample<'a> {
    fn of(tables: &'a Tables, table: usize, columns: &[usize]) -> Result<Self> {
        let (source, options) = (&tables.sources[table], &tables.options[table]);
        let mut sample = Self { source, options, columns: columns.to_vec(), cells: Vec::new() };
        sample.cells = sample.cells(SAMPLED_ROWS)?;
        if sample.cells.is_empty() {
            sample.cells = sample.cells(source.head().len())?;
        }
        Ok(sample)
    }

    fn cells(&self, rows: usize) -> Result<sample::Column<'a>> {
        let mut cells = Vec::new();
        for &column in &self.columns {
            cells.extend(first_cells(self.source, column, rows)?);
        }
        cells.retain(|cell| !is_missing(cell) && !Scale::is_infinity(cell));
        Ok(cells)
    }

    /// None if it has no cells.
    fn kind(&self) -> Result<Option<Kind>> {
        if self.cells.is_empty() {
            return Ok(None);
        }
        let kind = if self.given_format().is_some() {
            Kind::Date
        } else if !points(&self.cells).is_empty() {
            Kind::Number
        } else if self.are_dates() {
            Kind::Date
        } else {
            ensure!(
                self.are_mostly(|cell| Scale::Time.position(cell).is_some()),
                "{} is no number, date or time; if it is a date, give its table --date-format FORMAT",
                self.example()
            );
            Kind::Time
        };
        Ok(Some(kind))
    }

    fn are_mostly(&self, test: impl Fn(&[u8]) -> bool) -> bool {
        self.cells.iter().filter(|cell| test(cell)).count() * 2 >= self.cells.len()
    }

    /// The table's `--date-format`, unless that is meant for other columns.
    fn given_format(&self) -> Option<&'a DateFormat> {
        self.options
            .date_format
            .as_ref()
            .filter(|it| self.are_mostly(|cell| it.parse(cell).is_some()))
    }

    fn are_dates(&self) -> bool {
        self.cells.is_empty()
            || self.given_format().is_some()
            || !date_formats(&self.cells).is_empty()
    }

    fn are_whole_days(&self, format: &DateFormat) -> bool {
        let (start, end) = (Scale::Date(format.clone()), Scale::LastDay(format.clone()));
        let shows_time =
            |cell: &[u8]| cell.contains(&b':') || *format == DateFormat::Strftime("%s".into());
        // The two scales differ at midnight alone.
        let is_midnight =
            |cell: &[u8]| start.position(cell).is_none_or(|at| Some(at) != end.position(cell));
        self.cells.iter().all(|cell| !shows_time(cell) && is_midnight(cell))
    }

    fn scale(&self, kind: Kind) -> Result<Scale> {
        Ok(match (kind, self.given_format()) {
            (Kind::Time, _) => Scale::Time,
            (Kind::Date, Some(format)) => Scale::Date(format.clone()),
            (Kind::Date, None) => {
                let options = LayoutOptions { date_format: None, ..self.options.clone() };
                let from_all = |_| {
                    let cells = self.cells(self.source.head().len())?;
                    date_format(&options, &cells, self.source.is_all_in_head())
                };
                let format = date_format(&options, &self.cells, false).or_else(from_all);
                Scale::Date(format.with_context(|| self.source.name().to_owned())?)
            }
            (Kind::Number, _) => {
                // `1,250` can be either. Semicolons part the cells where the comma is the point.
                let has_semicolons = self.source.layout.dialect.shape.delimiter() == Some(b";");
                let has_commas = self.cells.iter().any(|cell| cell.contains(&b','));
                let points = points(&self.cells);
                let point =
                    if has_semicolons && has_commas { points.last() } else { points.first() };
                Scale::Number(*point.unwrap_or(&Point::Dot))
            }
        })
    }

    fn example(&self) -> String {
        format!("{} in {}", excerpt(&self.cells[0]), self.source.name())
    }
}
