//! One file or pipe to read.

use std::io::{self, BufReader, Cursor, ErrorKind, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mrjoin_rows::{Context, Result, ensure};

use crate::codec::MAGIC_LENGTH;
use crate::lines::RangeLines;
use crate::packing::unzip;
use crate::{Codec, FileKind, Location, Packing, Reader, SeekableFile, Status};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputFile {
    pub location: Location,
    /// Stored bytes; `None` for stdin and pipes, which can be opened only once.
    pub size: Option<u64>,
    /// For a pipe, only what its name says: its first bytes decide when it is opened.
    pub codec: Codec,
}

impl InputFile {
    pub fn stdin() -> Self {
        Self { location: Location::local("-"), size: None, codec: Codec::Plain }
    }

    /// Describes the file or stream at `location`. A file's first bytes overrule its name.
    pub fn new(location: Location, status: Status) -> Result<Self> {
        let size = (status.kind == FileKind::File).then_some(status.size);
        let mut input = Self { codec: Codec::from_extension(&location.path), location, size };
        if size == Some(0) {
            input.codec = Codec::Plain;
        } else if size.is_some() && input.location.capabilities().cheap_requests {
            let head = input.stored(0).and_then(|mut stored| read_magic(&mut stored));
            input.codec = Codec::from_magic(&input.named(head)?).unwrap_or(input.codec);
        }
        Ok(input)
    }

    /// Whether byte ranges of it can be read on their own.
    pub fn is_splittable(&self) -> bool {
        self.size.is_some() && self.codec == Codec::Plain
    }

    /// The decompressed contents, unbuffered. Its errors name the file.
    pub fn open(&self) -> Result<Reader> {
        self.open_counted(Arc::default())
    }

    /// Like [`open`](Self::open), and adds the stored bytes that are read to `progress`.
    pub fn open_counted(&self, progress: Arc<AtomicU64>) -> Result<Reader> {
        let (codec, contents) = self.named(self.decoded(progress))?;
        Ok(Box::new(NamedReader { contents, location: self.location.clone(), codec }))
    }

    /// The LF-ended lines that Hadoop would give to the split `range`. An input that cannot be
    /// split has one range, which starts at 0 and covers it.
    pub fn open_lines(&self, range: Range<u64>) -> Result<Reader> {
        if range.start == 0 && self.size.is_none_or(|size| range.end >= size) {
            return self.open();
        }
        ensure!(self.is_splittable(), "{} cannot be read in ranges", self.location);
        let contents = Box::new(RangeLines::new(self.named(self.stored(range.start))?, range));
        Ok(Box::new(NamedReader { contents, location: self.location.clone(), codec: self.codec }))
    }

    fn stored(&self, offset: u64) -> io::Result<Reader> {
        self.location.store.open(&self.location.path, offset)
    }

    fn decoded(&self, progress: Arc<AtomicU64>) -> io::Result<(Codec, Reader)> {
        let Location { store, path } = &self.location;
        if matches!(self.codec, Codec::Foreign(_))
            && let Some(contents) = store.open_decoded(path)
        {
            return Ok((Codec::Plain, contents?));
        }
        if let (Codec::ReadOnly(Packing::Zip), Some(size), true) =
            (self.codec, self.size, store.capabilities().ranged_reads)
        {
            return Ok((
                self.codec,
                unzip(BufReader::new(SeekableFile::new(&self.location, size)))?,
            ));
        }
        let mut stored: Reader = Box::new(CountingReader { stored: self.stored(0)?, progress });
        let mut codec = self.codec;
        // `new` has not seen the first bytes of these, so they are looked at now and put back.
        if self.size.is_none() || !store.capabilities().cheap_requests {
            let head = read_magic(&mut stored)?;
            let unmarked = if head.is_empty() { Codec::Plain } else { codec };
            codec = Codec::from_magic(&head).unwrap_or(unmarked);
            stored = Box::new(Cursor::new(head).chain(stored));
        }
        Ok((codec, codec.decode(stored)?))
    }

    fn named<T>(&self, result: io::Result<T>) -> Result<T> {
        result.with_context(|| format!("cannot read {}", self.location))
    }
}

/// Fails if two of `inputs` are one stream, by whatever names: each would get only some of its rows.
pub fn refuse_shared_stream<'a>(inputs: impl IntoIterator<Item = &'a InputFile>) -> Result<()> {
    // It has no rows to lose, so it may be named twice.
    let null_device = Location::local("/dev/null").identity();
    let mut streams: Vec<&Location> = Vec::new();
    for input in inputs.into_iter().filter(|input| input.size.is_none()) {
        let stream = &input.location;
        let own = stream.identity();
        for &earlier in &streams {
            let is_same = own.is_some() && own != null_device && own == earlier.identity();
            ensure!(
                !is_same && earlier != stream,
                "{earlier} and {stream} are one stream, which can be read only once; save it to a \
                 file, and name that"
            );
        }
        streams.push(stream);
    }
    Ok(())
}

