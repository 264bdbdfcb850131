//! Dates and times by value.

use std::fmt;

use jiff::civil::{DateTime, Time, date};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use mrjoin_rows::strings::printable;
use mrjoin_rows::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::iso::Moment;

/// Spellings in which day and month cannot be mistaken for each other.
const PLAIN: &[&str] = &[
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y年%m月%d日",
    "%d %b %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d %b %y",
    "%d/%b/%Y",
    "%d%b%Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
];
const DAY_FIRST: &[&str] =
    &["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y", "%d-%m-%y"];
const MONTH_FIRST: &[&str] =
    &["%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y", "%m/%d/%y", "%m.%d.%y", "%m-%d-%y"];
const TIMES: &[&str] = &[
    "%H:%M:%S%.f",
    "%H:%M",
    "%H:%M:%S%.f%:z",
    "%H:%M:%S%.f%z",
    "%H:%M:%S%.f%:::z",
    "%I:%M:%S %p",
    "%I:%M %p",
];
/// Spreadsheets count a 29 February 1900, so their serials are dates only from March on.
const SERIALS: std::ops::Range<f64> = 61.0..2_958_466.0;

/// How a side spells its dates. Every format also reads the plain spellings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateFormat {
    /// The year comes first, or the month has a name.
    Plain,
    DayFirst,
    MonthFirst,
    /// A spreadsheet's count of days.
    Serial,
    Strftime(String),
}

impl DateFormat {
    /// Parses the value of `--date-format`.
    pub fn from_flag(flag: &str) -> Result<Self> {
        if flag == "serial" {
            return Ok(Self::Serial);
        }
        let written = strtime::format(flag, Timestamp::UNIX_EPOCH);
        ensure!(
            written.is_ok_and(|text| whole(flag, text.as_bytes()).is_some()),
            "give a strftime format with a year, such as %d/%m/%Y, or serial"
        );
        Ok(Self::Strftime(flag.to_owned()))
    }

    /// A time with an offset is converted to UTC.
    pub fn parse(&self, cell: &[u8]) -> Option<DateTime> {
        if let Some(moment) = self.parse_usual(cell).and_then(Moment::in_utc) {
            return Some(moment);
        }
        if cell.len() > 64 || !cell.iter().any(u8::is_ascii_digit) {
            return None;
        }
        let own = match self {
            Self::Plain => None,
            Self::DayFirst | Self::MonthFirst => self.spelling(cell).map(|(_, moment)| moment),
            Self::Serial => serial(cell),
            Self::Strftime(format) => whole(format, cell).or_else(|| with_time(format, cell)),
        };
        own.or_else(|| Self::Plain.spelling(cell).map(|(_, moment)| moment))
    }

    /// [`Self::parse`] for the spelling of ISO 8601 alone, which is quick.
    #[inline(always)]
    pub(super) fn parse_usual(&self, cell: &[u8]) -> Option<Moment> {
        // A format of the user's may have the day in the month's place.
        if matches!(self, Self::Strftime(_)) { None } else { Moment::parse(cell) }
    }

    /// The strftime format of this kind that `cell`'s date has, and its value.
    pub fn spelling(&self, cell: &[u8]) -> Option<(&'static str, DateTime)> {
        let formats = match self {
            Self::Plain if cell.len() == 8 && cell.iter().all(u8::is_ascii_digit) => &["%Y%m%d"],
            Self::Plain => PLAIN,
            Self::DayFirst => DAY_FIRST,
            Self::MonthFirst => MONTH_FIRST,
            Self::Serial | Self::Strftime(_) => &[],
        };
        // A failed parse is slow, so ids such as UUIDs are turned away first, and a format must
        // have the cell's separator.
        let first_word = cell.iter().position(|byte| !byte.is_ascii_alphanumeric());
        if first_word
            .is_some_and(|len| (5..9).contains(&len) && cell[..len].iter().any(u8::is_ascii_digit))
        {
            return None;
        }
        let separator = first_word.map(|len| &cell[len]);
        let may_fit = |format: &&&str| {
            let own = format.bytes().find(|&byte| byte != b'%' && !byte.is_ascii_alphabetic());
            own.is_none() || own.as_ref() == separator
        };
        formats.iter().filter(may_fit).find_map(|&format| Some((format, with_time(format, cell)?)))
    }
}

impl fmt::Display for DateFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Plain => f.write_str("dates"),
            Self::DayFirst => f.write_str("dates with the day first,"),
            Self::MonthFirst => f.write_str("dates with the month first,"),
            Self::Serial => f.write_str("a spreadsheet's serial dates"),
            Self::Strftime(format) => write!(f, "dates as {}", printable(format)),
        }
    }
}

