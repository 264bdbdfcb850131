//! A join with every choice made: what its job file holds.

use mrjoin_formats::filter::Filter;
use mrjoin_formats::options::{KeyOptions, OutputOptions};
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::select::MAX_COLUMNS;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// Version 1 has the same form, without the fields that have defaults.
pub(crate) const JOB_VERSION: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub(crate) version: u32,
    pub layouts: Sides<Layout>,
    #[serde(rename = "keying")]
    pub key_options: KeyOptions,
    #[serde(rename = "shaping")]
    pub output_options: OutputOptions,
    /// What the rows of each side must meet to take part.
    #[serde(default, skip_serializing_if = "has_none")]
    pub filters: Sides<Vec<Filter>>,
    pub max_bad_rows: u64,
    /// Whether rows must come out in byte order of the key.
    pub sorted: bool,
}

fn has_none(filters: &Sides<Vec<Filter>>) -> bool {
    filters.left.is_empty() && filters.right.is_empty()
}

impl Job {
    pub fn new(
        layouts: Sides<Layout>,
        key_options: KeyOptions,
        output_options: OutputOptions,
    ) -> Result<Self> {
        let job = Self {
            version: JOB_VERSION,
            layouts,
            key_options,
            output_options,
            filters: Sides::default(),
            max_bad_rows: 0,
            sorted: false,
        };
        job.check()?;
        Ok(job)
    }

    /// Whether each key's rows must come out together and in order.
    pub fn is_ordered(&self) -> bool {
        self.sorted || self.key_options.order_by.is_some()
    }

    /// Fails unless both keys have as many parts. An open range such as `2-` has no known size in an
    /// input without rows, so such a side passes until `has_rows` says that it has some.
    pub fn check_key_sizes(&self, has_rows: Sides<bool>) -> Result<()> {
        let parts = Sides::try_new(|side| Ok(self.layouts[side].key_columns()?.len()))?;
        let is_excused = |side| self.layouts[side].width.is_none() && !has_rows[side];
        ensure!(
            parts.left == parts.right || Side::BOTH.into_iter().any(is_excused),
            "the stations' key has {} columns and the records' has {}; give both as many with --key",
            parts.left,
            parts.right
        );
        Ok(())
    }

    /// Fails if the sides could make different keys from the same cell, as they do when only one
    /// of them matches by value. A side without rows has no keys to disagree about.
    pub fn check_key_types(&self) -> Result<()> {
        let Sides { left, right } = &self.layouts;
        let mut parts = left.key_types.iter().zip(&right.key_types);
        ensure!(
            parts.all(|(one, other)| one.meets(other))
                || left.width.is_none()
                || right.width.is_none(),
            "the sides disagree about --key-type; give it for both"
        );
        Ok(())
    }

    pub(crate) fn check(&self) -> Result<()> {
        for side in Side::BOTH {
            self.layouts[side].check().context(side)?;
            ensure!(
                self.filters[side].iter().all(|it| it.column < MAX_COLUMNS),
                "a filter names no column of the {side}"
            );
        }
        self.check_key_sizes(Sides::default())?;
        if let Some(order_by) = &self.key_options.order_by {
            order_by.resolve(&self.layouts.right)?;
        }
        Ok(())
    }
}
