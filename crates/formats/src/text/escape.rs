//! Backslash escapes.

use memchr::memchr_iter;

use super::dialect::{Dialect, Escape, Flaw, is_padding};

/// The value of a field in a dialect with escapes, and what is wrong with it.
pub(crate) fn read(field: &[u8], dialect: &Dialect) -> (Vec<u8>, Option<Flaw>) {
    let is_quoted = dialect.quotes && field.starts_with(b"\"");
    if field == br"\N" || !(is_quoted || dialect.escape == Escape::Everywhere) {
        return (field.to_vec(), None);
    }
    let (mut value, mut flaw) = (Vec::with_capacity(field.len()), None);
    let mut rest = &field[usize::from(is_quoted)..];
    loop {
        let (byte, after) = match rest {
            [] => return (value, flaw),
            [b'\\', code, after @ ..] if let Some(byte) = meaning(*code, dialect) => (byte, after),
            [b'"', b'"', after @ ..] if is_quoted => (b'"', after),
            [b'"', after @ ..] if is_quoted && after.iter().copied().all(is_padding) => {
                return (value, flaw);
            }
            [b'"', after @ ..] if is_quoted => {
                value.extend(after);
                return (value, Some(Flaw::TextAfterQuote));
            }
            [byte, after @ ..] => {
                if *byte == b'\\' && dialect.escape == Escape::Everywhere {
                    flaw = Some(Flaw::UnknownEscape);
                }
                (*byte, after)
            }
        };
        value.push(byte);
        rest = after;
    }
}

/// The byte that a backslash and `code` stand for.
fn meaning(code: u8, dialect: &Dialect) -> Option<u8> {
    match (dialect.escape, code) {
        (_, b'"') | (Escape::InQuotes | Escape::Everywhere, b'\\') => Some(code),
        (Escape::Everywhere, _) if dialect.shape.joiner() == [code] => Some(code),
        // Hive escapes its separators for arrays and maps as it does the delimiter.
        (Escape::Everywhere, b'\t' | b'\n' | b'\r' | b'\'' | 1..=3) => Some(code),
        (Escape::Everywhere, _) => {
            let at = b"tnr0bfv".iter().position(|&letter| letter == code)?;
            Some(b"\t\n\r\0\x08\x0c\x0b"[at])
        }
        _ => None,
    }
}

/// Whether `bytes` hold a backslash other than that of `\N`, which reads alike in every dialect.
pub fn may_hold_escapes(bytes: &[u8]) -> bool {
    memchr_iter(b'\\', bytes).any(|at| bytes.get(at + 1) != Some(&b'N'))
}

/// Whether `field` has a drive's `:\`, which a writer of escapes would have doubled.
pub(crate) fn is_path(field: &[u8]) -> bool {
    let is_drive = |at: usize| {
        field[at].is_ascii_alphabetic() && (at == 0 || !field[at - 1].is_ascii_alphanumeric())
    };
    (0..field.len()).any(|at| {
        matches!(field[at + 1..], [b':', b'\\', next, ..] if next != b'\\') && is_drive(at)
    })
}

/// Whether the backslashes of an unquoted field are likelier to be escapes than data.
pub fn look_like_escapes(field: &[u8]) -> bool {
    let is_json = field.starts_with(b"{\"") || field.starts_with(b"[\"");
    let (mut rest, mut has_pair, mut has_letter) = (field, false, false);
    while let Some(at) = rest.iter().position(|&byte| byte == b'\\') {
        match rest.get(at + 1) {
            Some(b'\\') => has_pair = true,
            Some(b't' | b'n' | b'r') => has_letter = true,
            _ => return false,
        }
        rest = &rest[at + 2..];
    }
    // Paths and JSON have a `\t` or `\n` of their own, which a writer of escapes would double.
    if has_letter { has_pair || !(is_path(field) || is_json) } else { has_pair }
}
