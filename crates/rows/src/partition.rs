//! Hadoop's hashes, bit for bit. They decide which part a key is in, under every runner.

use crate::buffer::Buffer;
use crate::bytes::Piece;
use crate::escape::{escape_key, is_plain_key};

/// KeyFieldBasedPartitioner's hash of one field.
#[inline]
pub fn key_field_hash(field: &[u8]) -> i32 {
    if field.is_ascii() { extend(0, field) } else { extend(0, as_java_text(field).as_bytes()) }
}

/// `Text.hashCode`, which the default partitioner uses.
#[inline]
pub fn text_hash(key: &[u8]) -> i32 {
    extend(1, key)
}

#[inline]
pub fn of_hash(hash: i32, reducers: usize) -> usize {
    (hash & i32::MAX) as usize % reducers
}

/// The reducer that Hadoop's `KeyFieldBasedPartitioner` sends `key` to.
pub fn partition_of(key: &[u8], reducers: usize) -> usize {
    if is_plain_key(Piece::new(key)) {
        return of_hash(key_field_hash(key), reducers);
    }
    let mut escaped = Buffer::default();
    escape_key(key, &mut escaped);
    of_hash(key_field_hash(escaped.bytes()), reducers)
}

#[inline]
pub fn extend(hash: i32, bytes: &[u8]) -> i32 {
    bytes.iter().fold(hash, |hash, &byte| step(hash, byte.cast_signed().into()))
}

#[inline]
pub fn step(hash: i32, unit: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(unit)
}

/// Decodes as Java does. It differs from Rust's lossy decoding in one respect: an encoded
/// surrogate, or the first two bytes of one, is a single U+FFFD.
pub fn as_java_text(mut bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text.push_str(chunk.valid());
        bytes = &bytes[chunk.valid().len()..];
        let malformed = match bytes {
            [] => break,
            [0xED, 0xA0..=0xBF, 0x80..=0xBF, ..] => 3,
            [0xED, 0xA0..=0xBF, ..] => 2,
            _ => chunk.invalid().len(),
        };
        text.push(char::REPLACEMENT_CHARACTER);
        bytes = &bytes[malformed..];
    }
    text.into()
}
