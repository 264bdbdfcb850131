//! Column selections, such as `1,3-5,name`.

use std::ops::Range;

use bstr::ByteSlice;
use mrjoin_rows::schema::OPEN;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::{Text, excerpt, printable};
use mrjoin_rows::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::key::number::is_digits;

pub const MAX_COLUMNS: usize = 1_000_000;

/// A selection as the user typed it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Selector(pub Text);

/// The first column.
impl Default for Selector {
    fn default() -> Self {
        Self("1".into())
    }
}

impl Selector {
    /// Refuses what no file could make right.
    pub fn parse(flag: &[u8]) -> Result<Self> {
        let selector = Self(flag.into());
        let is_zero = |item| numbered(item).is_some_and(|(first, _)| first == 0);
        ensure!(
            !flag.is_empty() && !selector.items().any(is_zero),
            "give column numbers from 1, ranges such as 2-4, or header names"
        );
        Ok(selector)
    }

    /// Selects `columns`, which count from 0.
    pub fn of(columns: &[usize]) -> Self {
        let numbers: Vec<_> = columns.iter().map(|column| (column + 1).to_string()).collect();
        Self((&numbers.join(",")).into())
    }

    /// One side's half of a key whose items may be `LEFT=RIGHT`.
    pub fn for_side(&self, side: Side) -> Self {
        let half = |item: &'_ [u8]| match item.split_once_str("=") {
            Some((left, right)) => Sides { left, right }[side].to_vec(),
            None => item.to_vec(),
        };
        Self(Text::from(&bstr::join(",", self.0.split_str(",").map(half))))
    }

    fn items(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split_str(",").map(<[u8]>::trim_ascii)
    }

    /// The items that can only be header names.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.items().filter(|item| !item.is_empty() && numbered(item).is_none())
    }

    /// The selected columns, counted from 0, as ranges in the order given.
    pub fn resolve(&self, names: &[Text]) -> Result<Vec<Range<usize>>> {
        let single = |column: usize| column..column + 1;
        if self.0.contains(&b',') && self.names().next().is_some() {
            // The whole selection may be one name that holds a comma.
            if let [column] = matching(names, &self.0)[..] {
                return Ok(vec![single(column)]);
            }
        }
        let resolve = |item: &[u8]| {
            ensure!(!item.is_empty(), "{} holds an empty column name", excerpt(&*self.0));
            let named = matching(names, item);
            match (numbered(item), &named[..]) {
                // A heading such as `2019` is a name unless there is a column with that number.
                (Some((first, _)), &[column]) if first > names.len() => Ok(single(column)),
                (Some((first, last)), _) => {
                    ensure!(
                        first >= 1
                            && first <= last.min(MAX_COLUMNS)
                            && (last <= MAX_COLUMNS || last == OPEN),
                        "{} is not a column or a rising range of columns from 1 to {MAX_COLUMNS}",
                        excerpt(item)
                    );
                    Ok(first - 1..last)
                }
                (None, &[column]) => Ok(single(column)),
                (None, []) => bail!("no column {}; the columns are {}", excerpt(item), list(names)),
                (None, [one, other, ..]) => bail!(
                    "{} is ambiguous: it names columns {} and {}; give its number",
                    excerpt(item),
                    one + 1,
                    other + 1
                ),
            }
        };
        self.items().map(resolve).collect()
    }
}

/// The first and last column of `3`, `2-4` or `2-`.
fn numbered(item: &[u8]) -> Option<(usize, usize)> {
    let number = |text| is_digits(text).then(|| text.to_str_lossy().parse().unwrap_or(OPEN - 1));
    match item.split_once_str("-") {
        None => number(item).map(|only| (only, only)),
        Some((first, [])) => Some((number(first)?, OPEN)),
        Some((first, last)) => Some((number(first)?, number(last)?)),
    }
}

/// The columns called exactly `name`, or else those called so apart from case and spaces.
pub fn matching(names: &[Text], name: &[u8]) -> Vec<usize> {
    let columns = 0..names.len();
    let exact: Vec<_> = columns.clone().filter(|&column| *names[column] == *name).collect();
    if !exact.is_empty() {
        return exact;
    }
    let name = loose(name);
    columns.filter(|&column| loose(&names[column]) == name).collect()
}

/// A name without its case and spaces, or the `#` that makes a header a comment.
pub fn loose(name: &[u8]) -> Vec<u8> {
    let name = name.strip_prefix(b"#").filter(|rest| !rest.is_empty()).unwrap_or(name);
    let mut plain = Vec::new();
    for chunk in name.utf8_chunks() {
        plain.extend(chunk.valid().to_lowercase().split_whitespace().flat_map(str::bytes));
        plain.extend(chunk.invalid());
    }
    plain
}

pub fn list(names: &[Text]) -> String {
    const SHOWN: usize = 60;
    let mut shown: Vec<_> =
        names.iter().take(SHOWN).map(|name| printable(&name[..name.len().min(80)])).collect();
    if names.len() > SHOWN {
        shown.push(format!("and {} more", names.len() - SHOWN));
    }
    shown.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(selection: &str) -> Result<Vec<Range<usize>>> {
        let names = ["id", "Station Name", "ID", "2019", "a,b"].map(Text::from);
        Selector(selection.into()).resolve(&names)
    }

    #[test]
    fn numbers_ranges_and_names_resolve() {
        assert_eq!(resolve("2-3, 4-,ID").unwrap(), [1..3, 3..OPEN, 2..3]);
        assert_eq!(resolve("stationname,2019").unwrap(), [1..2, 3..4]);
        assert_eq!(resolve("a,b").unwrap()[0], 4..5);
    }

    #[test]
    fn mistakes_are_named() {
        let message = |selection| resolve(selection).unwrap_err().to_string();
        assert!(message("Id").contains("columns 1 and 3"));
        assert!(message("nope").contains("id, Station Name, ID"));
        assert!(message("0").contains("from 1"));
        assert!(message("3-2").contains("rising"));
        assert!(message("1-99999999999999999999").contains("1000000"));
    }
}
