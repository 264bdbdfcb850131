//! The pieces in which an input is read.

use std::ops::Range;

use mrjoin_store::{InputFile, Reader};

use crate::text::blocks::Origin;
use crate::text::open::TextStream;

/// Some consecutive rows of one file.
pub enum Split {
    Range(FileRange),
    /// Bytes that another program reads for us, as Hadoop does for a mapper.
    Stream(Reader, Origin),
    /// A stream whose start inference has seen. It is kept because a pipe cannot be read twice.
    Peeked(TextStream<'static>),
}

/// The rows that start within a range of a file's stored bytes.
#[derive(Clone)]
pub struct FileRange {
    pub file: InputFile,
    /// What messages call the file, of which a task may have only a copy.
    pub name: String,
    pub range: Range<u64>,
}

impl FileRange {
    pub fn whole(file: &InputFile) -> Self {
        Self { file: file.clone(), name: file.location.to_string(), range: 0..u64::MAX }
    }

    pub fn is_whole(&self) -> bool {
        self.range.start == 0 && self.file.size.is_none_or(|size| self.range.end >= size)
    }
}

impl Split {
    pub fn whole(file: &InputFile) -> Self {
        Self::Range(FileRange::whole(file))
    }

    /// What messages call its file.
    pub fn name(&self) -> String {
        match self {
            Self::Range(range) => range.name.clone(),
            Self::Stream(_, origin) => origin.name.to_string(),
            Self::Peeked(stream) => stream.origin().name.to_string(),
        }
    }

    pub fn range(file: &InputFile, range: Range<u64>) -> Self {
        Self::Range(FileRange { range, ..FileRange::whole(file) })
    }
}
