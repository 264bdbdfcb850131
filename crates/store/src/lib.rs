//! Listing, reading and committing files, plain or compressed, on any [`FileSystem`].

mod ahead;
pub mod cleanup;
mod codec;
mod draft;
mod expand;
mod file_system;
mod glob;
pub mod hadoop;
pub mod hdfs;
mod input;
mod lines;
mod local;
mod location;
mod members;
mod output;
mod overlap;
mod overwrite;
pub mod reach;
mod scratch;
mod snapshot;
pub mod stdio;
mod unfinished;
pub mod url;
#[cfg(target_os = "linux")]
mod write_back;
mod zstd_frames;

pub use ahead::Prefetch;
pub use codec::Codec;
pub use draft::{Draft, commit};
pub use expand::expand;
pub use file_system::{FileSystem, FileWriter, Kind, Reader, Status, Version};
pub use glob::glob;
pub use input::{InputFile, refuse_shared_stream};
pub use location::Location;
pub use output::{OutputDir, OutputFile, PartFile, SUCCESS_MARKER, codec_of_parts, part_name};
pub use overlap::{outputs_collide, refuse_overlap};
pub use overwrite::{Overwrite, REJECTS_FOLDER};
pub use scratch::ScratchDir;
pub use snapshot::Snapshot;
pub use zstd_frames::{allow_long_windows, memory_beside_windows};