/// The date in `cell`, whichever of its day and its month comes first.
pub fn parse_any(cell: &[u8]) -> Option<DateTime> {
    DateFormat::DayFirst.parse(cell).or_else(|| DateFormat::MonthFirst.parse(cell))
}

/// ISO 8601, without the time at midnight.
pub fn spell(moment: DateTime) -> Vec<u8> {
    if moment.time() == Time::midnight() {
        moment.date().to_string().into_bytes()
    } else {
        moment.to_string().into_bytes()
    }
}

/// Parses all of `cell` in `format`.
fn whole(format: &str, cell: &[u8]) -> Option<DateTime> {
    let mut parsed = strtime::parse(format, cell).ok()?;
    if let Some(instant) = parsed.timestamp() {
        return Some(Offset::UTC.to_datetime(instant));
    }
    // A format of years or months stands for their first days.
    if parsed.to_date().is_err() && parsed.day().is_none() {
        parsed.set_day(Some(1)).ok()?;
        parsed.set_month(parsed.month().or(Some(1))).ok()?;
    }
    in_utc(parsed.to_datetime().ok()?, parsed.offset())
}

/// A date in `format`, and any time after it.
fn with_time(format: &str, cell: &[u8]) -> Option<DateTime> {
    let (parsed, len) = BrokenDownTime::parse_prefix(format, cell).ok()?;
    let day = parsed.to_date().ok()?;
    let [b' ' | b'T', time @ ..] = &cell[len..] else {
        return in_utc(day.into(), None).filter(|_| len == cell.len());
    };
    let time = time.strip_suffix(b"Z").or(time.strip_suffix(b" UTC")).unwrap_or(time);
    let time = parse_time(time)?;
    in_utc(day.to_datetime(time.to_time().ok()?), time.offset())
}

pub(super) fn parse_time(cell: &[u8]) -> Option<BrokenDownTime> {
    TIMES.iter().find_map(|format| strtime::parse(format, cell).ok())
}

fn in_utc(moment: DateTime, offset: Option<Offset>) -> Option<DateTime> {
    // `%Y` also takes two digits, as a year of the first century.
    let moment = Some(moment).filter(|it| it.year() >= 1000)?;
    moment.checked_sub(SignedDuration::from_secs(offset.map_or(0, Offset::seconds).into())).ok()
}

fn serial(cell: &[u8]) -> Option<DateTime> {
    let days = str::from_utf8(cell).ok()?.parse().ok().filter(|days| SERIALS.contains(days))?;
    let seconds = SignedDuration::from_secs((days * 86_400.0_f64).round() as i64);
    date(1899, 12, 30).at(0, 0, 0, 0).checked_add(seconds).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_has_one_spelling() {
        let flag = |format| DateFormat::from_flag(format).unwrap();
        for (format, cell, expected) in [
            (DateFormat::Plain, "2020/3/22", Some("2020-03-22")),
            (DateFormat::Plain, "20200322", Some("2020-03-22")),
            (DateFormat::Plain, "22-MAR-20", Some("2020-03-22")),
            (DateFormat::Plain, "22 March 2020", Some("2020-03-22")),
            (DateFormat::Plain, "Mar 22, 2020", Some("2020-03-22")),
            (DateFormat::Plain, "2020-03-22 00:00:00.000", Some("2020-03-22")),
            (DateFormat::Plain, "2020-03-22T06:30:00Z", Some("2020-03-22T06:30:00")),
            (DateFormat::Plain, "2020-03-22 00:30:00+01:00", Some("2020-03-21T23:30:00")),
            (DateFormat::Plain, "2020-03-22 00:30:00+01", Some("2020-03-21T23:30:00")),
            (DateFormat::MonthFirst, "3/22/20 1:05 PM", Some("2020-03-22T13:05:00")),
            (DateFormat::DayFirst, "22.03.2020", Some("2020-03-22")),
            (DateFormat::Serial, "43912.5", Some("2020-03-22T12:00:00")),
            (flag("%y%m%d"), "200322", Some("2020-03-22")),
            (flag("%b %Y"), "Mar 2020", Some("2020-03-01")),
            (flag("%s"), "86400", Some("1970-01-02")),
            (DateFormat::Plain, "03/04/20", None),
            (DateFormat::Plain, "2020-02-30", None),
            (DateFormat::Plain, "2020-03-22x", None),
            (DateFormat::DayFirst, "3/22/2020", None),
        ] {
            let spelled = format.parse(cell.as_bytes()).map(spell);
            assert_eq!(spelled.as_deref(), expected.map(str::as_bytes), "{cell}");
        }
        assert!(DateFormat::from_flag("dd/mm/yyyy").is_err());
    }
}
