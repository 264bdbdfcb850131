//! The formats that need large libraries: Parquet, ORC, Avro, JSON lines and workbooks.
//!
//! Arrow stays in this crate. A typed table is [read](table) as rows of text, so that the joins,
//! the shuffle and the checks need to know only one form of a row, and a [`parquet`] sink turns
//! such rows into columns again. Only `mrjoin` itself links this; the mappers and the reducer do not.

mod arrow_types;
mod avro;
mod build;
mod columnar;
mod contain;
mod file_bytes;
mod json;
mod managed;
mod orc;
pub mod parquet;
pub mod registry;
mod render;
pub mod table;
pub mod workbook;
