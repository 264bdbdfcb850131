//! Infers what only both sides together can show: their headers, the key, and how keys match.

mod key_types;

use bstr::ByteSlice;
use mrjoin_formats::options::{KeyOptions, OutputFormat};
use mrjoin_formats::source::Source;
use mrjoin_formats::text::cell::Cells;
use mrjoin_formats::text::fields::trim;
use mrjoin_formats::text::infer::{Inference, OtherNames, Verdict};
use mrjoin_formats::text::key::sample::{Column, key_columns, own_types};
use mrjoin_formats::text::layout::{Dispute, Layout};
use mrjoin_formats::text::options::{InferMode, LayoutOptions};
use mrjoin_formats::text::select::{Selector, list, loose, matching};
use mrjoin_rows::side::{JoinKind, Side, Sides};
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Result, bail, ensure};

/// What the user said about a join, from which the rest is inferred.
pub struct Pairing<'a> {
    pub options: &'a Sides<LayoutOptions>,
    pub key_options: &'a KeyOptions,
    pub how: JoinKind,
    /// Whether a side was given its key when it was prepared.
    pub has_key: Sides<bool>,
    /// The output's, if the user has chosen it.
    pub format: Option<OutputFormat>,
}

/// Completes a side's layout from its own rows, and fails on a doubt that matters to any join.
pub fn infer_alone(source: &mut Source, options: &LayoutOptions) -> Result<()> {
    let doubt = source.inference().and_then(|inference| inference.doubt.as_ref());
    if let Some(doubt) = doubt.filter(|doubt| doubt.always_matters) {
        bail!("{}", doubt.message);
    }
    if source.layout.key_types.is_empty() {
        let types = own_types(options, &source.layout, source.head(), InferMode::FromSample);
        source.layout.key_types = types?;
    }
    Ok(())
}

