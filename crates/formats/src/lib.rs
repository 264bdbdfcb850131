//! File formats: how each is inferred, split, scanned and written.

pub mod options;
pub mod text;