fn read_magic(stored: &mut Reader) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(MAGIC_LENGTH);
    stored.take(MAGIC_LENGTH as u64).read_to_end(&mut head)?;
    Ok(head)
}

/// Adds the bytes that pass through it to `progress`.
struct CountingReader {
    stored: Reader,
    progress: Arc<AtomicU64>,
}

impl Read for CountingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stored.read(buffer)?;
        self.progress.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}

/// Puts the file's name into every error.
struct NamedReader {
    contents: Reader,
    location: Location,
    codec: Codec,
}

impl Read for NamedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.contents.read(buffer).map_err(|error| {
            let hint = match self.codec {
                Codec::Plain => "",
                _ if error.raw_os_error().is_some() || error.kind() == ErrorKind::OutOfMemory => "",
                _ => " (the compressed data is truncated or corrupt)",
            };
            // These kinds are hidden, as callers take them for the end of input or a closed stdout.
            let kind = match error.kind() {
                ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe => ErrorKind::InvalidData,
                kind => kind,
            };
            io::Error::new(kind, format!("cannot read {}: {error}{hint}", self.location))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;
    use std::path::Path;

    use super::*;
    use crate::{PartFile, expand};

    const COMPRESSED: [&str; 3] = ["rows.gz", "rows.bz2", "rows.zst"];

    fn rows() -> Vec<u8> {
        (0..2000).flat_map(|row| format!("{row},北京\n").into_bytes()).collect()
    }

    fn compress(path: &Path) -> Vec<u8> {
        let mut file = PartFile::create(&Location::local(path)).unwrap();
        file.write_all(&rows()).unwrap();
        file.finish().unwrap();
        fs::read(path).unwrap()
    }

    fn contents(path: &Path, stored: &[u8]) -> Result<Vec<u8>> {
        fs::write(path, stored)?;
        let mut bytes = Vec::new();
        expand(&Location::local(path))?[0].open()?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    #[test]
    fn every_member_is_read_whatever_the_name() {
        let folder = tempfile::tempdir().unwrap();
        for name in COMPRESSED {
            let stored = compress(&folder.path().join(name));
            assert!(stored.len() < rows().len() / 2);
            let misnamed = folder.path().join("rows.csv");
            assert_eq!(contents(&misnamed, &stored.repeat(2)).unwrap(), rows().repeat(2));
            assert_eq!(contents(&folder.path().join(name), b"").unwrap(), b"");
        }
    }

    #[test]
    fn damage_is_an_error_that_names_the_file() {
        let folder = tempfile::tempdir().unwrap();
        for name in COMPRESSED {
            let path = folder.path().join(name);
            let stored = compress(&path);
            let mut flipped = stored.clone();
            flipped[stored.len() / 2] ^= 0x10;
            let cuts = [1, 12, stored.len() / 2, stored.len() - 1].map(|end| &stored[..end]);
            for damaged in cuts.into_iter().chain([&flipped[..]]) {
                let error = contents(&path, damaged).unwrap_err().to_string();
                assert!(error.contains(name) && error.contains("corrupt"), "{error}");
            }
        }
    }

    #[test]
    fn other_formats_are_refused_and_text_is_not_mistaken_for_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rows.csv");
        let error = contents(&path, b"SEQ\x06....").unwrap_err();
        assert!(format!("{error}").contains("SequenceFile format"));
        assert_eq!(contents(&path, b"BZh9,Berlin\n").unwrap(), b"BZh9,Berlin\n");
    }
}
