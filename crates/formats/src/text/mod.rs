//! Bytes to rows and fields: blocks, dialects, headers and layouts.
//!
//! An input is [`open`]ed, its head is used to [`settle`] a [`layout`], and the rest is read in
//! [`blocks`] of whole rows that [`scan`] marks for splitting into [`fields`]. [`key`] says which
//! cells are the same key.

pub mod blocks;
pub mod cell;
pub mod decode;
pub mod dialect;
pub mod escape;
pub mod feed;
pub mod fields;
pub mod format;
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
pub mod settle;
mod signature;
mod sniff;

pub use decode::encoding_for;

/// Job files and manifests leave out what is as usual.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
