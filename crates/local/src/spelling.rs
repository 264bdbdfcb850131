//! Finds keys that differ only in how they are spelled.

use bstr::ByteSlice;
use mrjoin_table::fields::unquote;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Difference {
    Case,
    LeadingZeros,
    CaseAndLeadingZeros,
    Quotes,
    Date,
    Number,
    Punctuation,
}

impl Difference {
    /// How two parts of keys with the same [`essence`] differ.
    pub fn between(one: &[u8], other: &[u8]) -> Self {
        let unpadded = |part: &[u8]| part.trim_start_with(|character| character == '0').to_vec();
        let upper = |part: &[u8]| part.to_str_lossy().to_uppercase();
        if upper(one) == upper(other) {
            Self::Case
        } else if unpadded(one) == unpadded(other) {
            Self::LeadingZeros
        } else if upper(&unpadded(one)) == upper(&unpadded(other)) {
            Self::CaseAndLeadingZeros
        } else if unquote(one) == unquote(other) {
            Self::Quotes
        } else if date(one).is_some() && date(other).is_some() {
            Self::Date
        } else if number(one).is_some() && number(other).is_some() {
            Self::Number
        } else {
            Self::Punctuation
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::Case => "some keys differ only in letter case; --ignore-case would match them",
            Self::LeadingZeros => {
                "some keys differ only in leading zeros; --ignore-leading-zeros would match them"
            }
            Self::CaseAndLeadingZeros => {
                "some keys differ only in case and zeros; --ignore-case --ignore-leading-zeros would match them"
            }
            Self::Quotes => "some keys differ only in quotes; --quotes would match them",
            Self::Date => {
                "the sides seem to spell dates differently, and keys match only as written"
            }
            Self::Number => {
                "the sides seem to spell numbers differently, and keys match only as written"
            }
            Self::Punctuation => {
                "some keys differ only in spaces, quotes or punctuation, and keys match only as written"
            }
        }
    }
}

/// Appends what is left of `part` when its spelling is taken away.
pub fn essence(part: &[u8], out: &mut Vec<u8>) {
    if let Some(date) = date(part) {
        return out.extend(date.map(u32::to_le_bytes).as_flattened());
    }
    // Most keys are plain digits, and there are many to look at.
    if part.iter().all(u8::is_ascii_digit) {
        return out.extend(part.iter().skip_while(|&&byte| byte == b'0'));
    }
    if let Some(number) = number(part) {
        return out.extend(number);
    }
    let start = out.len();
    let mut after_gap = false;
    for (from, to, character) in part.char_indices() {
        if character == char::REPLACEMENT_CHARACTER {
            out.extend(&part[from..to]);
        } else if !character.is_alphanumeric() {
            after_gap = true;
            continue;
        } else if character != '0' || out.len() > start {
            // `1-23` is not `12-3`.
            if after_gap
                && character.is_ascii_digit()
                && out[start..].last().is_some_and(u8::is_ascii_digit)
            {
                out.push(b' ');
            }
            character
                .to_uppercase()
                .for_each(|upper| out.extend(upper.encode_utf8(&mut [0; 4]).bytes()));
        }
        after_gap = false;
    }
}

/// The year in two digits, and the month and day in either order.
fn date(part: &[u8]) -> Option<[u32; 3]> {
    const MONTHS: [&[u8]; 12] = [
        b"jan", b"feb", b"mar", b"apr", b"may", b"jun", b"jul", b"aug", b"sep", b"oct", b"nov",
        b"dec",
    ];
    if !(6..=30).contains(&part.len()) {
        return None;
    }
    let value = |word: &[u8]| match word.first()? {
        b'0'..=b'9' => word.to_str().ok()?.parse::<u32>().ok(),
        _ => Some(
            MONTHS
                .iter()
                .position(|month| word.get(..3).is_some_and(|it| it.eq_ignore_ascii_case(month)))?
                as u32
                + 1,
        ),
    };
    let mut words = part
        .split(|&byte| !byte.is_ascii_alphanumeric() || byte == b'T')
        .filter(|word| !word.is_empty());
    let [year, one, other] = match (value(words.next()?)?, words.next()) {
        (compact @ 19_000_101..=20_991_231, None) => {
            [compact / 10_000, compact / 100 % 100, compact % 100]
        }
        (_, None) => return None,
        (first @ 1000.., Some(second)) => [first, value(second)?, value(words.next()?)?],
        (first, Some(second)) => [value(words.next()?)?, first, value(second)?],
    };
    let is_midnight = words.all(|word| word.iter().all(|byte| b"0Z".contains(byte)));
    let (low, high) = (one.min(other), one.max(other));
    (is_midnight && (1..=12).contains(&low) && high <= 31).then_some([year % 100, low, high])
}

/// The shortest spelling of a number that may have a sign, separators or a fraction.
fn number(part: &[u8]) -> Option<Vec<u8>> {
    let digits = part.strip_prefix(b"+").or(part.strip_prefix(b"-")).unwrap_or(part);
    if !digits.first()?.is_ascii_digit()
        || !digits.iter().all(|byte| b"0123456789.,' eE+".contains(byte))
    {
        return None;
    }
    if digits.find_byteset(b"eE").is_some() {
        return Some(
            part.to_str()
                .ok()?
                .parse::<f64>()
                .ok()
                .filter(|it| it.is_finite())?
                .to_string()
                .into_bytes(),
        );
    }
    // Three digits after a comma, or after a second point, are a group of thousands.
    let point = digits.rfind_byteset(b".,").filter(|&at| {
        digits.len() - at != 4 || digits[at] == b'.' && !digits[..at].contains(&b'.')
    });
    let (whole, fraction) = digits.split_at(point.unwrap_or(digits.len()));
    let mut shortest = part[..usize::from(part[0] == b'-')].to_vec();
    shortest.extend(
        whole.iter().filter(|byte| byte.is_ascii_digit()).skip_while(|&&byte| byte == b'0'),
    );
    if let [_, fraction @ ..] = fraction.trim_end_with(|character| character == '0')
        && !fraction.is_empty()
    {
        shortest.push(b'.');
        shortest.extend(fraction);
    }
    Some(shortest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(one: &str, other: &str) -> Option<Difference> {
        let [first, second] = [one, other].map(|part| {
            let mut out = Vec::new();
            essence(part.as_bytes(), &mut out);
            out
        });
        (first == second).then(|| Difference::between(one.as_bytes(), other.as_bytes()))
    }

    #[test]
    fn differences_are_named() {
        for (one, other, expected) in [
            ("zürich", "ZÜRICH", Some(Difference::Case)),
            ("00042", "42", Some(Difference::LeadingZeros)),
            ("04g", "4G", Some(Difference::CaseAndLeadingZeros)),
            ("2018-01-31", "20180131", Some(Difference::Date)),
            ("31/1/2018", "2018-01-31T00:00:00Z", Some(Difference::Date)),
            ("31-Jan-18", "01/31/2018", Some(Difference::Date)),
            ("1200.0", "1,200", Some(Difference::Number)),
            ("1.5", "1,50", Some(Difference::Number)),
            ("1.2e3", "1200", Some(Difference::Number)),
            ("A\u{a0}1", "\"A-1\"", Some(Difference::Punctuation)),
            ("-1", "1", None),
            ("1.5", "15", None),
            ("1-23", "12-3", None),
            ("2018-01-31 12:00", "2018-01-31", None),
        ] {
            assert_eq!(compare(one, other), expected, "{one} {other}");
        }
    }
}
