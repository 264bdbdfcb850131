//! The columns that an output table has by default, and their names, whatever its format.

use std::collections::{HashMap, HashSet};

use mrjoin_formats::options::{ColumnSource, OutputColumn};
use mrjoin_rows::schema::Schema;
use mrjoin_rows::side::{JoinKind, Side, Sides};
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Result, ensure};

/// The key's columns, then the left side's values, then the right side's.
pub fn usual_columns(schemas: Sides<&Schema>, kind: JoinKind) -> Vec<OutputColumn> {
    let mut sources: Vec<_> = (0..key_parts(schemas)).map(ColumnSource::Key).collect();
    for side in Side::BOTH.into_iter().filter(|&side| kind.shows(side)) {
        sources.extend(
            schemas[side]
                .value_columns()
                .into_iter()
                .map(|column| ColumnSource::Cell(side, column)),
        );
    }
    let mut columns: Vec<_> =
        sources.into_iter().map(|source| own_column(schemas, source)).collect();
    make_names_distinct(&mut columns);
    columns
}

/// The column from `source`, under the name that it has in its input. A part of the key has the
/// left side's name for it, or else the right side's.
pub fn own_column(schemas: Sides<&Schema>, source: ColumnSource) -> OutputColumn {
    let name = match source {
        ColumnSource::Key(part) => {
            let name_in = |side: Side| schemas[side].name(*schemas[side].key.get(part)?);
            match name_in(Side::Left).or(name_in(Side::Right)) {
                Some(name) => name.clone(),
                None if key_parts(schemas) == 1 => Text::from("key"),
                None => Text::from(&format!("key_{}", part + 1)),
            }
        }
        ColumnSource::Cell(side, column) => match schemas[side].name(column) {
            Some(name) => name.clone(),
            None => Text::from(&format!("{}_{}", side.singular(), column + 1)),
        },
        ColumnSource::Indicator => Text::from("matched"),
    };
    OutputColumn { name, is_renamed: false, source }
}

/// Turns a side's `name` into `station_name` or `record_name` if a column from elsewhere has it too,
/// and any later use of a name into `name_2`, `name_3` and so on. Names that users chose come first.
pub fn make_names_distinct(columns: &mut [OutputColumn]) {
    let is_own = |column: &OutputColumn, side| {
        !column.is_renamed && matches!(column.source, ColumnSource::Cell(of, _) if of == side)
    };
    let elsewhere: Sides<HashSet<_>> = Sides::new(|side| {
        columns.iter().filter(|it| !is_own(it, side)).map(|it| it.name.to_vec()).collect()
    });
    for side in Side::BOTH {
        for column in columns.iter_mut().filter(|it| is_own(it, side)) {
            if elsewhere[side].contains(&column.name[..]) {
                column.name =
                    Text::from(&[side.singular().as_bytes(), b"_", &column.name].concat());
            }
        }
    }

    let renamed = columns.iter().filter(|column| column.is_renamed);
    let mut names = DistinctNames::beside(renamed.map(|column| &column.name));
    for column in columns.iter_mut().filter(|column| !column.is_renamed) {
        names.make_distinct(&mut column.name);
    }
}

/// How often each name has been asked for.
#[derive(Default)]
pub(crate) struct DistinctNames(HashMap<Vec<u8>, usize>);

impl DistinctNames {
    pub fn beside<'a>(taken: impl Iterator<Item = &'a Text>) -> Self {
        Self(taken.map(|name| (name.to_vec(), 1)).collect())
    }

    pub fn has(&self, name: &[u8]) -> bool {
        self.0.contains_key(name)
    }

    /// Takes `name`, with a number after it if it is taken already.
    pub fn make_distinct(&mut self, name: &mut Text) {
        // The numbered name may be taken as well.
        while let Some(count) = self.0.get_mut(&name[..]) {
            *count += 1;
            *name = Text::from(&[name, format!("_{count}").as_bytes()].concat());
        }
        self.0.insert(name.to_vec(), 1);
    }
}

pub(crate) fn check_names_differ<'a>(names: impl Iterator<Item = &'a Text>) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        ensure!(seen.insert(&name[..]), "two columns would have the name {}", excerpt(&**name));
    }
    Ok(())
}

/// The number of parts in the key. A side without rows may not show them all.
pub(crate) fn key_parts(schemas: Sides<&Schema>) -> usize {
    schemas.left.key.len().max(schemas.right.key.len())
}
