//! From a plan to the files and the Streaming jobs that run it. Nothing here runs or writes.

use std::collections::{BTreeMap, BTreeSet};

use mrjoin_formats::options::KeyOptions;
use mrjoin_formats::prepared::part_files;
use mrjoin_plan::plan::{Method, Operator, Plan, Stage};
use mrjoin_rows::Result;
use mrjoin_store::url::url_of;
use mrjoin_store::{Codec, InputFile, Location};
use mrjoin_streaming::codecs::{CODEC, COMPRESS, class_of, codec_of};
use mrjoin_streaming::settings::{MAP_KEY_FIELDS, PARTITIONER_OPTIONS, Settings};

use super::codecs::check_codecs;
use super::io::choose_io;
use super::options::{Io, JobOptions};
use super::places::{Places, task_program};
use super::shares::{assign_ranges, check_streamable, least_split, shared_bytes, streamed_files};
use super::site;
use super::step::{PROGRAM, Step, input_glob, is_shippable};
use super::submission::Submission;
use super::tuning::{JobSize, Tuning};
use crate::task::spec::{FileRef, SPEC_FILE, TaskSpec};

/// More files than this are not worth a download each; tasks read them where they are.
const MOST_CACHED_FILES: usize = 64;

/// What a failed attempt has shown to be needed.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Precautions {
    /// A file cannot be cut at just any line end.
    pub whole_files: bool,
    /// Java would spoil the rows.
    pub direct: bool,
    /// A task died in uber mode, which has no second attempts.
    pub own_containers: bool,
}

/// Everything that is done to run a plan, in order.
#[derive(Default)]
pub(super) struct Workflow {
    pub io: Io,
    pub io_reason: String,
    /// Local files, and where they are copied for Hadoop to reach.
    pub uploads: Vec<(Location, Location)>,
    /// Small files to write before the first job.
    pub texts: Vec<(Location, String)>,
    /// A job for each stage.
    pub steps: Vec<Step>,
}

pub(super) fn compile(
    submission: &Submission,
    plan: &Plan,
    places: &Places,
    precautions: Precautions,
) -> Result<Workflow> {
    let options = &submission.options;
    let (io, io_reason) = choose_io(submission, plan, precautions.direct)?;
    let mut compiler = Compiler {
        plan,
        options,
        places,
        tuning: Tuning::new(options, !precautions.own_containers),
        may_split: !precautions.whole_files,
        files: submission.files.clone(),
        workflow: Workflow { io, io_reason, ..Workflow::default() },
    };
    compiler.files.resize(plan.inputs.len(), Vec::new());
    for stage in &plan.stages {
        compiler.add_job(stage).map_err(|error| match options.io {
            Io::Streaming => error.context("cannot use --io streaming"),
            _ => error,
        })?;
    }
    Ok(compiler.workflow)
}

struct Compiler<'a> {
    plan: &'a Plan,
    options: &'a JobOptions,
    places: &'a Places,
    tuning: Tuning<'a>,
    may_split: bool,
    /// The files of each input, where the tasks will find them.
    files: Vec<Vec<InputFile>>,
    workflow: Workflow,
}

