//! From the lists of `--select` and `--drop` to the columns of the output.

use bstr::ByteSlice;
use mrjoin_formats::options::{ColumnSource, OutputColumn};
use mrjoin_formats::text::select::{Selector, list, matching};
use mrjoin_rows::schema::Schema;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Context, Result, ensure};

use crate::column_list::{Chosen, fits, is_pattern, plain_items, select_and_drop};
use crate::columns::{check_names_differ, make_names_distinct, own_column, usual_columns};
use crate::job::Job;

/// Which columns the output has. By default: the key, the left side's, and the right side's.
///
/// A list has commas between its items. An item is a name or a number of those default columns, a
/// pattern with `*`, or a column of one side after `left.` or `right.`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// The columns to have, in this order. An item may end in `as NAME`.
    pub select: Option<Text>,
    /// The columns to leave out.
    pub drop: Option<Text>,
    /// Whether to add a last column, `matched`, which holds `both`, `left` or `right`.
    pub indicator: bool,
}

impl Selection {
    /// Gives `job` these columns, and has each side carry only those that it contributes.
    pub(crate) fn apply(&self, job: &mut Job) -> Result<()> {
        let schemas = Sides::try_new(|side| job.layouts[side].schema())?;
        let schemas = Sides::new(|side| &schemas[side]);
        let usual = usual_columns(schemas, job.output_options.how);
        let usual_names = usual.iter().map(|column| column.name.clone()).collect();
        let finder = Finder { job, schemas, usual, usual_names };
        let chosen = select_and_drop(self.select.as_deref(), self.drop.as_deref(), |item| {
            finder.find(item)
        })?;
        let column = |(source, name): Chosen<_>| match name {
            Some(name) => OutputColumn { name, is_renamed: true, source },
            None => finder
                .named_in(self.select.as_deref(), source)
                .unwrap_or_else(|| own_column(schemas, source)),
        };
        let mut columns: Vec<_> = chosen.into_iter().map(column).collect();
        if self.indicator {
            columns.push(own_column(schemas, ColumnSource::Indicator));
        }
        ensure!(!columns.is_empty(), "--drop leaves no column");
        make_names_distinct(&mut columns);
        check_names_differ(columns.iter().map(|column| &column.name)).context("--select")?;

        for side in Side::BOTH {
            let mut numbers = Vec::new();
            for column in &columns {
                if let ColumnSource::Cell(of, at) = column.source
                    && of == side
                {
                    numbers.push(at);
                }
            }
            // A selection cannot be empty, and the key is read in any case.
            if numbers.is_empty() {
                numbers.push(schemas[side].key[0]);
            }
            job.layouts[side].columns = Some(Selector::of(&numbers));
        }
        job.output_options.columns = Some(columns);
        Ok(())
    }
}

struct Finder<'a> {
    job: &'a Job,
    schemas: Sides<&'a Schema>,
    usual: Vec<OutputColumn>,
    usual_names: Vec<Text>,
}

impl Finder<'_> {
    /// The usual column from `source`, if `list` calls it by its usual name, which it then keeps.
    fn named_in(&self, list: Option<&[u8]>, source: ColumnSource) -> Option<OutputColumn> {
        let at = self.usual.iter().position(|column| column.source == source)?;
        plain_items(list?)
            .any(|item| matching(&self.usual_names, item) == [at])
            .then(|| self.usual[at].clone())
    }

    fn find(&self, item: &[u8]) -> Result<Vec<ColumnSource>> {
        let (own, usual_names) = (|source| own_column(self.schemas, source), &self.usual_names);
        if let [at] = matching(usual_names, item)[..] {
            return Ok(vec![self.usual[at].source]);
        }
        let (sides, name) = match item.split_once_str(".") {
            Some((b"left", name)) => (&[Side::Left][..], name),
            Some((b"right", name)) => (&[Side::Right][..], name),
            _ => (&Side::BOTH[..], item),
        };
        let found = if is_pattern(name) {
            let is_wanted = |column: &OutputColumn| {
                let is_of_side =
                    matches!(column.source, ColumnSource::Cell(side, _) if sides.contains(&side));
                (is_of_side || sides.len() == 2)
                    && (fits(name, &column.name) || fits(name, &own(column.source).name))
            };
            self.usual
                .iter()
                .filter(|column| is_wanted(column))
                .map(|column| column.source)
                .collect()
        } else if let [side] = *sides {
            let kind = self.job.output_options.how;
            ensure!(kind.shows(side), "--how {kind} gives no columns of the {side}");
            let layout = &self.job.layouts[side];
            let columns = layout
                .resolve(&Selector(name.into()))?
                .into_iter()
                .flat_map(|range| layout.close(&range));
            columns.map(|column| ColumnSource::Cell(side, column)).collect()
        } else if Selector(name.into()).names().next().is_none() {
            let ranges = Selector(name.into()).resolve(usual_names)?;
            self.usual
                .iter()
                .take(ranges[0].end)
                .skip(ranges[0].start)
                .map(|column| column.source)
                .collect()
        } else {
            self.in_the_inputs(name)?
        };
        ensure!(
            !found.is_empty(),
            "no column {}; the columns are {}",
            excerpt(item),
            list(usual_names)
        );
        Ok(found)
    }

    /// The column that an input calls `name`, though the output by default does not.
    fn in_the_inputs(&self, name: &[u8]) -> Result<Vec<ColumnSource>> {
        let mut found = Vec::new();
        for side in Side::BOTH {
            let schema = self.schemas[side];
            for column in matching(schema.names.as_deref().unwrap_or_default(), name) {
                match schema.key.iter().position(|&key| key == column) {
                    Some(part) => found.push(ColumnSource::Key(part)),
                    None if self.job.output_options.how.shows(side) => {
                        found.push(ColumnSource::Cell(side, column))
                    }
                    None => {}
                }
            }
        }
        ensure!(
            found.len() < 2,
            "several columns are called {}; put left. or right. in front of the name or the number",
            excerpt(name)
        );
        Ok(found)
    }
}
