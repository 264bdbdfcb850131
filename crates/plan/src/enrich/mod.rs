//! Enrichments: one main table, and any number of look-up tables that add columns to its rows.
//!
//! The tables are numbered as the query gives them, so the main table is 0, and the table of the
//! first look-up is 1.

pub mod audit;
pub mod bind;
mod columns;
pub mod describe;
pub mod job;
mod keys;
pub(crate) mod open;
pub mod preview;
pub mod query;
mod ranges;
