//! Finds the columns of all of a table's files.

use mrjoin_formats::split::FileRange;
use mrjoin_formats::text::key::iso::Moment;
use mrjoin_formats::text::options::{LayoutOptions, TypedFormat};
use mrjoin_formats::types::CellType;
use mrjoin_rows::pipeline::{lock, run_in_order};
use mrjoin_rows::strings::Text;
use mrjoin_rows::{Result, ensure};
use mrjoin_store::InputFile;

use super::TypedTable;
use super::piece::{json_ranges, open_columnar, place_of};
use crate::json::{JsonColumns, Lines};

/// Most of the time goes to waiting for each file's footer.
const THREADS: usize = 8;
/// JSON has no schema, and any line may bring a new name. So up to this much is read, from all over it.
const SURVEYED_JSON_BYTES: u64 = 1 << 30;

impl TypedTable {
    /// Sets the names and the types. Returns about how many rows there are, if the files show it.
    pub(super) fn survey(
        &mut self,
        files: &[InputFile],
        options: &LayoutOptions,
    ) -> Result<Option<u64>> {
        // Hive leaves an empty file for a bucket with no rows. Any other has been cut.
        let is_job_file = |file: &InputFile| {
            file.location.path.extension().is_none() || self.format == TypedFormat::JsonLines
        };
        for file in files {
            ensure!(
                file.size != Some(0) || is_job_file(file),
                "cannot read {}: it is empty (is it truncated?)",
                file.location
            );
        }
        let ranges = files.iter().filter(|file| file.size != Some(0)).map(FileRange::whole);
        let rows = if self.format == TypedFormat::JsonLines {
            self.survey_json(ranges.flat_map(json_ranges).collect(), options)
        } else {
            self.survey_footers(ranges.collect())
        }?;
        self.partitions = std::mem::take(&mut self.partitions).beside(&self.names);
        for at in 0..self.partitions.names.len() {
            self.types.push(partition_type(self.partitions.all(at)));
        }
        Ok(rows)
    }

    fn survey_footers(&mut self, files: Vec<FileRange>) -> Result<Option<u64>> {
        let (format, mut rows) = (self.format, Some(0u64));
        let mut required_in = Vec::new();
        let look = |range: &FileRange| {
            let file = open_columnar(format, range)?;
            Ok((
                file.columns(),
                file.schema(),
                file.groups().iter().map(|group| group.rows).sum::<Option<u64>>(),
            ))
        };
        in_order(&files, look, |((names, types), schema, own_rows)| {
            rows = rows.zip(own_rows).map(|(rows, own)| rows.saturating_add(own));
            let known = self.names.len();
            for (at, (name, cell_type)) in names.into_iter().zip(types).enumerate() {
                let place = place_of(&self.names[..known], &name, at);
                required_in.resize(self.names.len() + 1, 0);
                required_in[place.unwrap_or(self.names.len())] +=
                    usize::from(!schema.field(at).is_nullable());
                match place {
                    Some(column) => self.types[column] = self.types[column].widen(&cell_type),
                    None => {
                        self.names.push(name);
                        self.types.push(cell_type);
                    }
                }
            }
        })?;
        self.required = required_in
            .into_iter()
            .take(self.names.len())
            .map(|count| count == files.len())
            .collect();
        Ok(rows)
    }

    fn survey_json(
        &mut self,
        ranges: Vec<FileRange>,
        options: &LayoutOptions,
    ) -> Result<Option<u64>> {
        let (mut all, mut rows) = (JsonColumns::default(), Some(0));
        let limit = (SURVEYED_JSON_BYTES / ranges.len().max(1) as u64).max(1 << 16);
        let look = |range: &FileRange| {
            let (mut columns, mut lines) = (JsonColumns::default(), Lines::open(range)?);
            let rows = columns.learn(&mut lines, limit)?;
            Ok((columns, (lines.bytes < limit).then_some(rows)))
        };
        in_order(&ranges, look, |(columns, own_rows)| {
            columns
                .names
                .iter()
                .zip(&columns.types)
                .for_each(|(name, cell_type)| all.add(name, cell_type));
            rows = rows.zip(own_rows).map(|(rows, own)| rows + own);
        })?;
        self.names = options.names.clone().unwrap_or(all.names.clone());
        self.is_closed = options.names.is_some();
        // A string holds whatever the lines beyond the survey may have.
        let type_of = |name| {
            all.names
                .iter()
                .position(|it| it == name)
                .map(|at| &all.types[at])
                .filter(|it| **it != CellType::Unknown)
        };
        self.types = self
            .names
            .iter()
            .map(|name| type_of(name).cloned().unwrap_or(CellType::String))
            .collect();
        Ok(rows)
    }
}

/// Calls `look` on each range side by side, and `take` on the results in their order.
fn in_order<T>(
    ranges: &[FileRange],
    look: impl Fn(&FileRange) -> Result<T> + Sync,
    take: impl FnMut(T) + Send,
) -> Result<()> {
    let (mut waiting, take) = (ranges.iter(), std::sync::Mutex::new(take));
    run_in_order(
        &mut vec![(); THREADS.min(ranges.len())],
        |_| Ok(waiting.next()),
        |(), range, turn| {
            let found = look(range)?;
            turn.wait()?;
            lock(&take)(found);
            Ok(())
        },
    )
}

/// Whole numbers or dates if all values are written as those are, and else strings: `01` stays.
fn partition_type<'a>(mut values: impl Iterator<Item = &'a Text> + Clone) -> CellType {
    let is_integer = |value: &Text| {
        str::from_utf8(value)
            .is_ok_and(|text| text.parse::<i64>().is_ok_and(|it| it.to_string() == text))
    };
    if values.clone().all(is_integer) {
        CellType::INT64
    } else if values.all(|value| value.len() == 10 && Moment::parse(value).is_some()) {
        CellType::Date
    } else {
        CellType::String
    }
}
