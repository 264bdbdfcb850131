//! From a query to a plan, and the running of a plan's stages.
//!
//! ```text
//! Query --open--> OpenQuery --planner--> Plan --run_stage--> counts --audit--> Report
//! ```
//!
//! Every runner runs the same [`plan::Plan`]. The [`local`] runner is here, and the `mapreduce`
//! crate turns a plan into Streaming jobs whose tasks call [`stage::run_stage`].

pub mod audit;
pub mod bind;
pub mod checks;
mod column_list;
pub mod columns;
pub mod condition;
pub mod describe;
pub mod enrich;
pub mod hints;
mod infer;
mod input;
pub mod job;
pub mod job_file;
pub mod local;
pub mod open;
mod opener;
pub mod plan;
pub mod planner;
pub mod preview;
pub mod progress;
pub mod query;
pub mod repeats;
pub mod report;
pub mod sample;
pub mod selection;
pub mod skew;
mod spelling;
pub mod stage;
mod table;
