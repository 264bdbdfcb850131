//! Turns the outline of one job into its files, settings and commands.

use std::collections::BTreeSet;

use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::{Result, ensure};
use mrjoin_store::url::url_of;
use mrjoin_store::{Codec, InputFile, Location};
use mrjoin_streaming::settings::{MAP_KEY_FIELDS, PARTITIONER_OPTIONS, Settings};

use super::codecs::check_codecs;
use super::places::binary;
use super::step::{Step, TASK_COMMAND, input_glob, input_globs, is_shippable};
use super::tuning::JobSize;
use super::{Outline, Planner, site};
use crate::dataset::is_utf16;
use crate::options::{CODEC, COMPRESS, Io, codec_of};
use crate::ranges::{Extent, deal};
use crate::task::spec::{Assignment, FileRef, JOB_FILE, SPEC_FILE, Spec, Work};

/// More files than this are not worth a download each; tasks read them where they are.
const MOST_CACHED_FILES: usize = 64;
/// Title lines must all fall in a file's first split.
const TITLE_MARGIN: u64 = 1 << 20;

impl Outline<'_> {
    /// The sides that the map tasks share out among themselves.
    fn shared_sides(&self) -> Vec<Side> {
        match self.work {
            Work::Shuffle { .. } | Work::Alone { .. } => Side::BOTH.into(),
            Work::Broadcast { held } => vec![held.other()],
            Work::Merge { .. } | Work::Prepare => vec![Side::Right],
        }
    }

    fn bytes(&self) -> u64 {
        let sides = if let Work::Merge { .. } = self.work {
            Side::BOTH.into()
        } else {
            self.shared_sides()
        };
        sides.into_iter().map(|side| self.data[side].bytes).sum()
    }

    fn margin(&self) -> u64 {
        let has_titles =
            self.shared_sides().into_iter().any(|side| self.job.layouts[side].skip > 0);
        if has_titles { TITLE_MARGIN } else { 1 }
    }
}