impl Pairing<'_> {
    /// Completes the layouts of `sources`, and returns the output's format.
    pub fn infer(&self, sources: &mut Sides<&mut Source>) -> Result<OutputFormat> {
        let only_share_a_name = self.find_headers(sources)?;
        self.choose_key(sources)?;
        self.match_keys(sources, only_share_a_name)
    }

    /// The same, for sources that have their headers and keys. `only_share_a_name` is what
    /// [`Self::find_headers`] said.
    pub fn match_keys(
        &self,
        sources: &mut Sides<&mut Source>,
        only_share_a_name: bool,
    ) -> Result<OutputFormat> {
        let has_names = Side::BOTH.iter().any(|&side| sources[side].layout.names().is_some());
        let format =
            self.format.unwrap_or(if has_names { OutputFormat::Csv } else { OutputFormat::Text });
        // In a table of pairs, two first rows with one key make the same line, headers or not.
        ensure!(
            !only_share_a_name
                || (matches!(format, OutputFormat::Csv | OutputFormat::Tsv)
                    && self.how.gives_pairs()),
            "{} and {}: cannot tell whether their first rows, which share a word, are headers or \
             data; pass --header or --no-header",
            sources.left.name(),
            sources.right.name()
        );
        for side in Side::BOTH {
            infer_alone(sources[side], &self.options[side])?;
            self.check_doubt(sources, side)?;
            let disputes = self.disputes(sources, side, only_share_a_name)?;
            let guesses = &mut sources[side.other()].layout.guesses;
            guesses.disputes = disputes;
            // Text shows cells as they are written, so it comes out alike in any dialect.
            guesses.has_no_quoting &= format.is_table();
            guesses.has_no_escapes &= format.is_table();
        }
        key_types::infer(sources, self.options, self.key_options)?;
        Ok(format)
    }

    /// Infers each unsure header again, given the names in the other side's first row. True if both
    /// first rows became headers only because they share a word.
    pub fn find_headers(&self, sources: &mut Sides<&mut Source>) -> Result<bool> {
        let was_sure = Sides::new(|side| first_names(sources[side]).are_sure);
        for side in Side::BOTH {
            let inference = sources[side].inference();
            let is_unsure =
                inference.is_some_and(|it| it.verdict != Verdict::Header || it.doubt.is_some());
            // The right side sees a header that the left has just been given, but not as a sure one.
            let mut other = first_names(sources[side.other()]);
            other.are_sure &= was_sure[side.other()];
            if is_unsure && self.options[side].header.is_none() && !other.names.is_empty() {
                sources[side].infer_again(&self.options[side], &other)?;
            }
        }
        let is_weak = |it: &Inference| it.verdict == Verdict::Header && !it.looks_like_names;
        Ok(Side::BOTH
            .iter()
            .all(|&side| !was_sure[side] && sources[side].inference().is_some_and(is_weak)))
    }

    /// With no flag for it, the key is a first column whose name the other side has too.
    fn choose_key(&self, sources: &mut Sides<&mut Source>) -> Result<()> {
        let mut names = Sides::<Vec<Text>>::default();
        for side in Side::BOTH {
            let layout = &sources[side].layout;
            let is_open = self.options[side].key.is_none() && layout.width.is_some();
            let Some(own) = layout.names().filter(|_| is_open) else { return Ok(()) };
            names[side] = own;
        }
        let key: Vec<Text> = match Side::BOTH.into_iter().find(|&side| self.has_key[side]) {
            None => self.shared_key(sources, &names)?.into_iter().collect(),
            Some(side) => {
                let columns = sources[side].layout.key_columns()?;
                columns.iter().map(|&column| names[side][column].clone()).collect()
            }
        };
        for side in Side::BOTH.into_iter().filter(|&side| !self.has_key[side]) {
            let number = |name| Some((matching(&names[side], name).first()? + 1).to_string());
            // A side that lacks one of the names keeps its first column as its key.
            let numbers: Option<Vec<_>> = key.iter().map(|name| number(name)).collect();
            let numbers = numbers.unwrap_or_default().join(",");
            if !numbers.is_empty() && numbers != "1" {
                sources[side].layout.key = Selector((&numbers).into());
                sources[side].layout.key_types.clear();
            }
        }
        Ok(())
    }

    /// The name of the key's column, or None for the first column of each side.
    fn shared_key(
        &self,
        sources: &Sides<&mut Source>,
        names: &Sides<Vec<Text>>,
    ) -> Result<Option<Text>> {
        let loosely = Sides::new(|side| {
            names[side].iter().map(|name| loose(name)).collect::<foldhash::HashSet<_>>()
        });
        let is_shared = |name: &&Text| {
            !is_index(name) && Side::BOTH.iter().all(|&side| loosely[side].contains(&loose(name)))
        };
        let first =
            |side: Side| names[side].iter().take(2).find(|name| !is_index(name)).filter(is_shared);
        match (first(Side::Left), first(Side::Right)) {
            (Some(one), Some(other)) if loose(one) == loose(other) => return Ok(Some(one.clone())),
            (Some(name), None) | (None, Some(name)) => return Ok(Some(name.clone())),
            _ => {}
        }
        let shared: Vec<_> = names.left.iter().filter(is_shared).cloned().collect();
        ensure!(
            shared.is_empty(),
            "cannot tell which column is the key: {} and {} both have {}; pass --key NAME, or \
             --station-key and --record-key",
            sources.left.name(),
            sources.right.name(),
            list(&shared)
        );
        for side in Side::BOTH.into_iter().filter(|&side| is_index(&names[side][0])) {
            let source = &sources[side];
            let index = &key_columns(&source.layout, source.head(), 100)?[0];
            let counts_from = |start: usize| {
                (start..).zip(index).all(|(at, cell)| **cell == *at.to_string().as_bytes())
            };
            ensure!(
                index.is_empty() || !(counts_from(0) || counts_from(1)),
                "{}: the first column only numbers the rows; name the key with {}{}",
                source.name(),
                self.options[side].flag("key"),
                self.options[side].for_both("--key")
            );
        }
        Ok(None)
    }

    /// Fails if a row that may be a header would be written out as an unmatched row. It is taken for
    /// data if the other side has its key.
    fn check_doubt(&self, sources: &Sides<&mut Source>, side: Side) -> Result<()> {
        let (source, other) = (&sources[side], &sources[side.other()]);
        let doubt = source.inference().and_then(|inference| inference.doubt.as_ref());
        let Some(doubt) = doubt.filter(|_| self.how.keeps_alone(side, false)) else {
            return Ok(());
        };
        let key = key_of(&doubt.row, &source.layout)?.unwrap_or_default();
        let columns = key_columns(&other.layout, other.head(), other.head().len())?;
        let bare = |cell: &[u8]| loose(cell.trim_start_with(|character| character == '0'));
        let is_known = |(part, column): (&Text, &Column)| {
            let part = bare(part);
            column.iter().any(|cell| bare(cell) == part)
        };
        ensure!(!key.is_empty() && key.iter().zip(&columns).all(is_known), "{}", doubt.message);
        Ok(())
    }

    /// The keys that, on the other side, would show a title or the header of `side` to be data.
    /// `is_weak` if the headers rest only on a word that they share.
    fn disputes(
        &self,
        sources: &Sides<&mut Source>,
        side: Side,
        is_weak: bool,
    ) -> Result<Vec<Dispute>> {
        let (source, other) = (&sources[side], &sources[side.other()].layout);
        let other_names = other.names().unwrap_or_default();
        let name_of = |&column: &usize| other_names.get(column).map(|name| loose(name));
        let other_key: Vec<_> = other.key_columns()?.iter().map(name_of).collect();
        let (mut disputes, flag) = (Vec::new(), |name| self.options[side].flag(name));
        for cells in source.inference().iter().flat_map(|inference| &inference.guessed_away) {
            let Some(key) = key_of(cells, &source.layout)? else { continue };
            // The other side's own header has this key, which proves nothing.
            let is_their_header = key.iter().map(|it| Some(loose(it))).eq(other_key.clone());
            if key.len() != other_key.len() || (is_their_header && !is_weak) {
                continue;
            }
            let message = format!(
                "{}: cannot tell whether {} is a header, a title or data, as the {} have its key \
                 too; pass {} {} {} if it is no data, or {} {} 0",
                source.name(),
                excerpt(bstr::join(",", cells)),
                side.other(),
                flag(if source.layout.header.is_some() { "header" } else { "no-header" }),
                flag("skip"),
                source.layout.skip,
                flag("no-header"),
                flag("skip"),
            );
            disputes.push(Dispute { key, message });
        }
        Ok(disputes)
    }
}

/// Whether a column with this name is one that a data frame numbers its rows in.
pub fn is_index(name: &Text) -> bool {
    name.is_empty() || name.starts_with(b"Unnamed: ")
}

/// The first row of `source`, unless it is known to be data.
fn first_names(source: &Source) -> OtherNames {
    if let Some(names) = source.layout.names() {
        return OtherNames { names: names.iter().map(|it| loose(it)).collect(), are_sure: true };
    }
    let inference = source.inference().filter(|it| it.verdict != Verdict::Data);
    let first_row = inference.iter().flat_map(|it| &it.first_row);
    OtherNames { names: first_row.map(|it| loose(it)).collect(), are_sure: false }
}

/// The key of a row, unless a part of it is missing or empty.
fn key_of(cells: &Cells, layout: &Layout) -> Result<Option<Vec<Text>>> {
    let part =
        |column: usize| Some(trim(cells.get(column)?)).filter(|it| !it.is_empty()).map(Text::from);
    Ok(layout.key_columns()?.into_iter().map(part).collect())
}
