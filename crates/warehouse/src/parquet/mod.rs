//! Parquet: reading it, and two ways of writing it.
//!
//! A [`ParquetSink`] takes any rows as text, and encodes every column. An [`Assembly`] takes only
//! the numbers of the rows that match. It copies the main table's column chunks as they are, and
//! writes each added column as a dictionary.

mod assembly;
mod dictionary;
mod distinct;
mod encoder;
pub(crate) mod read;
mod sink;
mod writer;

pub use self::assembly::{Assembly, LookupColumns, MainTable};
pub use self::sink::ParquetSink;
pub use self::writer::{Compression, ParquetOutput};
pub use crate::build::Column;
