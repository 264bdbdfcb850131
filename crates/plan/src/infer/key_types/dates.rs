//! Finds each side's way of writing dates.

use std::borrow::Cow;

use foldhash::HashSet;
use mrjoin_formats::text::cell::is_date;
use mrjoin_formats::text::key::date::{self, DateFormat};
use mrjoin_formats::text::key::sample::{date_format, date_formats};
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Context, Result, bail, ensure};

use super::Comparison;
use super::overlap::Overlap;

/// The years that two digits can stand for.
const SHORT_YEARS: std::ops::RangeInclusive<i16> = 1969..=2068;

impl Comparison<'_> {
    pub(super) fn date_format(&self, side: Side) -> Result<DateFormat> {
        date_format(&self.options[side], &self.cells[side], self.is_whole[side])
            .context(self.names[side].to_owned())
    }

    /// Each side's format, if the sides spell dates differently.
    pub(super) fn dates(&self) -> Result<Option<Sides<DateFormat>>> {
        let may_hold_dates =
            |side: Side| self.cells[side].iter().take(10).any(|cell| is_date(cell));
        if !Side::BOTH.into_iter().any(may_hold_dates) {
            return Ok(None);
        }
        let formats = Sides::new(|side| date_formats(&self.cells[side]));
        if let Some(side) = Side::BOTH.into_iter().find(|&side| formats[side].is_empty()) {
            if self.are_serials(side, &formats[side.other()]) {
                let mut chosen = Sides::new(|_| DateFormat::Serial);
                chosen[side.other()] = self.date_format(side.other())?;
                return Ok(Some(chosen));
            }
            if !formats[side.other()].is_empty() {
                self.check_are_no_dates(side)?;
            }
            return Ok(None);
        }
        let patterns = Sides::new(|side| {
            let pattern =
                |cell: &Cow<[u8]>| Some(formats[side][0].spelling(cell)?.0.replace("%m", "%d"));
            self.cells[side].iter().take(100).filter_map(pattern).collect::<HashSet<_>>()
        });
        let common = formats.left.iter().find(|format| formats.right.contains(format));
        // Where both are written alike, it does not matter which number is the day.
        let common = common.filter(|_| !patterns.left.is_disjoint(&patterns.right));
        let chosen =
            Sides::try_new(|side| common.cloned().map_or_else(|| self.date_format(side), Ok))?;
        let by_value = || {
            Overlap::new(&self.cells, |side, cell| {
                Some((cell, date::spell(chosen[side].parse(cell)?).into()))
            })
        };
        if common.is_some() {
            let lengths = Sides::new(|side| {
                self.cells[side].iter().map(|cell| cell.len() / 12).collect::<HashSet<_>>()
            });
            let overlap = by_value();
            let only_one_has_times = lengths.left.is_disjoint(&lengths.right);
            return Ok((overlap.near > 0 || only_one_has_times).then_some(chosen));
        }
        for side in Side::BOTH {
            let short: Vec<_> = patterns[side].iter().filter(|it| it.contains("%y")).collect();
            if short.is_empty() {
                continue;
            }
            let other = side.other();
            let is_far = |cell: &&Cow<[u8]>| {
                chosen[other].parse(cell).is_some_and(|it| !SHORT_YEARS.contains(&it.year()))
            };
            if let Some(cell) = self.cells[other].iter().find(is_far) {
                bail!(
                    "{}: cannot tell the century of its two-digit years, as the {other} have {}; \
                     write the years in full, or pass --key-type date if they are from 1969 to 2068",
                    self.names[side],
                    excerpt(cell)
                );
            }
            // `20-03-21` may have its year first, which only a lack of matches shows.
            let names_its_months = short.iter().all(|it| it.contains("%b"));
            ensure!(names_its_months || by_value().near > 0, self.unknown_dates(side));
        }
        Ok(Some(chosen))
    }

    /// Keys with digits that meet none of the other side's dates may be dates in a rare spelling.
    fn check_are_no_dates(&self, side: Side) -> Result<()> {
        let cells = &self.cells[side];
        let with_digits = cells.iter().filter(|cell| cell.iter().any(u8::is_ascii_digit)).count();
        let shared = Overlap::new(&self.cells, |_, cell| Some((cell, cell.into()))).exact;
        ensure!(with_digits * 2 <= cells.len() || shared > 0, self.unknown_dates(side));
        Ok(())
    }

    fn unknown_dates(&self, side: Side) -> String {
        format!(
            "{}: the keys of the {} are dates, but cannot tell which date {} is; pass {} FORMAT{}, \
             or --key-type text if it is none",
            self.names[side],
            side.other(),
            excerpt(&self.cells[side][0]),
            self.options[side].flag("date-format"),
            self.options[side].for_both("--date-format")
        )
    }

    /// A spreadsheet that loses a column's format saves its dates as counts of days.
    fn are_serials(&self, side: Side, other_formats: &[DateFormat]) -> bool {
        let (cells, others) = (&self.cells[side], &self.cells[side.other()]);
        let dates =
            other_formats.iter().flat_map(|it| others.iter().filter_map(|cell| it.parse(cell)));
        let (Some(first), Some(last)) = (dates.clone().min(), dates.max()) else { return false };
        let years = first.year() - 20..=last.year() + 20;
        let serials = cells.iter().filter_map(|cell| DateFormat::Serial.parse(cell));
        serials.filter(|date| years.contains(&date.year())).count() * 2 > cells.len()
    }
}
