//! Finds keys that differ only in how they are spelled.

use bstr::ByteSlice;
use mrjoin_formats::text::fields::unquote;
use mrjoin_formats::text::key::{date, number};
use mrjoin_rows::side::Sides;
use mrjoin_rows::strings::excerpt;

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
            Self::Date => "some keys are dates in two spellings; --key-type date would match them",
            Self::Number => {
                "some keys are numbers in two spellings; --key-type number would match them"
            }
            Self::Punctuation => {
                "some keys differ only in spaces, units or punctuation, which must be written alike"
            }
        }
    }
}

/// A key as each side spells it, for a message.
pub fn show_pair(keys: Sides<&[u8]>) -> String {
    format!("station {}, record {}", excerpt(keys.left), excerpt(keys.right))
}

/// Appends what is left of `part` when its spelling is taken away.
pub fn essence(part: &[u8], out: &mut Vec<u8>) {
    // Most keys are plain digits, and there are many to look at.
    if part.iter().all(u8::is_ascii_digit) {
        return out.extend(part.iter().skip_while(|&&byte| byte == b'0'));
    }
    if let Some(value) = date(part).or_else(|| number(without_unit(part))) {
        return out.extend(value);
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
            let follows_digit = out[start..].last().is_some_and(u8::is_ascii_digit);
            if after_gap && follows_digit && character.is_ascii_digit() {
                out.push(b' ');
            }
            match u8::try_from(character) {
                Ok(ascii @ ..0x80) => out.push(ascii.to_ascii_uppercase()),
                _ => out.extend(character.to_uppercase().to_string().bytes()),
            }
        }
        after_gap = false;
    }
}

/// `5` for `$5`, `5%` or `5 kg`.
fn without_unit(part: &[u8]) -> &[u8] {
    let part = part.trim_with(|character| "$£€¥% ".contains(character));
    let Some((amount, unit)) = part.rsplit_once_str(" ") else { return part };
    if unit.len() <= 3 && unit.iter().all(u8::is_ascii_lowercase) { amount } else { part }
}

fn date(part: &[u8]) -> Option<Vec<u8>> {
    let may_be_date = part.len() >= 6 && (part[0].is_ascii_digit() || part.contains(&b' '));
    if may_be_date { date::parse_any(part).map(date::spell) } else { None }
}

fn number(part: &[u8]) -> Option<Vec<u8>> {
    let may_be_number =
        part.last().is_some_and(u8::is_ascii_digit) && !part[0].is_ascii_alphabetic();
    if may_be_number { number::parse_any(part).map(Into::into) } else { None }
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
            ("2013-11-03", "2013-03-11", None),
            ("31/1/2018", "2018-01-31T00:00:00Z", Some(Difference::Date)),
            ("31-Jan-18", "01/31/2018", Some(Difference::Date)),
            ("1200.0", "1,200", Some(Difference::Number)),
            ("1.5", "1,50", Some(Difference::Number)),
            ("1.2e3", "1200", Some(Difference::Number)),
            ("A\u{a0}1", "\"A-1\"", Some(Difference::Punctuation)),
            ("$1.50", "1.5", Some(Difference::Punctuation)),
            ("-1", "1", None),
            ("1.5", "15", None),
            ("1-23", "12-3", None),
            ("2018-01-31 12:00", "2018-01-31", None),
        ] {
            assert_eq!(compare(one, other), expected, "{one} {other}");
        }
    }
}
