//! Days since 1970 and Gregorian dates, for any year. `jiff` ends at the year 9999, and is slower.
//!
//! Both ways count years that start in March, so that the leap day comes last.

const DAYS_IN_400_YEARS: i64 = 146_097;
/// From 1 March of the year 0.
const DAYS_TO_1970: i64 = 719_468;

#[inline(always)]
pub fn days_from_civil(year: i64, month: i64, day: i64) -> i64 {
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    let (era, year) = (year.div_euclid(400), year.rem_euclid(400) as u32);
    let days = year * 365 + year / 4 - year / 100 + (153 * month as u32 + 2) / 5;
    era * DAYS_IN_400_YEARS + i64::from(days) + day - 1 - DAYS_TO_1970
}

/// The year, the month and the day.
#[inline(always)]
pub fn civil_from_days(days: i64) -> (i64, u8, u8) {
    let days = days + DAYS_TO_1970;
    let (era, day) =
        (days.div_euclid(DAYS_IN_400_YEARS), days.rem_euclid(DAYS_IN_400_YEARS) as u32);
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (year * 365 + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    let day = day - (153 * month + 2) / 5 + 1;
    let (year, month) = if month < 10 { (year, month + 3) } else { (year + 1, month - 9) };
    (era * 400 + i64::from(year), month as u8, day as u8)
}

#[cfg(test)]
mod tests {
    use jiff::civil::Date;

    use super::*;

    #[test]
    fn both_ways_agree_with_jiff() {
        for days in (-4_000_000..2_900_000).step_by(97) {
            let date = Date::constant(1970, 1, 1) + jiff::Span::new().days(days);
            let (year, month, day) = (i64::from(date.year()), date.month() as u8, date.day() as u8);
            assert_eq!(civil_from_days(days), (year, month, day));
            assert_eq!(days_from_civil(year, month.into(), day.into()), days);
        }
    }
}
