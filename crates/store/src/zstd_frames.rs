//! Reads zstd frames, including those of `zstd --long`, within a memory budget.
//!
//! A decoder keeps the last bytes that it wrote, up to its frame's window. A window may be 2 GB,
//! but only the part that is filled takes memory. So a long window is charged as it fills, to a
//! budget that all the decoders of the process share.

use std::io::{self, BufRead, ErrorKind, Read};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use zstd::stream::raw::{DParameter, Decoder, Operation};

use crate::members::{Stored, skip_padding};

/// The largest window that `zstd` uses without `--long` or `--ultra`. Up to this, none is charged.
const ORDINARY_WINDOW: u64 = 8 << 20;
const MAX_WINDOW_LOG: u32 = if usize::BITS == 64 { 31 } else { 30 };
const MAX_HEADER_BYTES: usize = 18;

static BUDGET: AtomicU64 = AtomicU64::new(u64::MAX);
static CHARGED: AtomicU64 = AtomicU64::new(0);
static HAS_SEEN_LONG_WINDOW: AtomicBool = AtomicBool::new(false);

/// Holds long windows to half of `memory`. Call it before any input is opened.
pub fn allow_long_windows(memory: usize) {
    BUDGET.store(memory as u64 / 2, Ordering::Relaxed);
}

/// What long windows leave of `memory`, going by the inputs that have been opened so far.
pub fn memory_beside_windows(memory: usize) -> usize {
    if HAS_SEEN_LONG_WINDOW.load(Ordering::Relaxed) { memory / 2 } else { memory }
}

pub(crate) struct ZstdFrames {
    stored: Stored,
    decoder: Decoder<'static>,
    /// The first bytes of the current frame.
    header: Vec<u8>,
    /// The bytes decoded from the current frame so far.
    decoded: u64,
    is_between_frames: bool,
    /// This decoder's share of `CHARGED`. It keeps its buffer from frame to frame.
    charged: u64,
}

impl ZstdFrames {
    pub fn new(stored: Stored) -> io::Result<Self> {
        let mut decoder = Decoder::new()?;
        decoder.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG))?;
        let header = Vec::new();
        Ok(Self { stored, decoder, header, decoded: 0, is_between_frames: false, charged: 0 })
    }

    /// Charges the budget for any growth of the window, and fails if the budget is then exceeded.
    fn charge(&mut self) -> io::Result<()> {
        let window = window_size(&self.header);
        let filled = self.decoded.min(window);
        if window <= ORDINARY_WINDOW || filled <= self.charged {
            return Ok(());
        }
        HAS_SEEN_LONG_WINDOW.store(true, Ordering::Relaxed);
        let growth = filled - std::mem::replace(&mut self.charged, filled);
        if CHARGED.fetch_add(growth, Ordering::Relaxed) + growth <= BUDGET.load(Ordering::Relaxed) {
            return Ok(());
        }
        let message = format!(
            "its zstd window of {} MB (zstd --long) has outgrown half of the memory; raise \
             --memory, or first decompress it with `zstd -d --long={MAX_WINDOW_LOG}`",
            window >> 20
        );
        Err(io::Error::new(ErrorKind::OutOfMemory, message))
    }
}

/// The window of a frame whose whole header is in `header` (RFC 8878, section 3.1.1.1).
fn window_size(header: &[u8]) -> u64 {
    const SINGLE_SEGMENT: u8 = 1 << 5;
    let content_size = zstd::zstd_safe::get_frame_content_size(header).ok().flatten();
    let declared = match header {
        [_, _, _, _, flags, window, ..] if flags & SINGLE_SEGMENT == 0 => {
            let base = 1u64 << (10 + (window >> 3));
            base + base / 8 * u64::from(window & 7)
        }
        _ => u64::MAX,
    };
    declared.min(content_size.unwrap_or(u64::MAX))
}

impl Read for ZstdFrames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            if self.is_between_frames {
                if !skip_padding(&mut self.stored)? {
                    break;
                }
                self.header.clear();
                self.decoded = 0;
            }
            let input = self.stored.fill_buf()?;
            let has_ended = input.is_empty();
            let step = self.decoder.run_on_buffers(input, buffer)?;
            let wanted = step.bytes_read.min(MAX_HEADER_BYTES - self.header.len());
            self.header.extend_from_slice(&input[..wanted]);
            self.stored.consume(step.bytes_read);
            self.is_between_frames = step.remaining == 0;
            if step.bytes_written > 0 {
                self.decoded += step.bytes_written as u64;
                return self.charge().map(|()| step.bytes_written);
            }
            if has_ended && !self.is_between_frames {
                return Err(io::Error::new(ErrorKind::UnexpectedEof, "incomplete frame"));
            }
        }
        Ok(0)
    }
}

impl Drop for ZstdFrames {
    fn drop(&mut self) {
        CHARGED.fetch_sub(self.charged, Ordering::Relaxed);
    }
}
