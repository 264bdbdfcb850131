//! The compressions that are read but never written.

use std::io::{self, BufRead, BufReader, Read, Seek};

use flate2::CrcReader;
use flate2::bufread::{DeflateDecoder, ZlibDecoder};
use zip::{CompressionMethod, ZipArchive};

use crate::Reader;
use crate::refill::refilled;

/// Far more than Hadoop's buffers, which have 256 KB by default.
const MOST_BLOCK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Xz,
    /// An archive of one file.
    Zip,
    Deflate,
    /// These two are in Hadoop's blocks.
    Snappy,
    Lz4,
    /// These two are as the `snzip` and `lz4` tools write them.
    SnappyFrames,
    Lz4Frames,
}

impl Packing {
    pub(crate) const BY_NAME: [Self; 5] =
        [Self::Xz, Self::Zip, Self::Deflate, Self::Snappy, Self::Lz4];

    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Xz => ".xz",
            Self::Zip => ".zip",
            Self::Deflate => ".deflate",
            Self::Snappy | Self::SnappyFrames => ".snappy",
            Self::Lz4 | Self::Lz4Frames => ".lz4",
        }
    }

    pub fn name(self) -> &'static str {
        &self.extension()[1..]
    }

    pub fn is_known_to_hadoop(self) -> bool {
        matches!(self, Self::Deflate | Self::Snappy | Self::Lz4)
    }

    pub(crate) fn decode(self, mut stored: BufReader<Reader>) -> io::Result<Reader> {
        Ok(match self {
            Self::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(stored)),
            // The list of an archive's files is at its end.
            Self::Zip => {
                let mut copy = tempfile::tempfile()?;
                io::copy(&mut stored, &mut copy)?;
                unzip(BufReader::new(copy))?
            }
            Self::Deflate => inflate(stored),
            Self::Snappy => {
                hadoop_blocks(
                    stored,
                    |from, to| Ok(snap::raw::Decoder::new().decompress(from, to)?),
                )
            }
            Self::Lz4 => hadoop_blocks(stored, |from, to| {
                lz4_flex::block::decompress_into(from, to).map_err(invalid)
            }),
            Self::SnappyFrames => Box::new(snap::read::FrameDecoder::new(stored)),
            Self::Lz4Frames => lz4_frames(stored),
        })
    }
}

fn invalid(error: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error.to_string())
}

/// Any number of zlib streams, one after another.
fn inflate(stored: BufReader<Reader>) -> Reader {
    let mut decoder = ZlibDecoder::new(stored);
    refilled(move |bytes| {
        if decoder.by_ref().take(1 << 18).read_to_end(bytes)? > 0 {
            return Ok(true);
        }
        let rest = std::mem::replace(
            decoder.get_mut(),
            BufReader::with_capacity(0, Box::new(io::empty())),
        );
        decoder.reset(rest);
        Ok(!decoder.get_mut().fill_buf()?.is_empty())
    })
}

/// The decoder takes a file that is cut between two blocks for a whole one, so its end is watched.
fn lz4_frames(stored: BufReader<Reader>) -> Reader {
    struct MustGoOn(BufReader<Reader>);
    impl Read for MustGoOn {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            match self.0.read(buffer)? {
                0 if !buffer.is_empty() => Err(invalid("the file ends within a frame")),
                length => Ok(length),
            }
        }
    }
    let mut decoder = lz4_flex::frame::FrameDecoder::new(MustGoOn(stored));
    refilled(move |bytes| {
        bytes.extend(decoder.fill_buf()?);
        decoder.consume(bytes.len());
        Ok(!bytes.is_empty() || !decoder.get_mut().0.fill_buf()?.is_empty())
    })
}

/// A block is its length, and then chunks that each start with their compressed length.
fn hadoop_blocks(
    mut stored: BufReader<Reader>,
    decompress: fn(&[u8], &mut [u8]) -> io::Result<usize>,
) -> Reader {
    fn length(stored: &mut impl Read) -> io::Result<usize> {
        let mut bytes = [0; 4];
        stored.read_exact(&mut bytes)?;
        let length = u32::from_be_bytes(bytes) as usize;
        if length <= MOST_BLOCK_BYTES { Ok(length) } else { Err(invalid("a block is too long")) }
    }
    let mut chunk = Vec::new();
    refilled(move |block| {
        if stored.fill_buf()?.is_empty() {
            return Ok(false);
        }
        block.resize(length(&mut stored)?, 0);
        let mut filled = 0;
        while filled < block.len() {
            chunk.resize(length(&mut stored)?, 0);
            stored.read_exact(&mut chunk)?;
            filled += decompress(&chunk, &mut block[filled..])?;
        }
        Ok(true)
    })
}

/// The one file in an archive, apart from those that macOS adds.
pub(crate) fn unzip(stored: impl BufRead + Seek + Send + 'static) -> io::Result<Reader> {
    let mut archive = ZipArchive::new(stored)?;
    let mut files = Vec::new();
    for (index, name) in archive.file_names().enumerate() {
        let name = name?;
        if !(name.ends_with('/') || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store")) {
            files.push(index);
        }
    }
    let unsupported = |what: String| {
        io::Error::new(io::ErrorKind::Unsupported, format!("{what}; unpack it first"))
    };
    let [index] = files[..] else {
        return Err(unsupported(format!("the zip archive holds {} files, not one", files.len())));
    };
    let file = archive.by_index_raw(index)?;
    let (method, length, crc, start) =
        (file.compression(), file.compressed_size(), file.crc32(), file.data_start());
    if file.encrypted() || ![CompressionMethod::STORE, CompressionMethod::DEFLATE].contains(&method)
    {
        return Err(unsupported(
            "the zip archive is encrypted, or has an unusual compression".into(),
        ));
    }
    drop(file);
    let mut stored = archive.into_inner();
    stored.seek(io::SeekFrom::Start(start.ok_or_else(|| invalid("the file has no data"))?))?;
    let stored = stored.take(length);
    let contents: Reader = if method == CompressionMethod::STORE {
        Box::new(stored)
    } else {
        Box::new(DeflateDecoder::new(stored))
    };
    let mut contents = CrcReader::new(contents);
    Ok(refilled(move |bytes| match contents.by_ref().take(1 << 18).read_to_end(bytes)? {
        0 if contents.crc().sum() != crc => Err(invalid("the checksum is wrong")),
        length => Ok(length > 0),
    }))
}
