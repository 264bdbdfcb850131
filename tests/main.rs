//! The integration tests: one binary, one module per subject.

mod docs;
mod enrich;
mod hadoop;
mod harness;
mod join;
mod library;
mod limits;
mod locale;
mod oracle;
mod real_data;
mod runners;
mod scripts;
mod support;
mod upgrade;
mod warehouse;
