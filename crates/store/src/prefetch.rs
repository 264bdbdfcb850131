//! Decompresses the next few files on threads of their own, while the first is being read.
//!
//! Each thread sends filled chunks over a bounded channel, and gets the spent ones back to reuse.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::iter::{self, Peekable};
use std::sync::mpsc::{self, Receiver, SendError, Sender, SyncSender};
use std::thread;

use mrjoin_rows::{Context, Result};

use crate::{Codec, InputFile, Reader};

const CHUNK_BYTES: usize = 256 << 10;
/// A smaller file takes less time to decompress than a thread takes to start.
const MIN_STORED_BYTES: u64 = 32 << 10;
/// More files would be decompressed faster than they can be joined, and each takes a descriptor.
const MAX_FILES: usize = 8;
/// A decoder's own state may take 10 MB, which must stay a small part of the memory.
const MEMORY_PER_FILE: usize = 64 << 20;
const MAX_BYTES_PER_FILE: usize = 128 << 20;

type Chunk = io::Result<Vec<u8>>;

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
            if threads > 1 { threads.min(MAX_FILES).min(memory / MEMORY_PER_FILE) } else { 0 };
        let bytes_per_file = (memory / 32 / files.max(1)).min(MAX_BYTES_PER_FILE);
        Self { files, chunks_per_file: bytes_per_file / CHUNK_BYTES }
    }

    /// Opens each input in turn, and passes on the value that comes with it. Only compressed files
    /// are opened early, and an error in opening one is returned in that file's turn.
    pub fn open_all<T>(
        self,
        inputs: impl Iterator<Item = Result<(InputFile, T)>>,
        open: impl Fn(&InputFile, &T) -> Result<Reader>,
    ) -> impl Iterator<Item = Result<(InputFile, T, Reader)>> {
        let mut queue =
            Queue { prefetch: self, waiting: inputs.peekable(), started: VecDeque::new(), open };
        queue.start_more();
        iter::from_fn(move || queue.next())
    }

    /// Starts a thread that reads `contents` ahead of the returned reader.
    fn start(self, contents: Reader) -> Result<Reader> {
        let (sender, filled) = mpsc::sync_channel(self.chunks_per_file);
        let (spent, reusable) = mpsc::channel();
        thread::Builder::new()
            .spawn(move || send_chunks(contents, &sender, &reusable))
            .context("cannot start a thread; lower --threads")?;
        Ok(Box::new(Chunks { filled, spent, current: Cursor::default(), has_ended: false }))
    }
}

fn is_worth_a_thread(input: &InputFile) -> bool {
    input.codec != Codec::Plain
        && input.size.is_some_and(|size| size >= MIN_STORED_BYTES)
        && input.location.capabilities().cheap_requests
}

/// The inputs in their order: first those in `started`, and then those in `waiting`.
struct Queue<T, I: Iterator, F> {
    prefetch: Prefetch,
    started: VecDeque<Result<(InputFile, T, Reader)>>,
    waiting: Peekable<I>,
    open: F,
}

impl<T, I, F> Queue<T, I, F>
where
    I: Iterator<Item = Result<(InputFile, T)>>,
    F: Fn(&InputFile, &T) -> Result<Reader>,
{
    /// Stops at the first input that is not worth a thread, since the order must be kept.
    fn start_more(&mut self) {
        let is_wanted = |next: &I::Item| matches!(next, Ok((input, _)) if is_worth_a_thread(input));
        while self.started.len() < self.prefetch.files
            && let Some(next) = self.waiting.next_if(is_wanted)
        {
            self.started.push_back(self.open_early(next));
        }
    }

    fn open_now(&self, next: I::Item) -> Result<(InputFile, T, Reader)> {
        let (input, extra) = next?;
        let contents = (self.open)(&input, &extra)?;
        Ok((input, extra, contents))
    }

    fn open_early(&self, next: I::Item) -> Result<(InputFile, T, Reader)> {
        let (input, extra, contents) = self.open_now(next)?;
        Ok((input, extra, self.prefetch.start(contents)?))
    }

    fn next(&mut self) -> Option<Result<(InputFile, T, Reader)>> {
        self.start_more();
        self.started.pop_front().or_else(|| self.waiting.next().map(|next| self.open_now(next)))
    }
}

/// Sends all of `contents`, and then an empty chunk or the error. Stops if the reader has gone.
fn send_chunks(
    mut contents: Reader,
    sender: &SyncSender<Chunk>,
    reusable: &Receiver<Vec<u8>>,
) -> Result<(), SendError<Chunk>> {
    loop {
        let mut chunk = reusable.try_recv().unwrap_or_else(|_| Vec::with_capacity(CHUNK_BYTES));
        chunk.clear();
        let read = contents.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
        // Even a failed read may have given bytes, which come before its error.
        if !chunk.is_empty() {
            sender.send(Ok(chunk))?;
        }
        match read {
            Ok(CHUNK_BYTES) => {}
            Ok(_) => return sender.send(Ok(Vec::new())),
            Err(error) => return sender.send(Err(error)),
        }
    }
}

struct Chunks {
    /// Ends with an empty chunk, so that a thread that died is not taken for the end of the file.
    filled: Receiver<Chunk>,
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
