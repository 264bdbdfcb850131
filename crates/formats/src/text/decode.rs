//! Conversion to UTF-8 that fails on bad bytes, since replacing them could merge distinct keys.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_16BE, UTF_16LE};
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Context, Result};

pub fn encoding_for(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).with_context(|| {
        format!("unknown --encoding {}; try gbk, windows-1252 or utf-16", excerpt(label))
    })
}

pub(crate) fn is_utf16(encoding: &'static Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

pub struct Decoded<R> {
    source: BufReader<R>,
    decoder: Decoder,
    text: Cursor<Vec<u8>>,
    offset: u64,
    ended: bool,
}

impl<R: Read> Decoded<R> {
    pub fn new(source: R, encoding: &'static Encoding) -> Self {
        let source = BufReader::with_capacity(64 << 10, source);
        let decoder = encoding.new_decoder();
        Self { source, decoder, text: Cursor::default(), offset: 0, ended: false }
    }

    fn refill(&mut self) -> io::Result<()> {
        let raw = self.source.fill_buf()?;
        self.ended = raw.is_empty();
        self.text.set_position(0);
        let text = self.text.get_mut();
        text.resize(raw.len() * 3 + 16, 0);
        let (result, read, written) =
            self.decoder.decode_to_utf8_without_replacement(raw, text, self.ended);
        text.truncate(written);
        self.offset += read as u64;
        if let DecoderResult::Malformed(bad, after) = result {
            let message = format!(
                "byte {} is not valid {}, near {}; check --encoding",
                self.offset - u64::from(bad + after),
                self.decoder.encoding().name(),
                excerpt(&raw[read.saturating_sub(30)..read]),
            );
            return Err(io::Error::new(ErrorKind::InvalidData, message));
        }
        self.source.consume(read);
        Ok(())
    }
}

impl<R: Read> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty() && !self.ended {
            self.refill()?;
        }
        self.text.read(buffer)
    }
}
