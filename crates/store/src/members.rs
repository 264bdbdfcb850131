//! Reads the members of a gzip or bzip2 file one after another.

use std::io::{self, BufRead, BufReader, Read};
use std::mem;

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;

use crate::Reader;

pub(crate) type Stored = BufReader<Reader>;

/// The decoder of the current member, which reads nothing beyond it. Unlike the crates' own
/// decoders for many members, this allows padding after each.
#[expect(clippy::large_enum_variant, reason = "there is one for each open file")]
pub(crate) enum Members {
    Gzip(GzDecoder<Stored>),
    Bzip2(BzDecoder<Stored>),
    Ended,
}

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (length, stored) = match self {
                Self::Gzip(member) => (member.read(buffer)?, member.get_mut()),
                Self::Bzip2(member) => (member.read(buffer)?, member.get_mut()),
                Self::Ended => return Ok(0),
            };
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let has_more = skip_padding(stored)?;
            *self = match mem::replace(self, Self::Ended) {
                Self::Gzip(ended) if has_more => Self::Gzip(GzDecoder::new(ended.into_inner())),
                Self::Bzip2(ended) if has_more => Self::Bzip2(BzDecoder::new(ended.into_inner())),
                _ => Self::Ended,
            };
        }
    }
}

/// Passes over the zeros with which tapes, `dd conv=sync` and `tar` fill a last block. Returns
/// whether anything follows them.
pub(crate) fn skip_padding(stored: &mut Stored) -> io::Result<bool> {
    loop {
        let bytes = stored.fill_buf()?;
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
        if zeros == 0 {
            return Ok(!bytes.is_empty());
        }
        stored.consume(zeros);
    }
}
