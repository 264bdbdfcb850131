//! What a prepared directory says about itself.

use std::collections::BTreeMap;

use mrjoin_rows::counts::RowCounts;
use mrjoin_rows::{Context, Result, bail, ensure};
use mrjoin_store::{Codec, InputFile, Location, part_name};
use serde::{Deserialize, Serialize};

use crate::options::KeyOptions;
use crate::text::dialect::Shape;
use crate::text::layout::{Guesses, Layout};
use crate::text::options::LayoutOptions;

const FILE_NAME: &str = "_manifest.json";
const FORMAT: &str = "mrjoin-prepared";
/// Version 1 has the same form. Its keys are their cells as written, and its rows were not checked.
const VERSION: u32 = 2;
const MAX_PARTITIONS: usize = 100_000;
/// Beyond any dataset, yet small enough for a plan to add and multiply without overflow.
const MAX_COUNT: u64 = 1 << 56;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    format: String,
    version: u32,
    pub partitions: usize,
    pub rows: u64,
    /// About how many bytes the rows take, uncompressed and without their keys.
    pub bytes: u64,
    pub ignore_case: bool,
    pub ignore_leading_zeros: bool,
    pub layout: Layout,
    /// Whether the user chose the key, which may be column 1 either way. Version 1 does not say.
    #[serde(default)]
    pub key_is_given: Option<bool>,
}

pub fn part_file(partition: usize) -> String {
    part_name(partition) + Codec::Gzip.extension()
}

/// The parts that a stage writes, or is yet to write, into `directory`.
pub fn part_files(directory: &Location, partitions: usize, codec: Codec) -> Vec<InputFile> {
    let file = |part| InputFile {
        location: directory.join(part_name(part) + codec.extension()),
        size: None,
        codec,
    };
    (0..partitions).map(file).collect()
}

impl Manifest {
    /// For rows that are read by `layout`; they have yet to be counted.
    pub fn new(
        layout: &Layout,
        key_options: &KeyOptions,
        partitions: usize,
        bytes: u64,
    ) -> Result<Self> {
        ensure!(
            layout.encoding.is_none() || !matches!(layout.dialect.shape, Shape::Fixed(_)),
            "--fixed with --encoding cannot be prepared for a merge: converted rows have other positions"
        );
        let manifest = Self {
            format: FORMAT.into(),
            version: VERSION,
            partitions,
            rows: 0,
            key_is_given: None,
            bytes,
            ignore_case: key_options.ignore_case,
            ignore_leading_zeros: key_options.ignore_leading_zeros,
            layout: Layout {
                encoding: None,
                skip: 0,
                guesses: Guesses::default(),
                ..layout.clone()
            },
        };
        manifest.check()?;
        Ok(manifest)
    }

    /// The manifest of the prepared dataset that `location` names, if it names one. `inputs` are
    /// its files, which are checked to be the dataset's parts, all of them and nothing else.
    pub fn find(location: &Location, inputs: &[InputFile]) -> Result<Option<Self>> {
        let is_part = |input: &&InputFile| {
            let name = input.location.path.file_name().unwrap_or_default().as_encoded_bytes();
            name.starts_with(b"part-") && name.ends_with(Codec::Gzip.extension().as_bytes())
        };
        let mut directories: Vec<_> =
            inputs.iter().filter(is_part).map(|it| it.location.parent()).collect();
        directories.extend(inputs.is_empty().then(|| location.clone()));
        directories.dedup();
        for directory in directories {
            let file = directory.join(FILE_NAME);
            if file.stat()?.is_some()
                && let Some(manifest) =
                    Self::parse(&file.read()?).with_context(|| file.to_string())?
            {
                manifest.check_parts(&directory, inputs)?;
                return Ok(Some(manifest));
            }
        }
        Ok(None)
    }

    /// `None` for some other program's file of the same name.
    pub fn parse(json: &[u8]) -> Result<Option<Self>> {
        const DAMAGED: &str = "the manifest is damaged; run `mrjoin prepare` again";
        let fields: serde_json::Value = serde_json::from_slice(json).context(DAMAGED)?;
        if fields["format"] != FORMAT {
            ensure!(fields["partitions"].is_null() || fields["layout"].is_null(), DAMAGED);
            return Ok(None);
        }
        ensure!(
            (1..=VERSION).any(|version| fields["version"] == version),
            "this mrjoin reads manifests of versions 1 to {VERSION}, not {}",
            fields["version"]
        );
        let mut manifest: Self = serde_json::from_value(fields).context(DAMAGED)?;
        manifest.layout.is_lenient |= manifest.version == 1;
        manifest.check().context(DAMAGED)?;
        Ok(Some(manifest))
    }

