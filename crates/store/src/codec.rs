//! Compression formats: telling them apart, decoding and encoding.

use std::io::{self, BufReader};
use std::path::Path;

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;

use crate::members::Members;
use crate::zstd_frames::ZstdFrames;
use crate::{FileWriter, Magic, Packing, Reader};

/// How many leading bytes [`Codec::from_magic`] needs.
pub(crate) const MAGIC_LENGTH: usize = 10;

const BUFFER_SIZE: usize = 128 * 1024;

/// On tables this takes half the time of the default level, for a file a few percent larger.
const GZIP_LEVEL: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Plain,
    Gzip,
    Bzip2,
    Zstd,
    ReadOnly(Packing),
    /// A compression or container that this crate cannot open. It is recognised so that its bytes
    /// are never taken for rows.
    Foreign(&'static str),
}

impl Codec {
    pub fn from_extension(path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("gz") => Self::Gzip,
            Some("bz2") => Self::Bzip2,
            Some("zst") => Self::Zstd,
            Some("lzo") => Self::Foreign("lzo"),
            _ => Packing::BY_NAME
                .into_iter()
                .find(|it| extension == it.name())
                .map_or(Self::Plain, Self::ReadOnly),
        }
    }

    /// The format that a file's first bytes announce.
    pub fn from_magic(head: &[u8]) -> Option<Self> {
        match Magic::of(head)? {
            Magic::Gzip => Some(Self::Gzip),
            Magic::Bzip2 => Some(Self::Bzip2),
            Magic::Zstd => Some(Self::Zstd),
            Magic::Xz => Some(Self::ReadOnly(Packing::Xz)),
            Magic::Zip => Some(Self::ReadOnly(Packing::Zip)),
            Magic::Lz4 => Some(Self::ReadOnly(Packing::Lz4Frames)),
            Magic::Snappy => Some(Self::ReadOnly(Packing::SnappyFrames)),
            Magic::Parquet => Some(Self::Plain),
            Magic::SequenceFile => Some(Self::Foreign("SequenceFile")),
            // These are told apart by the reader of the rows, which sees more of the file.
            _ => None,
        }
    }

    /// The ending of such a file's name, with its dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Bzip2 => ".bz2",
            Self::Zstd => ".zst",
            Self::ReadOnly(packing) => packing.extension(),
            Self::Plain | Self::Foreign(_) => "",
        }
    }

    pub(crate) fn decode(self, stored: Reader) -> io::Result<Reader> {
        let buffered = |stored| BufReader::with_capacity(BUFFER_SIZE, stored);
        Ok(match self {
            Self::Plain => stored,
            Self::Gzip => Box::new(Members::Gzip(GzDecoder::new(buffered(stored)))),
            Self::Bzip2 => Box::new(Members::Bzip2(BzDecoder::new(buffered(stored)))),
            Self::Zstd => Box::new(ZstdFrames::new(buffered(stored))?),
            Self::ReadOnly(packing) => packing.decode(buffered(stored))?,
            Self::Foreign(name) => return Err(unsupported(name)),
        })
    }

    pub(crate) fn encode(self, file: Box<dyn FileWriter>) -> io::Result<Box<dyn FileWriter>> {
        Ok(match self {
            Self::Plain => file,
            Self::Gzip => Box::new(Gzip::new(file, flate2::Compression::new(GZIP_LEVEL))),
            Self::Bzip2 => Box::new(Bzip2::new(file, bzip2::Compression::default())),
            Self::Zstd => {
                let mut encoder = Zstd::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Box::new(encoder)
            }
            Self::ReadOnly(packing) => return Err(unsupported(packing.name())),
            Self::Foreign(name) => return Err(unsupported(name)),
        })
    }
}

fn unsupported(name: &str) -> io::Error {
    let message = format!("the {name} format is not supported; use text, gzip, bzip2 or zstd");
    io::Error::new(io::ErrorKind::Unsupported, message)
}

type Gzip = flate2::write::GzEncoder<Box<dyn FileWriter>>;
type Bzip2 = bzip2::write::BzEncoder<Box<dyn FileWriter>>;
type Zstd = zstd::Encoder<'static, Box<dyn FileWriter>>;

impl FileWriter for Gzip {
    fn close(self: Box<Self>) -> io::Result<()> {
        self.finish()?.close()
    }
}

impl FileWriter for Bzip2 {
    fn close(self: Box<Self>) -> io::Result<()> {
        self.finish()?.close()
    }
}

impl FileWriter for Zstd {
    fn close(self: Box<Self>) -> io::Result<()> {
        self.finish()?.close()
    }
}
