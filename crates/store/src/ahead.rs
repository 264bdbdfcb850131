//! Decompresses the next few files on threads of their own, while the first is being read.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use mrjoin_rows::{Context, Result};

use crate::{Codec, InputFile, Reader};

const CHUNK_BYTES: usize = 256 << 10;
/// A smaller file is decompressed sooner than a thread starts.
const LEAST_STORED_BYTES: u64 = 32 << 10;
/// More would outrun the join, and each takes a descriptor.
const MOST_FILES: usize = 8;
/// A decoder's own state may take 10 MB, which must stay a small part of the memory.
const MEMORY_PER_FILE: usize = 64 << 20;
const MOST_BYTES_PER_FILE: usize = 128 << 20;

/// How far decompression may run ahead.
#[derive(Clone, Copy)]
pub struct Prefetch {
    files: usize,
    chunks_per_file: usize,
}

impl Prefetch {
    /// For one side of a join that has these threads and this memory.
    pub fn new(threads: usize, memory: usize) -> Self {
        let files =
            if threads > 1 { threads.min(MOST_FILES).min(memory / MEMORY_PER_FILE) } else { 0 };
        let bytes_per_file = (memory / 32 / files.max(1)).min(MOST_BYTES_PER_FILE);
        Self { files, chunks_per_file: bytes_per_file / CHUNK_BYTES }
    }

    /// Adds its contents to each input and what goes with it. Only compressed files are opened
    /// before their turn, and an error waits for its turn too.
    pub fn open_all<T>(
        self,
        inputs: impl Iterator<Item = Result<(InputFile, T)>>,
        open: impl Fn(&InputFile, &T) -> Result<Reader>,
    ) -> impl Iterator<Item = Result<(InputFile, T, Reader)>> {
        let (mut inputs, mut started) = (inputs.peekable(), VecDeque::new());
        let suits =
            |next: &Result<(InputFile, T)>| next.as_ref().is_ok_and(|it| Self::suits(&it.0));
        let mut advance = move |takes_one: bool| {
            let open = |next: Result<(InputFile, T)>, is_early: bool| {
                let (input, extra) = next?;
                let contents = open(&input, &extra)?;
                Ok((input, extra, if is_early { self.start(contents)? } else { contents }))
            };
            while started.len() < self.files
                && let Some(next) = inputs.next_if(suits)
            {
                started.push_back(open(next, true));
            }
            takes_one.then(|| started.pop_front().or_else(|| Some(open(inputs.next()?, false))))?
        };
        advance(false);
        std::iter::from_fn(move || advance(true))
    }

    fn suits(input: &InputFile) -> bool {
        input.codec != Codec::Plain
            && input.size >= Some(LEAST_STORED_BYTES)
            && !input.location.file_system.is_slow()
    }

    fn start(self, mut contents: Reader) -> Result<Reader> {
        let (sender, filled) = mpsc::sync_channel(self.chunks_per_file);
        let (spent, reusable) = mpsc::channel::<Vec<u8>>();
        let decompress = move || {
            loop {
                let mut chunk =
                    reusable.try_recv().unwrap_or_else(|_| Vec::with_capacity(CHUNK_BYTES));
                chunk.clear();
                let read = (&mut contents).take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
                let is_heard = chunk.is_empty() || sender.send(Ok(chunk)).is_ok();
                if !(is_heard && matches!(read, Ok(CHUNK_BYTES))) {
                    return sender.send(read.map(|_| Vec::new()));
                }
            }
        };
        thread::Builder::new()
            .spawn(decompress)
            .context("cannot start a thread; lower --threads")?;
        Ok(Box::new(Chunks { filled, spent, current: Cursor::default(), has_ended: false }))
    }
}

struct Chunks {
    /// Ends with an empty chunk, so that a thread that died is not taken for the end of the file.
    filled: Receiver<io::Result<Vec<u8>>>,
    spent: Sender<Vec<u8>>,
    current: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.has_ended && self.current.position() == self.current.get_ref().len() as u64 {
            let next =
                self.filled.recv().map_err(|_| io::Error::other("decompression failed"))??;
            self.has_ended = next.is_empty();
            let spent = std::mem::replace(&mut self.current, Cursor::new(next)).into_inner();
            // The thread may be done already.
            let _ = self.spent.send(spent);
        }
        self.current.read(buffer)
    }
}
