//! Knows files that are not tables of text by their first bytes.

use bstr::ByteSlice;
use encoding_rs::Encoding;
use memchr::memchr2;
use mrjoin_rows::{Result, bail};

use super::scan::BOM;

/// How much of a file is searched for bytes that text does not have.
const SEARCHED_BYTES: usize = 4096;
const EXPORT: &str = "export the table as CSV";

/// Refuses the formats that have a signature. `head` has yet to be converted to UTF-8.
pub(crate) fn check(head: &[u8], expects_utf16: bool) -> Result<()> {
    let unpack = |tool| format!("unpack it with `{tool}`, or give the file to `mrjoin join`");
    let export = || EXPORT.to_owned();
    // Without a byte-order mark, UTF-16 shows as a NUL beside each of its first characters.
    let first_line = &head[..memchr2(b'\n', b'\r', head).unwrap_or(head.len()).min(8)];
    let nul_at =
        |parity| (0..first_line.len()).all(|at| (first_line[at] == 0) == (at % 2 == parity));
    let looks_utf16 = Encoding::for_bom(head).is_some_and(|(_, len)| len != BOM.len())
        || (first_line.len() >= 6 && (nul_at(0) || nul_at(1)));
    let is_binary = || head.iter().take(SEARCHED_BYTES).any(|byte| matches!(byte, 0 | 4..=8));
    let (kind, remedy) = match head {
        [0x1f, 0x8b, 8, ..] => ("gzip data", unpack("gzip -dc")),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..] => ("bzip2 data", unpack("bzip2 -dc")),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ("zstd data", unpack("zstd -dc")),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => ("xz data", "unpack it with `xz -dc`".to_owned()),
        [4, 0x22, 0x4d, 0x18, ..] => ("lz4 data", "unpack it with `lz4 -dc`".to_owned()),
        [0x78, 0x9c, ..] => ("deflate data", "unpack it with `hadoop fs -text`".to_owned()),
        _ if head.get(257..263).is_some_and(|it| it == b"ustar\0" || it == b"ustar ")
            && is_binary() =>
        {
            ("a tar archive", "unpack it with `tar -xf`, and give the file or folder".to_owned())
        }
        [b'P', b'K', 3, 4, ..] => ("a spreadsheet (xlsx, ods) or zip archive", export()),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("a spreadsheet (xls)", export()),
        [b'P', b'A', b'R', b'1', 0x15, ..] => ("a Parquet file", export()),
        [b'O', b'R', b'C', ..] if is_binary() => ("an ORC file", export()),
        [b'O', b'b', b'j', 1, ..] if head.contains_str("avro.") => ("an Avro file", export()),
        [b'S', b'E', b'Q', 4..=6, ..] => ("a Hadoop SequenceFile", export()),
        _ if head.starts_with(b"ARROW1\0") => ("an Arrow file", export()),
        _ if head.starts_with(b"SQLite format 3\0") => ("a SQLite database", export()),
        _ if head.starts_with(b"%PDF-") => ("a PDF document", export()),
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            ("UTF-32", "convert it to UTF-8".to_owned())
        }
        [0, ..] if looks_utf16 && !expects_utf16 => {
            ("UTF-16", "pass --encoding utf-16be".to_owned())
        }
        _ if looks_utf16 && !expects_utf16 => ("UTF-16", "pass --encoding utf-16".to_owned()),
        [_, ..] if expects_utf16 && !looks_utf16 && !head.contains(&0) => (
            "not UTF-16",
            "give every file of a side one encoding, and check --encoding".to_owned(),
        ),
        _ => return Ok(()),
    };
    bail!("this is {kind}: {remedy}")
}

/// Refuses what only its looks give away, so the user may overrule it.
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
    let kind = match () {
        () if is_binary(start) => "binary data",
        () if opens(&["{\""]) && first_line().ends_with(b"}") => "JSON lines",
        () if opens(&["{\"", "[{\""]) && !first_line().contains(&b'\t') => "JSON",
        () if opens(&["<?xml", "<!doctype", "<html", "<table"]) => "XML or HTML",
        () => return Ok(()),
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
    let kinds = controls.fold(0u32, |seen, byte| seen | 1 << byte).count_ones();
    let is_utf8 = || str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none());
    let nuls = || start.iter().filter(|&&byte| byte == 0).count();
    kinds >= 3
        || (kinds == 2 && !is_utf8())
        || start.starts_with(b"\0\0")
        || (kinds > 0 && start.len() >= 64 && nuls() * 2 > start.len())
}
