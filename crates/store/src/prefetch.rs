//! Decompresses the next few files on threads of their own, while the first is being read.
//!
//! Each thread sends filled chunks over a bounded channel, and gets the spent ones back to reuse.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::iter;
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

    /// Opens each of `inputs` in turn. Those that are `worth_a_thread` are opened early, and an error
    /// in opening one is returned in its turn.
    pub fn open_all<T>(
        self,
        inputs: impl Iterator<Item = Result<T>>,
        worth_a_thread: impl Fn(&T) -> bool,
        open: impl Fn(&T) -> Result<Reader>,
    ) -> impl Iterator<Item = Result<(T, Reader)>> {
        let (mut waiting, mut started) = (inputs.peekable(), VecDeque::new());
        let mut advance = move |takes_one: bool| {
            let open_now = |input: Result<T>| {
                input.and_then(|input| open(&input).map(|contents| (input, contents)))
            };
            // It stops at the first input that is not worth a thread, since the order must be kept.
            while started.len() < self.files
                && let Some(next) = waiting.next_if(|next| next.as_ref().is_ok_and(&worth_a_thread))
            {
                started.push_back(
                    open_now(next).and_then(|(input, contents)| Ok((input, self.start(contents)?))),
                );
            }
            takes_one.then(|| started.pop_front().or_else(|| waiting.next().map(open_now)))?
        };
        advance(false);
        iter::from_fn(move || advance(true))
    }

    /// Whether `file` takes long enough to decompress.
    pub fn suits(file: &InputFile) -> bool {
        file.codec != Codec::Plain
            && file.size.is_some_and(|size| size >= MIN_STORED_BYTES)
            && file.location.capabilities().cheap_requests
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
