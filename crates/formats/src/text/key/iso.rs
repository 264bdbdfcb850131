//! The usual spelling of dates and times, read some fifty times faster than through strftime.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};

/// `2024-01-31`, perhaps with a [time](time_of_day) after a space or a `T`, and an offset after
/// that. The result is in UTC.
#[inline(always)]
pub fn date_time(cell: &[u8]) -> Option<DateTime> {
    let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2, ref rest @ ..] = *cell else { return None };
    let year = i16::from(two_digits(y1, y2)?) * 100 + i16::from(two_digits(y3, y4)?);
    let date = Date::new(year, two_digits(m1, m2)?, two_digits(d1, d2)?).ok()?;
    let [b' ' | b'T', rest @ ..] = rest else { return rest.is_empty().then(|| date.into()) };
    let (time, rest) = time_of_day(rest)?;
    let (sign, hours, minutes) = match *rest {
        [] | [b'Z'] => return Some(date.to_datetime(time)),
        [sign @ (b'+' | b'-'), h1, h2] => (sign, two_digits(h1, h2)?, 0),
        [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] => {
            (sign, two_digits(h1, h2)?, two_digits(m1, m2)?)
        }
        _ => return None,
    };
    let offset = Time::new(hours, minutes, 0, 0).ok()?.duration_since(Time::midnight());
    let offset: SignedDuration = if sign == b'-' { -offset } else { offset };
    date.to_datetime(time).checked_sub(offset).ok()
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
            prop_assert_eq!(date_time(cell.as_bytes()), slow);
        }
    }
}
