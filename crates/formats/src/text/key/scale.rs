//! Reads numbers, dates and times as positions, which can be compared and subtracted exactly.

use bstr::ByteSlice;
use jiff::civil::{DateTime, Time, date};
use jiff::{SignedDuration, Span, SpanRelativeTo};
use mrjoin_rows::position::Position;
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Context, Result};
use serde::{Deserialize, Serialize};

use super::date::{self, DateFormat};
use super::iso::{self, Moment};
use super::number::Point;

/// A number's position counts units of this decimal place. That leaves 20 digits before the point.
const PLACES: usize = 18;
const ONE: Position = 10i128.pow(PLACES as u32);
const INFINITY: Position = 10i128.pow(38);
/// A number that has more places loses them only if it keeps this many units. Those are then the
/// noise of a float, and not the number itself.
const LEAST_ROUNDED: Position = 1_000_000_000;
/// Dates and times count nanoseconds.
const DAY: Position = 86_400 * 1_000_000_000;
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// How the cells of an as-of or interval column are read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    Number(Point),
    Date(DateFormat),
    /// Dates that end periods. One with no time stands for the end of its day.
    LastDay(DateFormat),
    /// Times of day.
    Time,
}

impl Scale {
    /// [`Self::position`] for the spellings that most cells have. None for any other.
    #[inline(always)]
    pub(crate) fn usual_position(&self, cell: &[u8]) -> Option<Position> {
        match self {
            Self::Number(point) => short_decimal(cell, *point),
            Self::Date(format) | Self::LastDay(format) => {
                Some(self.of_date(format.parse_usual(cell)?))
            }
            Self::Time => {
                iso::time_of_day(cell).filter(|(_, rest)| rest.is_empty()).map(|it| of_time(it.0))
            }
        }
    }

    /// The position of a [`normal`](super::normal) cell, if it is on this scale.
    pub fn position(&self, cell: &[u8]) -> Option<Position> {
        let position = match self {
            Self::Number(point) => point.shortest(cell).and_then(|number| decimal(&number)),
            Self::Date(format) | Self::LastDay(format) => {
                format.parse(cell).map(|local| self.of_date(Moment { local, offset: 0 }))
            }
            Self::Time => {
                let time = date::parse_time(cell).filter(|time| time.offset().is_none());
                time.and_then(|time| time.to_time().ok()).map(of_time)
            }
        };
        let sign = if cell.starts_with(b"-") { -1 } else { 1 };
        position.or_else(|| Self::is_infinity(cell).then_some(sign * INFINITY))
    }

    /// Whether `cell` is an open end as databases and data frames write it, on any scale.
    pub fn is_infinity(cell: &[u8]) -> bool {
        let word = cell.strip_prefix(b"-").unwrap_or(cell);
        word.eq_ignore_ascii_case(b"inf") || word.eq_ignore_ascii_case(b"infinity")
    }

    #[inline(always)]
    fn of_date(&self, moment: Moment) -> Position {
        let position = moment.nanoseconds();
        let is_whole_day = matches!(self, Self::LastDay(_))
            && moment.local.time() == Time::midnight()
            && moment.offset == 0;
        if is_whole_day { position + DAY - 1 } else { position }
    }

    /// The distance that the value of `--tolerance` stands for.
    pub fn distance(&self, flag: &[u8]) -> Result<u128> {
        let (distance, example) = match self {
            Self::Number(_) => (Self::Number(Point::Dot).position(flag), "a number such as 2.5"),
            _ if flag == b"0" => (Some(0), ""),
            _ => {
                let span = flag.to_str().ok().and_then(|text| text.parse::<Span>().ok());
                let duration =
                    span.and_then(|it| it.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
                (duration.map(|it| it.as_nanos()), "a time such as 90s, 15m, 3h, 2d or 1w")
            }
        };
        distance.and_then(|it| it.try_into().ok()).with_context(|| {
            format!("--tolerance {}: the values are {self}, so give {example}", excerpt(flag))
        })
    }

    /// A position as a cell would spell it.
    pub fn show(&self, position: Position) -> String {
        let duration = SignedDuration::try_from_nanos_i128(position);
        let moment = duration.and_then(|duration| EPOCH.checked_add(duration).ok());
        match (self, moment) {
            (Self::Number(_), _) => {
                let (sign, size) = (if position < 0 { "-" } else { "" }, position.abs());
                let number = format!("{sign}{}.{:0PLACES$}", size / ONE, size % ONE);
                number.trim_end_matches('0').trim_end_matches('.').to_owned()
            }
            (Self::Time, Some(moment)) => moment.time().to_string(),
            (_, Some(moment)) => date::spell(moment).to_str_lossy().into_owned(),
            (_, None) => "infinity".to_owned(),
        }
    }

    /// What a cell must be.
    pub(crate) fn wanted(&self) -> &'static str {
        match self {
            Self::Number(_) => "a number with at most 20 digits before its point and 18 after",
            Self::Date(_) | Self::LastDay(_) => "a date as the others are",
            Self::Time => "a time of day",
        }
    }
}

