//! Refuses files whose first bytes show that they are not tables of text.

use bstr::ByteSlice;
use encoding_rs::{Encoding, UTF_8};
use memchr::memchr2;
use mrjoin_rows::{Result, bail};
use mrjoin_store::Magic;

use super::scan::BOM;

/// How much of a file is searched for bytes that text does not have.
const SEARCHED_BYTES: usize = 4096;
const TO_JOIN: &str = "only `mrjoin` reads it, as a file, and apart from files of text";
const EXPORT: &str = "export the table as CSV";

/// Refuses a file that has a magic number, or that is not in the expected encoding. `head` has yet
/// to be converted to UTF-8.
pub(crate) fn check(head: &[u8], expects_utf16: bool) -> Result<()> {
    let problem = Magic::of(head).map(describe).or_else(|| wrong_encoding(head, expects_utf16));
    match problem {
        Some((kind, remedy)) => bail!("this is {kind}: {remedy}"),
        None => Ok(()),
    }
}

/// A format's name, and what to do with such a file.
fn describe(magic: Magic) -> (&'static str, &'static str) {
    match magic {
        Magic::Gzip => {
            ("gzip data", "unpack it with `gzip -dc`, or give the file to `mrjoin join`")
        }
        Magic::Bzip2 => {
            ("bzip2 data", "unpack it with `bzip2 -dc`, or give the file to `mrjoin join`")
        }
        Magic::Zstd => {
            ("zstd data", "unpack it with `zstd -dc`, or give the file to `mrjoin join`")
        }
        Magic::Xz => ("xz data", "unpack it with `xz -dc`"),
        Magic::Lz4 => ("lz4 data", "unpack it with `lz4 -dc`"),
        Magic::Snappy => ("snappy data", TO_JOIN),
        Magic::Deflate => ("deflate data", "unpack it with `hadoop fs -text`"),
        Magic::Tar => ("a tar archive", "unpack it with `tar -xf`, and give the file or folder"),
        Magic::Zip => ("a spreadsheet (xlsx, ods) or zip archive", EXPORT),
        Magic::Xls => ("a spreadsheet (xls)", EXPORT),
        Magic::Parquet => ("a Parquet file", TO_JOIN),
        Magic::Orc => ("an ORC file", TO_JOIN),
        Magic::Avro => ("an Avro file", TO_JOIN),
        Magic::SequenceFile => ("a Hadoop SequenceFile", EXPORT),
        Magic::Arrow => ("an Arrow file", EXPORT),
        Magic::Sqlite => ("a SQLite database", EXPORT),
        Magic::Pdf => ("a PDF document", EXPORT),
    }
}

/// What the encoding is instead of the expected one, and what to do about it.
fn wrong_encoding(head: &[u8], expects_utf16: bool) -> Option<(&'static str, &'static str)> {
    if head.starts_with(b"\xff\xfe\0\0") || head.starts_with(b"\0\0\xfe\xff") {
        return Some(("UTF-32", "convert it to UTF-8"));
    }
    match (looks_like_utf16(head), expects_utf16) {
        (true, false) if head.starts_with(b"\0") => Some(("UTF-16", "pass --encoding utf-16be")),
        (true, false) => Some(("UTF-16", "pass --encoding utf-16")),
        (false, true) if !head.is_empty() && !head.contains(&0) => {
            Some(("not UTF-16", "give every file of a side one encoding, and check --encoding"))
        }
        _ => None,
    }
}

fn looks_like_utf16(head: &[u8]) -> bool {
    if Encoding::for_bom(head).is_some_and(|(encoding, _)| encoding != UTF_8) {
        return true;
    }
    // Without a byte-order mark, UTF-16 shows as a NUL beside each of its first characters.
    let start = &head[..memchr2(b'\n', b'\r', head).unwrap_or(head.len()).min(8)];
    let has_nuls_at = |parity| (0..start.len()).all(|at| (start[at] == 0) == (at % 2 == parity));
    start.len() >= 6 && (has_nuls_at(0) || has_nuls_at(1))
}

/// Refuses binary data, JSON and markup. Unlike [`check`] this is a guess, so the user can overrule it.
pub(crate) fn check_is_table(head: &[u8]) -> Result<()> {
    let head = head.strip_prefix(BOM).unwrap_or(head);
    let start = &head[..head.len().min(SEARCHED_BYTES)];
    let opening: Vec<u8> = start
        .iter()
        .filter(|it| !it.is_ascii_whitespace())
        .take(16)
        .map(u8::to_ascii_lowercase)
        .collect();
    let opens = |marks: &[&str]| marks.iter().any(|mark| opening.starts_with(mark.as_bytes()));
    let first_line = || head.trim_ascii_start().lines().next().unwrap_or_default().trim_ascii();
    let kind = if is_binary(start) {
        "binary data"
    } else if opens(&["{\""]) && first_line().ends_with(b"}") {
        bail!(
            "this looks like JSON lines, not a table of text: `mrjoin` reads those with --input-format jsonl; pass --input-format text if it is one"
        )
    } else if opens(&["{\"", "[{\""]) && !first_line().contains(&b'\t') {
        "JSON"
    } else if opens(&["<?xml", "<!doctype", "<html", "<table"]) {
        "XML or HTML"
    } else {
        return Ok(());
    };
    bail!(
        "this looks like {kind}, not a table of text: {EXPORT}, or pass --input-format text if it \
         is one"
    )
}

/// Text may have a stray control byte, but not several kinds of them. Hive's separators, the
/// ASCII separators and a terminal's escape do not count.
fn is_binary(start: &[u8]) -> bool {
    let controls = start.iter().filter(|byte| matches!(byte, 0 | 4..=8 | 0x0e..=0x1a));
    // One bit for each control byte that occurs.
    let kinds = controls.fold(0u32, |seen, byte| seen | 1 << byte).count_ones();
    let is_utf8 = || str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none());
    let nuls = || start.iter().filter(|&&byte| byte == 0).count();
    kinds >= 3
        || (kinds == 2 && !is_utf8())
        || start.starts_with(b"\0\0")
        || (kinds > 0 && start.len() >= 64 && nuls() * 2 > start.len())
}
