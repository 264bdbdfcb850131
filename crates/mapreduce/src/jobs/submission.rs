//! What is known about a query's jobs before it has been planned.

use mrjoin_plan::open::{Goal, OpenQuery};
use mrjoin_plan::planner::{Capacity, Cluster};
use mrjoin_rows::Result;
use mrjoin_store::{Codec, InputFile, Location, codec_of_parts};
use mrjoin_streaming::codecs::codec_of;

use super::options::{Io, JobOptions};
use super::places::remote_parent;
use super::tuning::Tuning;

pub struct Submission {
    pub options: JobOptions,
    /// The files of each of the query's inputs.
    pub(super) files: Vec<Vec<InputFile>>,
    /// The directory for what tasks must open, unless they can see this machine's files.
    pub(super) remote: Option<Location>,
    /// Absent for a stream.
    pub(super) output: Option<Location>,
}

impl Submission {
    pub fn new(
        mut options: JobOptions,
        query: &OpenQuery,
        output: Option<&Location>,
    ) -> Result<Self> {
        match query.goal {
            Goal::Join(..) | Goal::Enrich(_) => {
                options.compress(output.map_or(Codec::Plain, codec_of_parts))
            }
            Goal::Prepare { .. } => options.codec_class = None,
        }
        let files = query.files();
        let remote = remote_parent(&files.concat(), &options, output)?;
        Ok(Self { options, files, remote, output: output.cloned() })
    }

    /// What the planner may count on, for inputs of `bytes` in all.
    pub fn capacity(&self, bytes: u64) -> Result<Capacity> {
        let tuning = Tuning::new(&self.options, true);
        // A task that works alone reads and writes the files itself.
        let is_direct = self.options.io != Io::Streaming && self.obstacle_to_direct().is_none();
        let one_task_bytes = tuning.one_task_bytes(bytes)?.filter(|_| is_direct);
        Ok(Capacity {
            memory: self.options.task_memory,
            parts: self.options.reducers,
            writes_directory: self.output.is_some(),
            cluster: Some(Cluster { one_task_bytes, ..tuning.cluster }),
        })
    }

    /// Why tasks cannot read and write the files themselves, if they cannot.
    pub(super) fn obstacle_to_direct(&self) -> Option<String> {
        for file in self.files.iter().flatten() {
            if let Codec::Foreign(codec) = file.codec {
                return Some(format!("only Hadoop has the {codec} codec of {}", file.location));
            }
        }
        let read = self.files.iter().flatten().map(|file| &file.location);
        for location in read.chain(&self.output).chain(&self.remote) {
            if !location.capabilities().native_client {
                return Some(format!(
                    "only Hadoop's own client reaches {}",
                    location.with_path("/")
                ));
            }
        }
        let class = self.options.codec_class.as_deref()?;
        codec_of(class).is_none().then(|| format!("only Hadoop has the codec {class}"))
    }
}