impl Compiler<'_> {
    fn add_job(&mut self, stage: &Stage) -> Result<()> {
        let codec_class = match stage.operator {
            Operator::Join(_) | Operator::Enrich(_) => self
                .options
                .codec_class
                .as_deref()
                .filter(|_| stage.output.is_none() && !stage.writes_parquet()),
            Operator::CheckUnique(..) => None,
            Operator::Prepare(_) => class_of(Codec::Gzip),
        };
        let mut step = self.bare_step(stage, codec_class)?;
        self.tuning.check_reducers(step.reducers)?;

        let (mut files, mut through_shell) = (BTreeMap::new(), BTreeSet::new());
        let mut note_store = |location: &Location| {
            if !location.capabilities().native_client {
                through_shell.insert(location.store.url_prefix().to_owned());
            }
        };
        note_store(&step.output);
        for (side, input) in stage.inputs() {
            let label = if input < 2 { side.to_string() } else { format!("{side}{input}") };
            if stage.copies((side, input)) && can_be_cached(&self.files[input], &step) {
                files.insert(input, cache(&label, &self.files[input], &mut step));
                continue;
            }
            check_codecs(&self.files[input], self.options)?;
            files.insert(input, self.bring_within_reach(&label, input)?);
            self.files[input].iter().for_each(|file| note_store(&file.location));
        }

        let bytes = shared_bytes(self.plan, stage);
        let (maps, threads) = match step.is_direct {
            true => self.list_ranges(stage, bytes, &mut step)?,
            false => (self.have_java_split(stage, &mut step)?, 1),
        };
        let size = JobSize { bytes, maps, reducers: step.reducers, is_direct: step.is_direct };
        self.tuning.finish(size, &mut step.settings);
        site::overrule(self.options, &mut step.settings)?;

        let spec = TaskSpec {
            plan: self.plan.clone(),
            stage: self.workflow.steps.len(),
            files,
            is_direct: step.is_direct,
            output: url_of(&step.output)?,
            last_words: self.places.last_words().as_ref().map(url_of).transpose()?,
            extension: stage
                .part_extension(codec_class.and_then(codec_of).unwrap_or(Codec::Plain))
                .to_owned(),
            through_shell,
            memory: self.options.task_memory,
            threads,
            maps,
        };
        let file =
            self.add_text(&self.places.local, SPEC_FILE, serde_json::to_string(&spec)? + "\n");
        step.shipped.push((file, SPEC_FILE.to_owned()));
        // Whatever Hadoop cannot be told is refused now, before any job runs.
        step.arguments()?;
        if let Some(output) = stage.output {
            let codec = codec_class.and_then(codec_of).unwrap_or(Codec::Plain);
            self.files[output] = part_files(&step.output, step.reducers, codec);
        }
        self.workflow.steps.push(step);
        Ok(())
    }

    fn add_text(&mut self, directory: &Location, name: &str, text: String) -> Location {
        let file = directory.join(format!("{}-{name}", self.workflow.steps.len() + 1));
        self.workflow.texts.push((file.clone(), text));
        file
    }

    /// A job with the settings that its result rests on, but no inputs yet.
    fn bare_step(&mut self, stage: &Stage, codec_class: Option<&str>) -> Result<Step> {
        let (is_direct, mut settings) = (self.workflow.io == Io::Direct, Settings::default());
        settings.set("mapreduce.job.name", "mrjoin");
        let (reducers, runs_reducer) = match &stage.operator {
            Operator::Prepare(prepare) => {
                settings.set(MAP_KEY_FIELDS, 1);
                // The sorted lines are the parts already, and Java can write them as they are.
                (prepare.manifest.partitions, is_direct)
            }
            _ => match stage.reducers() {
                Some(reducers) => {
                    settings.set(MAP_KEY_FIELDS, KeyOptions::default().key_fields(true));
                    (reducers, true)
                }
                None => {
                    settings.set("stream.map.output", "keyonlytext");
                    (0, false)
                }
            },
        };
        if reducers > 0 {
            settings.set(PARTITIONER_OPTIONS, "-k1,1");
        }
        if runs_reducer {
            settings.set("stream.reduce.output", "keyonlytext");
        }
        let java_codec = codec_class.filter(|_| !is_direct);
        settings.set(COMPRESS, java_codec.is_some());
        if let Some(class) = java_codec {
            settings.set(CODEC, class);
        }
        Ok(Step {
            title: self.plan.title(stage),
            settings,
            shipped: vec![(self.program()?, PROGRAM.to_owned())],
            inputs: Vec::new(),
            output: match self.workflow.steps.len() + 1 {
                last if last == self.plan.stages.len() => self.places.target.clone(),
                number => self.places.shared.join(format!("stage-{number}")),
            },
            is_direct,
            reducers,
            runs_reducer,
        })
    }

    /// The tasks' program, or a copy of it if Hadoop cannot ship it from where it is.
    fn program(&mut self) -> Result<Location> {
        let (original, copy) = (task_program(self.options)?, self.places.local.join(PROGRAM));
        if is_shippable(&original) {
            return Ok(original);
        }
        if self.workflow.steps.is_empty() {
            self.workflow.uploads.push((original, copy.clone()));
        }
        Ok(copy)
    }

    /// Replaces the files of `input` that the cluster cannot see with copies that it can.
    fn bring_within_reach(&mut self, label: &str, input: usize) -> Result<Vec<FileRef>> {
        let directory =
            self.places.shared.join(format!("{}-{label}", self.workflow.steps.len() + 1));
        let mut references = Vec::new();
        for (index, file) in self.files[input].iter_mut().enumerate() {
            let name = file.location.to_string();
            if file.location.is_local() && !directory.is_local() {
                let copy = directory.join(format!("{index:05}{}", file.codec.extension()));
                self.workflow.uploads.push((file.location.clone(), copy.clone()));
                file.location = copy;
            }
            references.push(FileRef { url: url_of(&file.location)?, name, size: file.size });
        }
        Ok(references)
    }

    /// Makes a direct job's input: a line for each task, which lists what that reads. Returns the
    /// number of tasks, and each one's threads.
    fn list_ranges(&mut self, stage: &Stage, bytes: u64, step: &mut Step) -> Result<(u64, usize)> {
        let (maps, threads) = match stage.method() {
            Some(Method::Hash(_)) => (1, self.tuning.lone_threads()),
            _ => self.tuning.direct_maps(bytes, step.reducers)?,
        };
        let assignments = assign_ranges(self.plan, stage, &self.files, maps, self.may_split);
        let mut list = String::new();
        for assignment in &assignments {
            list += &(serde_json::to_string(assignment)? + "\n");
        }
        step.inputs = vec![input_glob(&self.add_text(&self.places.shared, "ranges.jsonl", list))?];
        step.settings.set("stream.map.input.ignoreKey", true);
        step.settings.set("mapreduce.input.lineinputformat.linespermap", 1);
        Ok((assignments.len() as u64, threads))
    }

    /// Has Java read the inputs. Returns about how many tasks there will be.
    fn have_java_split(&self, stage: &Stage, step: &mut Step) -> Result<u64> {
        step.inputs = check_streamable(self.plan, stage, &self.files)?;
        // By default Hadoop would take a CR for a line end.
        step.settings.set("textinputformat.record.delimiter", "\n");
        let files = streamed_files(stage, &self.files)?;
        let least = least_split(self.plan, stage, &files, self.may_split);
        let stored_bytes = files.iter().filter_map(|file| file.size).sum();
        Ok(self.tuning.split(stored_bytes, least, step)?.max(files.len() as u64))
    }
}

fn can_be_cached(inputs: &[InputFile], step: &Step) -> bool {
    // Hadoop stages all shipped files in one directory, where a later one replaces its namesake.
    let mut names: BTreeSet<_> =
        step.shipped.iter().map(|(file, _)| file.path.file_name()).collect();
    for input in inputs {
        let name = input.location.path.file_name();
        let ends_with =
            |end: &str| name.is_some_and(|it| it.as_encoded_bytes().ends_with(end.as_bytes()));
        let is_distinct = names.insert(name) && !ends_with(SPEC_FILE);
        if !is_distinct
            || !is_shippable(&input.location)
            || matches!(input.codec, Codec::Foreign(_))
        {
            return false;
        }
    }
    inputs.len() <= MOST_CACHED_FILES
}

fn cache(label: &str, inputs: &[InputFile], step: &mut Step) -> Vec<FileRef> {
    let ship = |(index, input): (usize, &InputFile)| {
        let url = format!("{label}-{index}{}", input.codec.extension());
        step.shipped.push((input.location.clone(), url.clone()));
        FileRef { url, name: input.location.to_string(), size: input.size }
    };
    inputs.iter().enumerate().map(ship).collect()
}
