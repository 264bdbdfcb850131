//! Users' bytes in messages and job files.

use std::fmt::Write;
use std::ops::RangeInclusive;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize, Serializer};

use crate::error::Result;

const EXCERPT_BYTES: usize = 80;
/// Odd spaces, and marks that have no width or change the direction of text.
const INVISIBLE: [RangeInclusive<char>; 5] = [
    '\u{a0}'..='\u{a0}',
    '\u{2000}'..='\u{200f}',
    '\u{2028}'..='\u{202f}',
    '\u{2060}'..='\u{206f}',
    '\u{feff}'..='\u{feff}',
];

/// `bytes` on one line, with nothing that a terminal would act on.
pub fn printable(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() || INVISIBLE.iter().any(|range| range.contains(&character)) {
                text.extend(character.escape_default());
            } else {
                text.push(character);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// The start of `bytes`, printable and in backticks.
pub fn excerpt(bytes: impl AsRef<[u8]>) -> String {
    let bytes = bytes.as_ref();
    match bytes.char_indices().find(|&(start, ..)| start >= EXCERPT_BYTES) {
        Some((cut, ..)) => format!("`{}...`", printable(&bytes[..cut])),
        None => format!("`{}`", printable(bytes)),
    }
}

/// Bytes that JSON holds as a string, or as an array of numbers where they are not UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Text(pub BString);

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => serializer.serialize_bytes(&self.0),
        }
    }
}

impl<T: AsRef<[u8]> + ?Sized> From<&T> for Text {
    fn from(bytes: &T) -> Self {
        Self(bytes.as_ref().into())
    }
}

impl std::ops::Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn excerpts_hold_no_control_bytes_and_are_short() {
        assert_eq!(excerpt(b"a\x1b[2J\n\xff\"b\""), r#"`a\u{1b}[2J\n\xff"b"`"#);
        assert_eq!(excerpt("北".repeat(100)), format!("`{}...`", "北".repeat(27)));
    }
}
