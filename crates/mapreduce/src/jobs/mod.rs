//! A plan as Streaming jobs: one for each stage, on Hadoop or in the harness.

mod cause;
mod codecs;
mod compile;
mod gather;
mod io;
mod options;
mod places;
mod ranges;
mod run;
mod script;
mod shares;
mod site;
mod step;
mod submission;
mod submit;
mod tuning;

pub use gather::Finished;
pub use options::{Io, JobOptions, TASK_MEMORY};
pub use run::run_jobs;
pub use script::{Script, script};
pub use submission::Submission;