impl Planner<'_> {
    pub(super) fn add(&mut self, outline: Outline) -> Result<()> {
        self.tuning.check_reducers(outline.reducers)?;
        let mut step = self.bare_step(&outline)?;
        let (mut files, mut inputs) =
            (Sides::<Vec<FileRef>>::default(), Sides::<Vec<InputFile>>::default());
        for side in Side::BOTH {
            let originals = &outline.data[side].inputs;
            if outline.work == (Work::Broadcast { held: side }) && can_be_cached(originals, &step) {
                files[side] = cache(side, originals, &mut step);
                continue;
            }
            check_codecs(originals, self.options)?;
            inputs[side] = self.within_reach(side, originals);
            let pairs = originals.iter().zip(&inputs[side]);
            let describe = |(original, input): (&InputFile, &InputFile)| {
                Ok(FileRef {
                    url: url_of(&input.location)?,
                    name: original.location.to_string(),
                    size: input.size,
                })
            };
            files[side] = pairs.map(describe).collect::<Result<_>>()?;
        }
        let (maps, threads) = match step.is_direct {
            true => self.assign_ranges(&outline, &mut step)?,
            false => (self.split_files(&outline, &inputs, &mut step)?, 1),
        };
        let size = JobSize {
            bytes: outline.bytes(),
            maps,
            reducers: step.reducers,
            is_direct: step.is_direct,
        };
        self.tuning.finish(size, &mut step.settings);
        site::overrule(self.options, &mut step.settings)?;

        let opened = Side::BOTH.iter().flat_map(|&side| &inputs[side]).map(|input| &input.location);
        let stores = opened.chain([&outline.output]).map(|location| &location.store);
        let through_shell: BTreeSet<_> = stores
            .filter(|it| !it.capabilities().native_client)
            .map(|it| it.url_prefix().to_owned())
            .collect();
        let spec = Spec {
            work: outline.work,
            files,
            is_prepared: Sides::new(|side| outline.data[side].manifest.is_some()),
            is_direct: step.is_direct,
            output: url_of(&outline.output)?,
            last_words: self.places.last_words().as_ref().map(url_of).transpose()?,
            extension: codec_of(outline.codec_class).map_or("", Codec::extension).to_owned(),
            through_shell: through_shell.into_iter().collect(),
            memory: self.options.task_memory,
            bytes_per_task: outline.bytes() / maps,
            threads,
        };
        for (name, json) in [
            (JOB_FILE, serde_json::to_string(outline.job)?),
            (SPEC_FILE, serde_json::to_string(&spec)?),
        ] {
            let file = self.add_text(&self.places.local, name, json + "\n");
            step.shipped.push((file, name.to_owned()));
        }
        // Whatever Hadoop cannot be told is refused now, before any job runs.
        step.arguments()?;
        self.plan.steps.push((step, None));
        Ok(())
    }

    fn add_text(&mut self, directory: &Location, name: &str, text: String) -> Location {
        let file = directory.join(format!("{}-{name}", self.plan.steps.len() + 1));
        self.plan.texts.push((file.clone(), text));
        file
    }

    /// The commands and the settings that the result rests on.
    fn bare_step(&mut self, outline: &Outline) -> Result<Step> {
        let (is_direct, mut settings) = (self.plan.io == Io::Direct, Settings::default());
        settings.set("mapreduce.job.name", "mrjoin");
        let (mut programs, mut reducer) =
            (vec!["mrjoin"], is_direct.then(|| TASK_COMMAND.to_owned()));
        match outline.work {
            Work::Shuffle { .. } => {
                settings.set(MAP_KEY_FIELDS, outline.job.key_options.key_fields(true));
                if !is_direct {
                    programs.extend(["station-mapper", "record-mapper", "join-reducer"]);
                    reducer = Some(format!(
                        "./join-reducer --job {JOB_FILE} --memory {}",
                        self.options.task_memory
                    ));
                }
            }
            Work::Prepare => settings.set(MAP_KEY_FIELDS, 1),
            Work::Broadcast { .. } | Work::Merge { .. } | Work::Alone { .. } => {
                programs.extend(
                    (!is_direct && matches!(outline.work, Work::Broadcast { .. }))
                        .then_some("record-mapper"),
                );
                settings.set("stream.map.output", "keyonlytext");
                reducer = None;
            }
        }
        if outline.reducers > 0 {
            settings.set(PARTITIONER_OPTIONS, "-k1,1");
        }
        if reducer.is_some() {
            settings.set("stream.reduce.output", "keyonlytext");
        }
        let codec_class = outline.codec_class.filter(|_| !is_direct);
        settings.set(COMPRESS, codec_class.is_some());
        codec_class.into_iter().for_each(|class| settings.set(CODEC, class));
        Ok(Step {
            title: outline.title.clone(),
            settings,
            shipped: programs
                .into_iter()
                .map(|name| Ok((self.program(name)?, name.to_owned())))
                .collect::<Result<_>>()?,
            inputs: Vec::new(),
            output: outline.output.clone(),
            is_direct,
            reducers: outline.reducers,
            reducer,
        })
    }

    /// One of the programs, or a copy of it if Hadoop cannot ship it from where it is.
    fn program(&mut self, name: &str) -> Result<Location> {
        let (original, copy) = (binary(name)?, self.places.local.join(name));
        if is_shippable(&original) {
            return Ok(original);
        }
        if self.plan.uploads.iter().all(|(_, known)| *known != copy) {
            self.plan.uploads.push((original, copy.clone()));
        }
        Ok(copy)
    }

    /// The inputs, with those that the cluster cannot see replaced by copies that it can.
    fn within_reach(&mut self, side: Side, inputs: &[InputFile]) -> Vec<InputFile> {
        let directory = self.places.shared.join(format!("{}-{side}", self.plan.steps.len() + 1));
        let reach = |(index, input): (usize, &InputFile)| {
            if directory.is_local() || !input.location.is_local() {
                return input.clone();
            }
            let location = directory.join(format!("{index:05}{}", input.codec.extension()));
            self.plan.uploads.push((input.location.clone(), location.clone()));
            InputFile { location, ..input.clone() }
        };
        inputs.iter().enumerate().map(reach).collect()
    }

    /// Gives a direct job its list. Returns the number of tasks, and each one's threads.
    fn assign_ranges(&mut self, outline: &Outline, step: &mut Step) -> Result<(u64, usize)> {
        let (mut owners, mut extents) = (Vec::new(), Vec::new());
        for side in outline.shared_sides() {
            owners.extend((0..outline.data[side].inputs.len()).map(|index| (side, index)));
            extents.extend(outline.data[side].extents(!self.caution.whole_files));
        }
        if let Work::Merge { .. } = outline.work {
            // Even an empty record part has stations to account for.
            extents.fill(Extent { size: 1, splittable: false, expansion: 1 });
        }
        let (runs, threads) = if let Work::Alone { .. } = outline.work {
            // The task reads every file whole.
            (vec![Vec::new()], self.tuning.lone_threads())
        } else {
            let (maps, threads) = self.tuning.direct_maps(outline.bytes(), outline.reducers)?;
            (deal(&extents, maps, outline.margin()), threads)
        };
        let mut list = String::new();
        for (task, run) in runs.iter().enumerate() {
            let mut assignment = Assignment { task, ranges: Sides::default() };
            for (extent, range) in run {
                let (side, index) = owners[*extent];
                assignment.ranges[side].push((index, range.clone()));
            }
            list += &(serde_json::to_string(&assignment)? + "\n");
        }
        step.inputs = vec![input_glob(&self.add_text(&self.places.shared, "ranges.jsonl", list))?];
        step.settings.set("stream.map.input.ignoreKey", true);
        step.settings.set("mapreduce.input.lineinputformat.linespermap", 1);
        Ok((runs.len() as u64, threads))
    }

    /// Has Java read the inputs. Returns about how many tasks there will be.
    fn split_files(
        &self,
        outline: &Outline,
        inputs: &Sides<Vec<InputFile>>,
        step: &mut Step,
    ) -> Result<u64> {
        let mut files: Vec<InputFile> = Vec::new();
        let mut may_split =
            !self.caution.whole_files && !matches!(outline.work, Work::Merge { .. });
        for side in outline.shared_sides() {
            ensure!(
                outline.data[side].manifest.is_some() || !is_utf16(&outline.job.layouts[side]),
                "Hadoop would cut {}, which is UTF-16, inside its characters",
                outline.data[side].name
            );
            may_split &= outline.data[side].is_line_based;
            // A file on both sides is read once, and mapped as both.
            let known: BTreeSet<_> =
                files.iter().map(|file| url_of(&file.location)).collect::<Result<_>>()?;
            for input in &inputs[side] {
                files.extend((!known.contains(&url_of(&input.location)?)).then(|| input.clone()));
            }
        }
        ensure!(!files.is_empty(), "Hadoop cannot run a job that has no input files");
        step.inputs = input_globs(&files)?;
        // By default Hadoop would take a CR for a line end.
        step.settings.set("textinputformat.record.delimiter", "\n");
        let mut least = if may_split { outline.margin() } else { i64::MAX as u64 };
        // Releases without HADOOP-18321 and HADOOP-18400 lose or double rows where they cut bzip2.
        for file in files.iter().filter(|file| file.codec == Codec::Bzip2) {
            least = least.max(file.size.unwrap_or(i64::MAX as u64));
        }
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
        let is_distinct = names.insert(name) && !ends_with(JOB_FILE) && !ends_with(SPEC_FILE);
        if !is_distinct
            || !is_shippable(&input.location)
            || matches!(input.codec, Codec::Foreign(_))
        {
            return false;
        }
    }
    inputs.len() <= MOST_CACHED_FILES
}

fn cache(side: Side, inputs: &[InputFile], step: &mut Step) -> Vec<FileRef> {
    let ship = |(index, input): (usize, &InputFile)| {
        let url = format!("{side}-{index}{}", input.codec.extension());
        step.shipped.push((input.location.clone(), url.clone()));
        FileRef { url, name: input.location.to_string(), size: input.size }
    };
    inputs.iter().enumerate().map(ship).collect()
}
