//! Listing, reading and committing files, plain or compressed, on any [`FileSystem`].

mod ahead;
pub mod cleanup;
mod codec;
mod expand;
mod file_system;
mod input;
mod lines;
mod local;
mod location;
mod output;
mod scratch;

pub use ahead::Lead;
pub use codec::Codec;
pub use expand::{expand, glob};
pub use file_system::{FileSystem, FileWriter, Kind, Reader, Status};
pub use input::Input;
pub use location::Location;
pub use output::{OutputDir, OutputFile, PartFile, SUCCESS_MARKER, part_name, refuse_overlap};
pub use scratch::ScratchDir;
