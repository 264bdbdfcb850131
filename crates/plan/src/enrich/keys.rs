//! Settles a look-up's header and key, by the rules of a join with each table that the key is from.

use mrjoin_formats::options::{KeyOptions, OutputFormat};
use mrjoin_formats::source::Source;
use mrjoin_formats::text::key::KeyType;
use mrjoin_formats::text::key::number::Point;
use mrjoin_formats::text::layout::Dispute;
use mrjoin_formats::text::options::{KeyKind, LayoutOptions};
use mrjoin_formats::text::select::Selector;
use mrjoin_rows::side::{JoinKind, Sides};
use mrjoin_rows::{Context, Result, ensure};

use super::columns::Columns;
use super::job::Column;
use super::query::Lookup;
use crate::infer::{Pairing, infer_alone, is_index};
use crate::sample::first_cells;

const SAMPLED_ROWS: usize = 500;

/// The tables of an enrichment while their layouts are being inferred.
pub struct Tables {
    pub sources: Vec<Source>,
    pub options: Vec<LayoutOptions>,
}

/// How the rows' half of a key is read.
#[derive(Default)]
pub struct Key {
    pub parts: Vec<(Column, KeyType)>,
    pub disputes: Vec<Dispute>,
}

impl Tables {
    fn pair(&mut self, table: usize, partner: usize) -> Sides<&mut Source> {
        let [left, right] =
            self.sources.get_disjoint_mut([table, partner]).expect("a key is from earlier tables");
        Sides { left, right }
    }

    /// Compares the first row of `table` with that of the main table, whose header is settled by
    /// the first look-up. True if both are headers only because they share a word.
    pub fn find_headers(&mut self, table: usize) -> Result<bool> {
        let options = Sides { left: self.options[table].clone(), right: self.options[0].clone() };
        let is_weak = pairing(&options, &KeyOptions::default(), JoinKind::Inner)
            .find_headers(&mut self.pair(table, 0))?;
        self.options[0].header = Some(self.sources[0].layout.header.is_some());
        for table in [0, table] {
            infer_alone(&mut self.sources[table], &self.options[table])?;
        }
        Ok(is_weak)
    }

    /// The rows' half of the key of `lookup`, and the half of its `table`.
    pub fn choose_key(
        &self,
        table: usize,
        lookup: &Lookup,
        columns: &Columns,
    ) -> Result<(Vec<Column>, Vec<usize>)> {
        let layout = &self.sources[table].layout;
        let own_key = match (&lookup.input.layout.key, &lookup.key) {
            (Some(key), _) | (None, Some(key)) => key.clone(),
            (None, None) if lookup.range.is_some() => return Ok(Default::default()),
            (None, None) => {
                let first = layout.names().into_iter().flatten().find(|name| !is_index(name));
                let shared = first.filter(|name| columns.has(name));
                Selector(shared.context(
                    "cannot tell which column is the key; pass --on NAME, or --on NAME=OTHER where \
                     this table calls it OTHER",
                )?)
            }
        };
        let key = columns.find(lookup.key.as_ref().unwrap_or(&own_key)).context("--on")?;
        let own: Vec<_> = layout
            .resolve(&own_key)
            .context("--on")?
            .iter()
            .flat_map(|it| layout.close(it))
            .collect();
        ensure!(
            key.len() == own.len(),
            "--on names {} columns of the rows, and {} of this table",
            key.len(),
            own.len()
        );
        Ok((key, own))
    }

    /// Gives `table` the key `own`, and decides how each part of it matches that of `key`.
    pub fn match_keys(
        &mut self,
        table: usize,
        (key, own): (&[Column], &[usize]),
        key_options: &KeyOptions,
        has_weak_headers: bool,
    ) -> Result<Key> {
        let kinds = self.options[table].key_kinds.clone().or(self.options[0].key_kinds.clone());
        let count = kinds.as_ref().map_or(1, Vec::len);
        ensure!(
            count == 1 || count == key.len(),
            "--key-type has {count} types, but the key has {}",
            key.len()
        );
        let (mut found, mut own_types) = (Key::default(), Vec::new());
        for run in key.chunk_by(|one, next| one.table == next.table) {
            let (partner, parts) = (run[0].table, found.parts.len()..found.parts.len() + run.len());
            let kinds = kinds
                .as_ref()
                .map(|kinds| if count == 1 { &kinds[..] } else { &kinds[parts.clone()] });
            let columns = Sides {
                left: own[parts].to_vec(),
                right: run.iter().map(|it| it.column).collect(),
            };
            let options = Sides {
                left: self.options_for_key(table, &columns.left, kinds)?,
                right: self.options_for_key(partner, &columns.right, kinds)?,
            };
            // A first row that may be a header is looked for in the first table only.
            let how = if table == 1 { JoinKind::Right } else { JoinKind::Inner };
            let mut sources = self.pair(table, partner);
            let settled = sources.right.layout.clone();
            for (source, key) in
                [(&mut sources.left, &columns.left), (&mut sources.right, &columns.right)]
            {
                (source.layout.key, source.layout.key_types) = (Selector::of(key), Vec::new());
            }
            pairing(&options, key_options, how)
                .match_keys(&mut sources, has_weak_headers && partner == 0)?;
            let theirs = std::mem::replace(&mut sources.right.layout, settled);
            found.parts.extend(run.iter().copied().zip(theirs.key_types));
            own_types.append(&mut sources.left.layout.key_types);
            if run.len() == key.len() {
                found.disputes = theirs.guesses.disputes;
            } else {
                sources.left.layout.guesses.disputes.clear();
            }
        }
        let layout = &mut self.sources[table].layout;
        layout.key = if own.is_empty() { Selector::default() } else { Selector::of(own) };
        layout.key_types = own_types;
        Ok(found)
    }

    /// A table's `--date-format` may be meant for an as-of column, or for the key of another
    /// look-up. So it counts for this key only if that is sure to hold such dates.
    fn options_for_key(
        &self,
        table: usize,
        key: &[usize],
        kinds: Option<&[KeyKind]>,
    ) -> Result<LayoutOptions> {
        let mut options =
            LayoutOptions { key_kinds: kinds.map(<[_]>::to_vec), ..self.options[table].clone() };
        if let Some(format) = &options.date_format
            && !kinds.is_some_and(|kinds| kinds.contains(&KeyKind::Date))
        {
            let is_date =
                |cell: &[u8]| format.parse(cell).is_some() && Point::Dot.shortest(cell).is_none();
            let mut has_dates = false;
            for &column in key {
                has_dates |= first_cells(&self.sources[table], column, SAMPLED_ROWS)?
                    .iter()
                    .any(|it| is_date(it));
            }
            options.date_format.take_if(|_| !has_dates);
        }
        Ok(options)
    }
}

fn pairing<'a>(
    options: &'a Sides<LayoutOptions>,
    key_options: &'a KeyOptions,
    how: JoinKind,
) -> Pairing<'a> {
    Pairing {
        options,
        key_options,
        how,
        has_key: Sides::default(),
        format: Some(OutputFormat::Csv),
    }
}
