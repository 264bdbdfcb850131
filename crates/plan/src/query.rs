//! What the user asks for, before any file has been read.

use std::ffi::OsStr;
use std::fmt;
use std::iter::once;
use std::path::Path;

use mrjoin_formats::options::{KeyOptions, OutputFormat, OutputOptions};
use mrjoin_formats::text::options::LayoutOptions;
use mrjoin_rows::side::{JoinKind, Side, Sides};
use mrjoin_rows::strings::Text;
use mrjoin_rows::{Result, bail};
use mrjoin_store::{Access, Codec, Location, locate_with_fallback};

use crate::checks::Checks;
use crate::condition::Condition;
use crate::enrich::query::EnrichOptions;
pub use crate::input::Input;
use crate::selection::Selection;

/// What to make of which tables. It says nothing of where or how that is done.
#[derive(Clone, Debug)]
pub struct Query {
    /// The work, with its inputs.
    pub operation: Operation,
    /// How keys match, and how the rows of one key are ordered.
    pub key_options: KeyOptions,
    /// How many malformed rows may be set aside before the query fails.
    pub max_bad_rows: u64,
}

/// The work of a query.
#[derive(Clone, Debug)]
pub enum Operation {
    /// Joins two tables on their keys.
    Join(Box<Sides<Input>>, JoinOptions),
    /// Adds columns from look-up tables to each row of one table.
    Enrich(Box<Input>, EnrichOptions),
    /// Partitions and sorts one table, so that later joins can merge it.
    Prepare(Box<Input>),
}

/// Which rows a join gives, and in what form.
#[derive(Clone, Debug, Default)]
pub struct JoinOptions {
    /// Which rows to keep.
    pub kind: JoinKind,
    /// What the rows of the inputs must meet, all of it, before they are joined.
    pub conditions: Vec<Condition>,
    /// What must hold for the join to give any output.
    pub checks: Checks,
    /// The columns of the output, which must then be a table.
    pub selection: Selection,
    /// By default, the extension of the output; else CSV if an input has column names; else text.
    pub format: Option<OutputFormat>,
    /// In text output, what stands between the two sides. By default, a TAB.
    pub value_separator: Option<Text>,
    /// What stands for each cell of the missing side of an outer join. By default, nothing.
    pub fill: Option<Text>,
    /// Whether rows come out in byte order of the key, within each part where there are parts.
    pub sorted: bool,
}

impl Query {
    /// A join of two tables, whose keys match as they do by default.
    pub fn join(left: Input, right: Input, options: JoinOptions) -> Self {
        Self::of(Operation::Join(Box::new(Sides { left, right }), options))
    }

    /// The enriching of one table with the columns of others.
    pub fn enrich(input: Input, options: EnrichOptions) -> Self {
        Self::of(Operation::Enrich(Box::new(input), options))
    }

    /// The preparing of one table for merge joins.
    pub fn prepare(input: Input) -> Self {
        Self::of(Operation::Prepare(Box::new(input)))
    }

    fn of(operation: Operation) -> Self {
        Self { operation, key_options: KeyOptions::default(), max_bad_rows: 0 }
    }
}

impl Operation {
    /// All of its inputs.
    pub fn inputs_mut(&mut self) -> Vec<&mut Input> {
        match self {
            Self::Join(inputs, _) => vec![&mut inputs.left, &mut inputs.right],
            Self::Enrich(main, options) => once(&mut **main)
                .chain(options.lookups.iter_mut().map(|it| &mut it.input))
                .collect(),
            Self::Prepare(input) => vec![input],
        }
    }
}

impl JoinOptions {
    /// These options with their defaults filled in.
    pub fn resolve(&self, default_format: OutputFormat) -> OutputOptions {
        let default = OutputOptions::default();
        OutputOptions {
            how: self.kind,
            format: self.format.unwrap_or(default_format),
            value_separator: self.value_separator.clone().unwrap_or(default.value_separator),
            fill: self.fill.clone().unwrap_or(default.fill),
            columns: None,
        }
    }

    /// The format that these options, or else the name of the `output`, ask for.
    pub(crate) fn format_for(&self, output: Option<&OsStr>) -> Result<Option<OutputFormat>> {
        if self.format.is_some() {
            return Ok(self.format);
        }
        Ok(format_by_extension(output)?
            .or(self.value_separator.as_ref().map(|_| OutputFormat::Text)))
    }
}

/// The format that the name of the `output` asks for.
pub(crate) fn format_by_extension(output: Option<&OsStr>) -> Result<Option<OutputFormat>> {
    let name = Path::new(output.unwrap_or_default()).file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_ascii_lowercase();
    let codecs = [Codec::Gzip, Codec::Bzip2, Codec::Zstd].map(Codec::extension);
    let name = codecs.iter().find_map(|it| name.strip_suffix(it)).unwrap_or(&name);
    Ok(match name.rsplit_once('.').map(|(_, extension)| extension) {
        Some("csv") => Some(OutputFormat::Csv),
        Some("tsv") => Some(OutputFormat::Tsv),
        Some("jsonl" | "ndjson") => Some(OutputFormat::Jsonl),
        Some("parquet") => Some(OutputFormat::Parquet),
        Some(other @ ("orc" | "avro" | "xlsx")) => {
            bail!(Usage: "mrjoin cannot write .{other}; name a .csv, .tsv, .jsonl or .parquet file")
        }
        _ => None,
    })
}

/// `layout` with the column of `--order-by`, whose name implies a header, if it is of this side.
pub fn with_order(layout: &LayoutOptions, side: Side, key_options: &KeyOptions) -> LayoutOptions {
    let order_by = key_options.order_by.as_ref().filter(|_| side == Side::Right);
    LayoutOptions { order_column: order_by.map(|it| it.column.clone()), ..layout.clone() }
}

/// What does the work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Runner {
    /// This process, on all cores.
    #[default]
    Local,
    /// Streaming jobs on this machine, with `sort` as the shuffle.
    Sort,
    /// Streaming jobs on Hadoop.
    Hadoop,
}

impl Runner {
    /// The place that `path` names. Only Hadoop's runner can fall back on `hadoop fs`.
    pub fn locate(self, path: &OsStr, access: Access) -> Result<Location> {
        if self == Self::Hadoop {
            locate_with_fallback(path, access)
        } else {
            mrjoin_store::locate(path)
        }
    }
}

impl fmt::Display for Runner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["local", "sort", "hadoop"][*self as usize])
    }
}
