//! A join's flags as lines of `name=value`, or a job file in their place. The values go to the
//! parsers that the commands use. Unknown lines are passed over, so that most mutations still run.

use bstr::ByteSlice;
use mrjoin_formats::options::{KeyOptions, OrderBy, OutputOptions};
use mrjoin_formats::text::dialect::Shape;
use mrjoin_formats::text::options::LayoutOptions;
use mrjoin_formats::text::select::Selector;
use mrjoin_plan::job::Job;
use mrjoin_plan::job_file::JobFile;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::{Context, Result};

#[derive(Default)]
pub struct Flags {
    pub job: Option<Job>,
    pub layouts: Sides<LayoutOptions>,
    pub key_options: KeyOptions,
    pub output_options: OutputOptions,
    pub max_bad_rows: u64,
    pub buckets: Option<usize>,
    /// Whether what no flag says is read off the files, as `mrjoin` does and the mappers do not.
    pub detects: bool,
}

impl Flags {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let mut flags = Self::default();
        if text.starts_with(b"{") {
            return Ok(Self {
                job: Some(JobFile::from_json(text).and_then(JobFile::into_join)?),
                ..flags
            });
        }
        for line in text.split_str("\n") {
            let (name, value) = line.split_once_str("=").unwrap_or((line, b""));
            flags.set(name, value)?;
        }
        Ok(flags)
    }

    fn set(&mut self, name: &[u8], value: &[u8]) -> Result<()> {
        match name {
            b"how" => self.output_options.how = choice(value)?,
            b"format" => self.output_options.format = choice(value)?,
            b"fill" => self.output_options.fill = value.into(),
            b"value-separator" => self.output_options.value_separator = value.into(),
            b"ignore-case" => self.key_options.ignore_case = true,
            b"ignore-leading-zeros" => self.key_options.ignore_leading_zeros = true,
            b"order-by" => {
                let order_by = self.key_options.order_by.insert(OrderBy::parse(value));
                self.layouts.right.order_column = Some(order_by.column.clone());
            }
            b"max-bad-rows" => {
                self.max_bad_rows = value.to_str().context("a flag")?.parse().context("a number")?
            }
            b"pack" => {
                self.buckets = Some(
                    1 + usize::from(
                        value.to_str().context("a flag")?.parse::<u8>().context("a number")?,
                    ),
                )
            }
            b"detect" => self.detects = true,
            _ => {
                for (side, prefix) in Side::BOTH.into_iter().zip([b"station-", &b"record-"[..]]) {
                    let name = name.strip_prefix(prefix).unwrap_or(name);
                    set_layout(&mut self.layouts[side], name, value)?;
                }
            }
        }
        Ok(())
    }
}

fn set_layout(options: &mut LayoutOptions, name: &[u8], value: &[u8]) -> Result<()> {
    match name {
        b"key" => options.key = Some(Selector(value.into())),
        b"columns" => options.columns = Some(Selector(value.into())),
        b"delimiter" => options.shape = Some(Shape::parse_delimiter(value)?),
        b"fixed" => options.shape = Some(Shape::parse_fixed(value.to_str().context("a flag")?)?),
        b"header" | b"no-header" => options.header = Some(name == b"header"),
        b"quotes" | b"no-quotes" => options.quotes = Some(name == b"quotes"),
        b"skip" => {
            options.skip =
                Some(value.to_str().context("a flag")?.parse::<u32>().context("a number")? as usize)
        }
        b"encoding" => options.encoding = Some(value.to_str().context("a flag")?.into()),
        _ => {}
    }
    Ok(())
}

fn choice<T: serde::de::DeserializeOwned>(value: &[u8]) -> Result<T> {
    Ok(serde_json::from_value(value.to_str_lossy().into())?)
}

/// Resources under which all of an input is one block.
pub fn roomy() -> Resources {
    Resources { block_size: 8 << 10, ..Resources::new(4 << 20, 1) }
}

/// Resources under which blocks end all over `input`.
pub fn cramped(input: &[u8]) -> Resources {
    Resources { block_size: 1 + input.len() % 67, ..roomy() }
}
