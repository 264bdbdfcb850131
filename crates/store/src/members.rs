//! Reads the members of a gzip or bzip2 file one after another.

use std::io::{self, BufRead, BufReader, Read};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;

use crate::Reader;

pub(crate) type Stored = BufReader<Reader>;

/// A decoder that reads one member, and nothing beyond it.
pub(crate) trait Member: Read {
    fn start(stored: Stored) -> Self;
    fn stored(&mut self) -> &mut Stored;
    fn into_stored(self) -> Stored;
}

impl Member for GzDecoder<Stored> {
    fn start(stored: Stored) -> Self {
        Self::new(stored)
    }

    fn stored(&mut self) -> &mut Stored {
        self.get_mut()
    }

    fn into_stored(self) -> Stored {
        self.into_inner()
    }
}

impl Member for BzDecoder<Stored> {
    fn start(stored: Stored) -> Self {
        Self::new(stored)
    }

    fn stored(&mut self) -> &mut Stored {
        self.get_mut()
    }

    fn into_stored(self) -> Stored {
        self.into_inner()
    }
}

/// Unlike the crates' own decoders for many members, this allows padding after a member.
pub(crate) struct Members<M> {
    /// `None` after the last.
    current: Option<M>,
}

impl<M: Member> Members<M> {
    pub fn new(stored: Stored) -> Self {
        Self { current: Some(M::start(stored)) }
    }
}

impl<M: Member> Read for Members<M> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.current {
            let length = member.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let has_more = skip_padding(member.stored())?;
            if let Some(ended) = self.current.take()
                && has_more
            {
                self.current = Some(M::start(ended.into_stored()));
            }
        }
        Ok(0)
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
