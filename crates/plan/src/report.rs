//! What a finished join tells its user, under any runner.

use mrjoin_engine::counters::Counters;
use mrjoin_formats::text::dialect::Escape;
use mrjoin_formats::text::dialect::{Dialect, Shape};
use mrjoin_formats::text::key::KeyType;
use mrjoin_formats::text::layout::Layout;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::units::{counted, grouped};
use serde_json::{Value, json};

use crate::job::Job;

pub struct Report {
    pub counters: Counters,
    pub strategy: &'static str,
    /// The side that every task had a copy of, so that none could count its matches.
    pub copied_side: Option<Side>,
    pub knows_duplicate_keys: bool,
    /// Some keys that matched nothing, where the runner can tell.
    pub unmatched_keys: Option<Sides<Vec<Vec<u8>>>>,
    /// The position and fault of the first row that was set aside.
    pub first_rejected: Option<String>,
}

impl Report {
    pub fn new(counters: Counters, strategy: &'static str) -> Self {
        Self {
            counters,
            strategy,
            copied_side: None,
            knows_duplicate_keys: true,
            unmatched_keys: None,
            first_rejected: None,
        }
    }

    fn counts(&self, side: Side) -> [(&'static str, Option<u64>); 5] {
        let counts = self.counters.sides[side];
        let known = |count| (self.copied_side != Some(side)).then_some(count);
        [
            ("read", Some(counts.read)),
            ("matched", known(counts.matched)),
            ("unmatched", known(counts.unmatched)),
            ("rejected", Some(counts.rejected)),
            ("skipped", Some(counts.skipped)),
        ]
    }

    fn duplicate_keys(&self) -> Option<u64> {
        self.knows_duplicate_keys.then_some(self.counters.duplicate_keys)
    }

    /// The counters for `--stats`, with null for the unknown.
    pub fn to_json(&self) -> String {
        let side = |side| self.counts(side).into_iter().collect::<Value>();
        let stats = json!({
            "stations": side(Side::Left),
            "records": side(Side::Right),
            "duplicate_station_keys": self.duplicate_keys(),
            "rows_written": self.counters.rows_written,
            "strategy": self.strategy,
        });
        format!("{stats:#}\n")
    }

    /// `inputs` are the sides as the user named them.
    pub fn summary(&self, job: &Job, inputs: Sides<&str>) -> Vec<String> {
        let mut lines = Vec::new();
        for side in Side::BOTH {
            let counts = self.counts(side).map(|(name, count)| {
                format!("{} {name}", count.map_or("unknown".to_owned(), grouped))
            });
            lines.push(format!(
                "{:<9} {} ({}: {})",
                format!("{side}:"),
                counts.join(", "),
                inputs[side],
                describe(&job.layouts[side])
            ));
        }
        lines.push(format!(
            "output:   {} ({} join, {}) as {}",
            counted(self.counters.rows_written, "row"),
            job.output_options.how,
            self.strategy,
            job.output_options.format
        ));
        if let Some(keys @ 1..) = self.duplicate_keys() {
            let effect = if job.output_options.how.gives_pairs() {
                "; each of their stations pairs with each record"
            } else {
                ""
            };
            lines.push(format!("note: {}{effect}", counted(keys, "duplicate station key")));
        }
        lines.extend(
            self.first_rejected
                .iter()
                .map(|first| format!("note: the first rejected row: {first}")),
        );
        lines
    }
}

/// How a side was read, in a few words.
pub fn describe(layout: &Layout) -> String {
    if layout.width.is_none() {
        return "empty".to_owned();
    }
    let dialect = &layout.dialect;
    let mut parts = vec![match &dialect.shape {
        fixed @ Shape::Fixed(_) => fixed.to_string(),
        shape => format!("delimiter {shape}"),
    }];
    let has_unusual_quotes = dialect.quotes != Dialect::new(dialect.shape.clone(), None).quotes;
    let features = [
        (dialect.skips_spaces, "spaces after it dropped"),
        (has_unusual_quotes, if dialect.quotes { "quotes" } else { "no quotes" }),
        (dialect.escape != Escape::None, "backslash escapes"),
        (!dialect.keeps_returns, "CR ends a line"),
    ];
    parts.extend(features.into_iter().filter(|(has, _)| *has).map(|(_, words)| words.to_owned()));
    parts.extend(
        dialect.comment.iter().map(|mark| format!("comments start with {}", excerpt(&**mark))),
    );
    parts.extend(layout.encoding.clone());
    parts.extend((layout.skip > 0).then(|| counted(layout.skip as u64, "title line")));
    parts.push(
        if layout.header.is_some() { "first row is a header" } else { "first row is data" }
            .to_owned(),
    );
    parts.extend(layout.pads_from.map(|_| "short rows padded".to_owned()));
    format!("{}; key {}", parts.join(", "), describe_key(layout))
}

/// Each part's column, and how it is read unless as text.
fn describe_key(layout: &Layout) -> String {
    let names = layout.names().unwrap_or_default();
    let part = |(part, column): (usize, usize)| {
        let name = names.get(column).filter(|name| !name.is_empty());
        let name = name.map_or(format!("column {}", column + 1), |name| excerpt(&**name));
        match layout.key_type(part) {
            KeyType::Words => name,
            key_type => format!("{name} as {key_type}"),
        }
    };
    let columns = layout.key_columns().unwrap_or_default().into_iter().enumerate();
    columns.map(part).collect::<Vec<_>>().join(" and ")
}
