//! The one table of magic numbers: the first bytes by which a file announces its format.

use memchr::memmem;

/// How much of a file is searched for bytes that text does not have.
const SEARCHED_BYTES: usize = 4096;
/// Where a tar header has its mark.
const TAR_MARK: std::ops::Range<usize> = 257..263;

/// A compression or a file format that is not plain text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Magic {
    Gzip,
    Bzip2,
    Zstd,
    Xz,
    Lz4,
    Snappy,
    Deflate,
    Tar,
    /// Also xlsx and ods spreadsheets, which are zip archives.
    Zip,
    Xls,
    Parquet,
    Orc,
    Avro,
    SequenceFile,
    Arrow,
    Sqlite,
    Pdf,
}

impl Magic {
    /// The format that `head`, the start of a file, announces.
    ///
    /// A mark of printable letters could also begin a row of text, so it counts only together with
    /// other evidence. Ten bytes are enough for the compressions; 4 KB are enough for everything.
    pub fn of(head: &[u8]) -> Option<Self> {
        let is_binary = || head.iter().take(SEARCHED_BYTES).any(|byte| matches!(byte, 0 | 4..=8));
        Some(match head {
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            // After the block size comes the mark of a block, or of the end of an empty stream.
            [b'B', b'Z', b'h', b'1'..=b'9', mark @ ..]
                if mark.starts_with(b"1AY&SY") || mark.starts_with(b"\x17rE8P\x90") =>
            {
                Self::Bzip2
            }
            // The second form is a skippable frame, with which `pzstd` starts a file.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            [0x04, 0x22, 0x4d, 0x18, ..] => Self::Lz4,
            [0xff, 6, 0, 0, b's', b'N', b'a', ..] => Self::Snappy,
            [0x78, 0x9c, ..] => Self::Deflate,
            _ if matches!(head.get(TAR_MARK), Some(b"ustar\0" | b"ustar ")) && is_binary() => {
                Self::Tar
            }
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Self::Xls,
            [b'P', b'A', b'R', b'1', 0x15, ..] => Self::Parquet,
            [b'O', b'R', b'C', ..] if is_binary() => Self::Orc,
            [b'O', b'b', b'j', 1, ..] if memmem::find(head, b"avro.").is_some() => Self::Avro,
            [b'S', b'E', b'Q', 4..=6, ..] => Self::SequenceFile,
            _ if head.starts_with(b"ARROW1\0") => Self::Arrow,
            _ if head.starts_with(b"SQLite format 3\0") => Self::Sqlite,
            _ if head.starts_with(b"%PDF-") => Self::Pdf,
            _ => return None,
        })
    }
}
