//! The escapes of shuffle lines and prepared parts, which keep a row on one line.
//!
//! US (0x1F) is the escape: a control byte is written as US and that byte plus 64. No printable
//! byte is ever escaped, and escaped keys sort as the keys do.

use memchr::{memchr, memchr3};

use crate::buffer::Buffer;
use crate::bytes::{Controls, Piece};
use crate::error::{Context, Result};

pub const ESCAPE: u8 = 0x1f;

#[inline(always)]
pub fn is_plain_key(key: Piece) -> bool {
    !key.holds(Controls)
}

#[inline(always)]
pub fn is_plain_value(value: Piece) -> bool {
    !value.holds(&[b'\n', b'\r', ESCAPE])
}

pub fn escape_key(key: &[u8], out: &mut Buffer) {
    escape(key, |byte| byte < b' ', out);
}

pub fn escape_value(mut value: &[u8], out: &mut Buffer) {
    while let Some(at) = memchr3(b'\n', b'\r', ESCAPE, value) {
        out.extend(&value[..at]);
        push_escaped(value[at], out);
        value = &value[at + 1..];
    }
    out.extend(value);
}

fn push_escaped(byte: u8, out: &mut Buffer) {
    out.push_after([ESCAPE, byte + 64], []);
}

pub fn escape(bytes: &[u8], is_special: impl Fn(u8) -> bool, out: &mut Buffer) {
    for part in bytes.split_inclusive(|&byte| is_special(byte)) {
        match part.split_last() {
            Some((&last, plain)) if is_special(last) => {
                out.extend(plain);
                push_escaped(last, out);
            }
            _ => out.extend(part),
        }
    }
}

pub fn unescape(mut bytes: &[u8], out: &mut Buffer) -> Result<()> {
    while let Some(at) = memchr(ESCAPE, bytes) {
        let code = bytes.get(at + 1).filter(|code| (64..96).contains(*code));
        out.extend(&bytes[..at]);
        out.push_byte(code.context("the line has an escape that no mapper writes")? - 64);
        bytes = &bytes[at + 2..];
    }
    out.extend(bytes);
    Ok(())
}
