//! Delimited and fixed-width text.
//!
//! An input is [`open`]ed, and its head is used to [`infer`] a [`layout`]. The rest is read in
//! [`blocks`] of whole rows, in which [`scan`] finds the ends of rows and [`fields`]. A [`scanner`]
//! on each thread [`parse`]s its blocks into batches. [`key`] says which cells are the same key,
//! and [`output`] how cells are written.

pub mod blocks;
pub mod cell;
pub mod decode;
pub mod dialect;
pub mod escape;
pub mod fields;
pub mod format;
pub mod infer;
pub mod input;
pub mod key;
pub mod layout;
pub mod open;
pub mod options;
pub mod output;
pub mod parse;
pub mod rejects;
pub mod reorder;
pub mod scan;
pub mod scanner;
pub mod select;
mod signature;
mod spec;

pub use decode::encoding_for;

/// Job files and manifests leave out the fields that have their default values.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
