//! Listing, reading and committing files, plain or compressed, in any [`Store`].
//!
//! [`locate`] turns a path or a URL into a [`Location`], and [`expand`] turns that into the
//! [`InputFile`]s that it names. An [`OutputFile`] or an [`OutputDir`] is written as a [`Draft`],
//! which appears under its name only when it is committed.

pub mod cleanup;
mod codec;
mod draft;
mod environment;
mod expand;
pub mod glob;
pub mod hadoop;
pub mod hdfs;
mod input;
mod job_files;
mod lines;
mod local;
mod locate;
mod location;
mod magic;
mod members;
mod output;
mod overlap;
mod overwrite;
mod packing;
pub mod pipe;
mod prefetch;
mod refill;
mod scratch;
mod seekable;
mod snapshot;
pub mod stdio;
mod stdout;
mod store;
mod unfinished;
pub mod url;
#[cfg(target_os = "linux")]
mod write_back;
mod zstd_frames;

pub use codec::Codec;
pub use draft::{Draft, commit};
pub use environment::files_on_path;
pub use expand::expand;
pub use input::{InputFile, refuse_shared_stream};
pub use job_files::{REJECTS_FOLDER, SUCCESS_MARKER, part_name};
pub use locate::{Access, locate, locate_with_fallback, through_shell};
pub use location::Location;
pub use magic::Magic;
pub use output::{OutputDir, OutputFile, PartFile, codec_of_parts};
pub use overlap::{outputs_collide, refuse_overlap};
pub use overwrite::Overwrite;
pub use packing::Packing;
pub use prefetch::Prefetch;
pub use refill::refilled;
pub use scratch::ScratchDir;
pub use seekable::SeekableFile;
pub use snapshot::Snapshot;
pub use store::{
    Capabilities, Entries, FileId, FileKind, FileWriter, Reader, Status, Store, Version,
};
pub use zstd_frames::{allow_long_windows, memory_beside_windows};
