//! What every other crate shares: byte buffers, batches of rows, their schemas, and errors.
//!
//! A [`scan::Scanner`] turns an input into [`batch::Batch`]es of borrowed bytes, and a
//! [`sink::Sink`] takes the finished rows. The [`pipeline`] runs the work between them on many
//! threads, with the result that one thread would give.

pub mod batch;
mod buffer;
pub mod bytes;
pub mod cancel;
pub mod counts;
mod error;
pub mod escape;
pub mod partition;
mod piece;
pub mod pipeline;
pub mod position;
pub mod resources;
pub mod scan;
pub mod schema;
pub mod side;
pub mod sink;
pub mod stored;
pub mod strings;
pub mod template;
pub mod units;

pub use error::{Context, Error, ErrorKind, Result, ok};
