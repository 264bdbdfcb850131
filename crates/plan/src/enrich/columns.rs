//! The columns that the rows of an enrichment have so far, and their names.

use std::ffi::OsStr;
use std::path::Path;

use bstr::ByteSlice;
use mrjoin_formats::text::layout::Layout;
use mrjoin_formats::text::select::{Selector, list, matching};
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Context, Result, bail, ensure};

use super::job::Column;
use super::query::{EnrichOptions, Lookup};
use crate::column_list::{Chosen, choose, fits, is_pattern, plain_items, select_and_drop};
use crate::columns::{DistinctNames, check_names_differ};

pub struct Columns {
    names: Vec<Text>,
    sources: Vec<Column>,
    taken: DistinctNames,
    /// Whether any name came from a file or a flag.
    has_names: bool,
    /// Whether the main table has no rows, and so may not show all of its columns.
    is_open: bool,
}

impl Columns {
    /// Those of the main table.
    pub fn new(layout: &Layout) -> Self {
        let mut names = names_in(layout, b"column");
        let mut taken = DistinctNames::default();
        names.iter_mut().for_each(|name| taken.make_distinct(name));
        Self {
            sources: (0..names.len()).map(|column| Column { table: 0, column }).collect(),
            names,
            taken,
            has_names: layout.names().is_some(),
            is_open: layout.width.is_none(),
        }
    }

    pub fn has(&self, name: &[u8]) -> bool {
        !matching(&self.names, name).is_empty()
    }

    /// The columns with these names or numbers.
    pub fn find(&self, selector: &Selector) -> Result<Vec<Column>> {
        match resolve(&self.names, selector) {
            Err(_) if self.is_open => {
                Ok(selector.0.split_str(",").map(|_| Column { table: 0, column: 0 }).collect())
            }
            found => Ok(found?.into_iter().map(|at| self.sources[at]).collect()),
        }
    }

    pub fn find_one(&self, name: &Text) -> Result<Column> {
        let [column] = self.find(&Selector(name.clone()))?[..] else {
            bail!("{} is more than one column", excerpt(&**name))
        };
        Ok(column)
    }

    /// Adds what `lookup` takes from its `table`, which is matched by the columns `used`.
    pub fn add(
        &mut self,
        table: usize,
        lookup: &Lookup,
        layout: &Layout,
        used: &[usize],
    ) -> Result<()> {
        let stem = stem(&lookup.input.path);
        let prefixed = |prefix: &[u8], name: &[u8]| Text::from(&[prefix, b"_", name].concat());
        let mut names = names_in(layout, lookup.prefix.as_deref().unwrap_or(&stem));
        let chosen = match &lookup.take {
            None if layout.columns.is_some() => {
                layout.schema()?.value_columns().into_iter().map(|at| (at, None)).collect()
            }
            None => (0..names.len()).filter(|at| !used.contains(at)).map(|at| (at, None)).collect(),
            Some(take) => {
                if layout.width.is_none() {
                    let unknown = plain_items(take).filter(|it| matching(&names, it).is_empty());
                    names.extend(unknown.map(Text::from).collect::<Vec<_>>());
                }
                choose(take, |item| find_item(&names, item)).context("--take")?
            }
        };
        self.has_names |= layout.names().is_some() || chosen.iter().any(|(_, name)| name.is_some());
        for (column, given) in chosen {
            let own = &names[column];
            let mut name = match (given, &lookup.prefix) {
                (Some(name), _) => {
                    let clash =
                        format!("--take: two columns would have the name {}", excerpt(&*name));
                    ensure!(!self.taken.has(&name), clash);
                    name
                }
                _ if layout.names().is_none() => own.clone(),
                (None, Some(prefix)) => prefixed(prefix, own),
                (None, None) if self.taken.has(own) => prefixed(&stem, own),
                (None, None) => own.clone(),
            };
            self.taken.make_distinct(&mut name);
            self.names.push(name);
            self.sources.push(Column { table, column });
        }
        Ok(())
    }

    /// The output's columns, and whether their names are worth a header. Of the main table they
    /// are those `carried`, if its layout chooses some.
    pub fn into_output(
        self,
        options: &EnrichOptions,
        carried: Option<Vec<usize>>,
    ) -> Result<(Vec<(Text, Column)>, bool)> {
        let added = (0..self.names.len()).filter(|&at| self.sources[at].table > 0);
        let shown: Vec<_> = match carried {
            Some(carried) => carried.into_iter().chain(added).collect(),
            None => (0..self.names.len()).collect(),
        };
        let names: Vec<_> = shown.iter().map(|&at| self.names[at].clone()).collect();
        let chosen = select_and_drop(options.select.as_deref(), options.drop.as_deref(), |item| {
            find_item(&names, item)
        })?;
        ensure!(!chosen.is_empty(), "--drop leaves no column");
        let has_names = self.has_names || chosen.iter().any(|(_, name)| name.is_some());
        let named = |(at, name): Chosen<usize>| {
            (name.unwrap_or(names[at].clone()), self.sources[shown[at]])
        };
        let columns: Vec<_> = chosen.into_iter().map(named).collect();
        check_names_differ(columns.iter().map(|(name, _)| name)).context("--select")?;
        Ok((columns, has_names))
    }
}

/// The names of a table's columns. If it has none, they are `stem_1`, `stem_2` and so on.
fn names_in(layout: &Layout, stem: &[u8]) -> Vec<Text> {
    let numbered = |number| Text::from(&[stem, format!("_{number}").as_bytes()].concat());
    layout.names().unwrap_or_else(|| (1..=layout.width.unwrap_or(1)).map(numbered).collect())
}

/// `airports` for `data/airports.csv.gz` and for `airports/*.csv`.
fn stem(path: &OsStr) -> Vec<u8> {
    let names = Path::new(path).iter().rev().map(OsStr::as_encoded_bytes);
    let stems = names.filter_map(|name| name.split_str(".").next());
    let mut plain = stems.filter(|stem| !stem.is_empty() && stem.find_byteset("*?[{").is_none());
    plain.next().filter(|stem| *stem != b"-").unwrap_or(b"lookup").to_vec()
}

fn resolve(names: &[Text], selector: &Selector) -> Result<Vec<usize>> {
    let layout =
        Layout { given_names: Some(names.to_vec()), width: Some(names.len()), ..Layout::default() };
    Ok(layout.resolve(selector)?.iter().flat_map(|range| layout.close(range)).collect())
}

/// The columns that one item of a list stands for: a name, a number, a range or a pattern.
fn find_item(names: &[Text], item: &[u8]) -> Result<Vec<usize>> {
    if !is_pattern(item) || !matching(names, item).is_empty() && item != b"*" {
        return resolve(names, &Selector(item.into()));
    }
    let found: Vec<_> = (0..names.len()).filter(|&at| fits(item, &names[at])).collect();
    ensure!(!found.is_empty(), "no column {}; the columns are {}", excerpt(item), list(names));
    Ok(found)
}
