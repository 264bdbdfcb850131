//! The names of an output table's columns, whatever its format.

use std::collections::{HashMap, HashSet};

use mrjoin_rows::schema::Schema;
use mrjoin_rows::side::{JoinKind, Side, Sides};
use mrjoin_rows::strings::Text;

/// A table has the key's columns, then the left side's values, then the right side's. No two of
/// them have the same name.
pub struct ColumnNames {
    pub key: Vec<Text>,
    /// A name for each of a side's [value columns](Schema::value_columns), if the join shows it.
    pub values: Sides<Vec<Text>>,
}

impl ColumnNames {
    pub fn new(schemas: Sides<&Schema>, kind: JoinKind) -> Self {
        let values = Sides::new(|side| {
            if kind.shows(side) { value_names(schemas[side], side) } else { Vec::new() }
        });
        let mut names = Self { key: key_names(schemas), values };
        names.prefix_shared_names();
        names.number_repeated_names();
        names
    }

    /// Every name, from left to right.
    pub fn all(&self) -> Vec<Text> {
        [&self.key[..], &self.values.left, &self.values.right].concat()
    }

    /// Turns `name` into `station_name` or `record_name` if the key or the other side has it too.
    fn prefix_shared_names(&mut self) {
        let elsewhere: Sides<HashSet<_>> = Sides::new(|side| {
            self.key.iter().chain(&self.values[side.other()]).map(|name| name.to_vec()).collect()
        });
        for side in Side::BOTH {
            for name in &mut self.values[side] {
                if elsewhere[side].contains(&name[..]) {
                    *name = Text::from(&[side.singular().as_bytes(), b"_", name].concat());
                }
            }
        }
    }

    /// Turns later uses of `name` into `name_2`, `name_3` and so on.
    fn number_repeated_names(&mut self) {
        let mut uses = HashMap::new();
        for name in self.key.iter_mut().chain(&mut self.values.left).chain(&mut self.values.right) {
            // The numbered name may be taken as well.
            while let Some(count) = uses.get_mut(&name[..]) {
                *count += 1;
                *name = Text::from(&[name, format!("_{count}").as_bytes()].concat());
            }
            uses.insert(name.to_vec(), 1);
        }
    }
}

/// Each part of the key has the left side's name for it, or else the right side's.
fn key_names(schemas: Sides<&Schema>) -> Vec<Text> {
    let parts = schemas.left.key.len().max(schemas.right.key.len());
    let mut names = Vec::new();
    for part in 0..parts {
        let name_in = |side: Side| schemas[side].name(*schemas[side].key.get(part)?);
        names.push(match name_in(Side::Left).or(name_in(Side::Right)) {
            Some(name) => name.clone(),
            None if parts == 1 => Text::from("key"),
            None => Text::from(&format!("key_{}", part + 1)),
        });
    }
    names
}

fn value_names(schema: &Schema, side: Side) -> Vec<Text> {
    let name = |column: usize| match schema.name(column) {
        Some(name) => name.clone(),
        None => Text::from(&format!("{}_{}", side.singular(), column + 1)),
    };
    schema.value_columns().into_iter().map(name).collect()
}
