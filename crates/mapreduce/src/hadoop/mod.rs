//! Hadoop's own commands: finding them, submitting a job and learning why it failed.

mod cause;
mod submit;

pub(crate) use submit::submit;