    fn check(&self) -> Result<()> {
        ensure!(
            (1..=MAX_PARTITIONS).contains(&self.partitions),
            "a prepared dataset has 1 to {MAX_PARTITIONS} partitions"
        );
        ensure!(self.rows.max(self.bytes) <= MAX_COUNT, "more than {MAX_COUNT} rows or bytes");
        self.layout.check()
    }

    pub fn write(mut self, directory: &Location, counts: RowCounts) -> Result<()> {
        self.rows = counts.read - counts.rejected - counts.skipped;
        directory.join(FILE_NAME).write((serde_json::to_string_pretty(&self)? + "\n").as_bytes())
    }

    /// The layout for a join, whose flags may pick other columns or another key.
    pub fn layout_for(&self, options: &LayoutOptions) -> Result<Layout> {
        let mut layout = self.layout.clone();
        layout.key = options.key.clone().unwrap_or(layout.key);
        layout.columns = options.columns.clone().or(layout.columns);
        layout.nulls = options.nulls.clone().or(layout.nulls);
        if options.pads_rows {
            layout.pads_from = Some(1);
        }
        layout.check().context("in the layout that the data was prepared with")?;
        let has_types = options.key_kinds.is_some() || options.date_format.is_some();
        if has_types || layout.key_columns()? != self.layout.key_columns()? {
            layout.key_types.clear();
        }
        Ok(layout)
    }

    /// Whether a join with no flag for it keeps this key. `other` is the other side's manifest.
    pub fn keeps_key(&self, other: Option<&Self>) -> bool {
        let is_chosen = |manifest: &Self| manifest.layout.key != Layout::default().key;
        // Two datasets are prepared to be merged, so who keyed one has thought of the other's key.
        is_chosen(self) || self.key_is_given.unwrap_or(other.is_some_and(is_chosen))
    }

    /// Whether the parts are sorted by keys that are spelled as those of `layout` are.
    pub fn spells_keys_as(&self, layout: &Layout) -> bool {
        self.version == VERSION
            && (&self.layout.key_types, &self.layout.nulls) == (&layout.key_types, &layout.nulls)
    }

    fn check_parts(&self, directory: &Location, inputs: &[InputFile]) -> Result<()> {
        let mut unclaimed: BTreeMap<_, _> = inputs
            .iter()
            .map(|input| {
                (
                    input
                        .location
                        .parent()
                        .path
                        .join(input.location.path.file_name().unwrap_or_default()),
                    input,
                )
            })
            .collect();
        for part in (0..self.partitions).map(|partition| directory.join(part_file(partition))) {
            let input = unclaimed.remove(&part.path).with_context(|| {
                format!("{part} is missing from the input; {directory} is prepared in {} parts, and is read whole", self.partitions)
            })?;
            ensure!(input.size != Some(0), "{part} is truncated: it has no bytes");
        }
        match unclaimed.values().next() {
            Some(stranger) => {
                bail!("{} is not a part of the prepared dataset {directory}", stranger.location)
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn json() -> String {
        let manifest = Manifest::new(&Layout::default(), &KeyOptions::default(), 4, 100).unwrap();
        serde_json::to_string(&manifest).unwrap()
    }

    #[test]
    fn a_later_version_is_refused_by_number() {
        let later = json().replace("\"version\":2", "\"version\":3,\"novelty\":true");
        assert!(Manifest::parse(later.as_bytes()).unwrap_err().to_string().contains("not 3"));
    }

    #[test]
    fn another_programs_manifest_is_not_ours() {
        assert_eq!(Manifest::parse(br#"{"files": []}"#).unwrap(), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_damaged_manifest_is_refused_or_usable(at in 0..json().len(), cut in 0..6usize, text in "[ -~]{0,4}") {
            let mut json = json();
            json.replace_range(at..json.len().min(at + cut), &text);
            if let Ok(Some(manifest)) = Manifest::parse(json.as_bytes()) {
                prop_assert!(manifest.partitions > 0 && manifest.layout.key_columns().is_ok());
            }
        }
    }
}
