//! The usual spelling of dates and times, read without strftime, which is far slower.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};

use crate::calendar::days_from_civil;

/// A date and a time as they are written, and how many seconds that is ahead of UTC.
#[derive(Clone, Copy)]
pub struct Moment {
    pub local: DateTime,
    pub offset: i32,
}

impl Moment {
    /// `2024-01-31`, perhaps with a [time](time_of_day) after a space or a `T`, and an offset after that.
    #[inline(always)]
    pub fn parse(cell: &[u8]) -> Option<Self> {
        let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2, ref rest @ ..] = *cell else {
            return None;
        };
        let year = i16::from(two_digits(y1, y2)?) * 100 + i16::from(two_digits(y3, y4)?);
        let date = Date::new(year, two_digits(m1, m2)?, two_digits(d1, d2)?).ok()?;
        let (time, rest) = match rest {
            [] => (Time::midnight(), rest),
            [b' ' | b'T', rest @ ..] => time_of_day(rest)?,
            _ => return None,
        };
        let offset = if matches!(rest, [] | [b'Z']) { 0 } else { offset(rest)? };
        Some(Self { local: date.to_datetime(time), offset })
    }

    pub fn in_utc(self) -> Option<DateTime> {
        self.local.checked_sub(SignedDuration::from_secs(self.offset.into())).ok()
    }

    /// The time since 1970. Subtracting with `jiff` would take as long as all of the parsing.
    #[inline(always)]
    pub fn nanoseconds(self) -> i128 {
        let days = days_from_civil(
            self.local.year().into(),
            self.local.month().into(),
            self.local.day().into(),
        );
        let seconds = days * 86_400 - i64::from(self.offset);
        i128::from(seconds) * 1_000_000_000 + i128::from(nanoseconds_of_day(self.local.time()))
    }
}

#[inline(always)]
pub fn nanoseconds_of_day(time: Time) -> i64 {
    let seconds =
        (i64::from(time.hour()) * 60 + i64::from(time.minute())) * 60 + i64::from(time.second());
    seconds * 1_000_000_000 + i64::from(time.subsec_nanosecond())
}

/// The seconds in `+01` or `-03:30`.
fn offset(text: &[u8]) -> Option<i32> {
    let (sign, hours, minutes) = match *text {
        [sign @ (b'+' | b'-'), h1, h2] => (sign, two_digits(h1, h2)?, 0),
        [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] => {
            (sign, two_digits(h1, h2)?, two_digits(m1, m2)?)
        }
        _ => return None,
    };
    let seconds = (i32::from(hours) * 60 + i32::from(minutes)) * 60;
    (hours < 24 && minutes < 60).then_some(if sign == b'-' { -seconds } else { seconds })
}

/// `09:30:00` with any fraction of a second, and what follows it.
#[inline(always)]
pub fn time_of_day(cell: &[u8]) -> Option<(Time, &[u8])> {
    let [h1, h2, b':', m1, m2, b':', s1, s2, ref rest @ ..] = *cell else { return None };
    let (mut nanoseconds, mut rest) = (0, rest);
    if let [b'.', fraction @ ..] = rest {
        let len = fraction.iter().take(9).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = Some(&fraction[..len]).filter(|digits| !digits.is_empty())?;
        nanoseconds = digits.iter().fold(0, |all, digit| all * 10 + i32::from(digit - b'0'));
        (nanoseconds, rest) = (nanoseconds * 10i32.pow(9 - len as u32), &fraction[len..]);
    }
    let (hour, minute, second) = (two_digits(h1, h2)?, two_digits(m1, m2)?, two_digits(s1, s2)?);
    Some((Time::new(hour, minute, second, nanoseconds).ok()?, rest))
}

#[inline(always)]
fn two_digits(tens: u8, units: u8) -> Option<i8> {
    let (tens, units) = (tens.wrapping_sub(b'0'), units.wrapping_sub(b'0'));
    ((tens < 10) & (units < 10)).then(|| (tens * 10 + units) as i8)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::text::key::date::DateFormat;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn it_agrees_with_strftime(
            cell in "[12][09][0-9]{2}-[01][0-3]-[0-3][0-9]([ T][0-2][0-9]:[0-6][0-9]:[0-5][0-9](\\.[0-9]{1,9})?(Z|[+-][01][0-9](:[03]0)?)?)?",
        ) {
            let slow = DateFormat::Plain.spelling(cell.as_bytes()).map(|(_, moment)| moment);
            let quick = Moment::parse(cell.as_bytes());
            prop_assert_eq!(quick.and_then(Moment::in_utc), slow);
            let since_1970 = |it: DateTime| it.duration_since(Date::constant(1970, 1, 1).into()).as_nanos();
            prop_assert_eq!(quick.map(Moment::nanoseconds), slow.map(since_1970));
        }
    }
}