impl std::fmt::Display for Scale {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Number(Point::Dot) => f.write_str("numbers"),
            Self::Number(Point::Comma) => f.write_str("numbers with a decimal comma"),
            Self::Date(format) => f.write_str(format.to_string().trim_end_matches(',')),
            Self::LastDay(format) => {
                write!(f, "{}, to the end of the day", Self::Date(format.clone()))
            }
            Self::Time => f.write_str("times of day"),
        }
    }
}

#[inline(always)]
fn of_time(time: Time) -> Position {
    iso::nanoseconds_of_day(time).into()
}

/// A number of up to 19 digits with no exponent or grouping, which one machine word holds.
#[inline(always)]
fn short_decimal(cell: &[u8], point: Point) -> Option<Position> {
    const UNITS: [u64; PLACES + 1] = {
        let (mut units, mut places) = ([1; PLACES + 1], PLACES);
        while places > 0 {
            units[places - 1] = units[places] * 10;
            places -= 1;
        }
        units
    };
    let unsigned = cell.strip_prefix(b"-").unwrap_or(cell);
    if unsigned.len() > 19 || !unsigned.first()?.is_ascii_digit() {
        return None;
    }
    let (mut digits, mut places) = (0u64, None);
    for (at, &byte) in unsigned.iter().enumerate() {
        if byte.is_ascii_digit() {
            digits = digits * 10 + u64::from(byte - b'0');
        } else if byte == if point == Point::Dot { b'.' } else { b',' } && places.is_none() {
            places = Some(unsigned.len() - at - 1);
        } else {
            return None;
        }
    }
    let size = Position::from(digits) * Position::from(UNITS[places.unwrap_or(0)]);
    Some(if unsigned.len() < cell.len() { -size } else { size })
}

/// A number in its [shortest](Point::shortest) spelling.
fn decimal(number: &[u8]) -> Option<Position> {
    let number = number.to_str().ok()?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let position: Position = format!("{whole}{fraction:0<PLACES$.PLACES$}").parse().ok()?;
    let least = if fraction.len() > PLACES { LEAST_ROUNDED } else { 0 };
    (least..INFINITY).contains(&position.checked_abs()?).then_some(position)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_has_one_exact_position() {
        let (dot, comma) = (Scale::Number(Point::Dot), Scale::Number(Point::Comma));
        let dates = Scale::Date(DateFormat::DayFirst);
        for (scale, cell, expected) in [
            (&dot, "007.50", Some("7.5")),
            (&dot, "-0.25", Some("-0.25")),
            (&dot, "-.25", Some("-0.25")),
            (&dot, "1e3", Some("1000")),
            (&dot, "1,234.5", Some("1234.5")),
            (&comma, "1234,5", Some("1234.5")),
            (&comma, "1.234", Some("1234")),
            (&dot, "9999999999999999999", Some("9999999999999999999")),
            (&dot, "18446744073709551615", Some("18446744073709551615")),
            (&dot, "1.2345678901234567e-05", Some("0.000012345678901234")),
            (&dot, "1e-18", Some("0.000000000000000001")),
            (&dot, "1e-19", None),
            (&dot, "1e20", None),
            (&dot, "1.2.3", None),
            (&dates, "2020-03-22T06:30:00.5+01:00", Some("2020-03-22T05:30:00.5")),
            (&dates, "22/03/2020", Some("2020-03-22")),
            (&dates, "0001-01-01", Some("0001-01-01")),
            (&dates, "infinity", Some("infinity")),
            (&dates, "2020-02-30", None),
            (
                &Scale::LastDay(DateFormat::Plain),
                "9999-12-31",
                Some("9999-12-31T23:59:59.999999999"),
            ),
            (&Scale::Time, "09:30:00.023", Some("09:30:00.023")),
            (&Scale::Time, "1:05 PM", Some("13:05:00")),
            (&Scale::Time, "25:00:00", None),
        ] {
            let position = scale.position(cell.as_bytes());
            assert_eq!(position.map(|it| scale.show(it)).as_deref(), expected, "{cell}");
            assert!(
                scale.usual_position(cell.as_bytes()).is_none_or(|it| Some(it) == position),
                "{cell}"
            );
        }
    }

    #[test]
    fn a_tolerance_has_the_unit_of_its_scale() {
        let dates = Scale::Date(DateFormat::Plain);
        assert_eq!(dates.distance(b"1d12h").unwrap(), (DAY * 3 / 2) as u128);
        assert_eq!(dates.distance(b"2ms").unwrap(), 2_000_000);
        assert_eq!(Scale::Number(Point::Comma).distance(b"0.5").unwrap(), (ONE / 2) as u128);
        for flag in ["3", "-1h", "1 month"] {
            assert!(dates.distance(flag.as_bytes()).is_err(), "{flag}");
        }
        assert!(Scale::Number(Point::Dot).distance(b"3h").is_err());
    }
}
