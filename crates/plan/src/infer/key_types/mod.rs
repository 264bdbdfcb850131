//! Compares the sides' first keys, and decides for each part of the key how it matches.

mod checks;
mod dates;
mod overlap;

use std::borrow::Cow;
use std::cmp::Reverse;

use bstr::ByteSlice;
use mrjoin_formats::options::KeyOptions;
use mrjoin_formats::source::Source;
use mrjoin_formats::text::key::number::{Point, is_integer, without_zero_fraction};
use mrjoin_formats::text::key::sample::{Column, key_columns, points};
use mrjoin_formats::text::key::{KeyType, without_leading_zeros};
use mrjoin_formats::text::options::{KeyKind, LayoutOptions};
use mrjoin_formats::types::CellType;
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::{Result, ensure};

use self::overlap::Overlap;

const COMPARED_ROWS: usize = 5000;

pub fn infer(
    sources: &mut Sides<&mut Source>,
    options: &Sides<LayoutOptions>,
    key_options: &KeyOptions,
) -> Result<()> {
    let mut columns = Sides::try_new(|side| {
        key_columns(&sources[side].layout, sources[side].head(), COMPARED_ROWS)
    })?;
    let mut types = Sides::new(|side| sources[side].layout.key_types.clone());
    for part in 0..columns.left.len().min(columns.right.len()) {
        let cells = Sides::new(|side| std::mem::take(&mut columns[side][part]));
        let is_whole =
            Sides::new(|side| sources[side].is_all_in_head() && cells[side].len() < COMPARED_ROWS);
        let names = Sides::new(|side| sources[side].name());
        let comparison = Comparison { cells, is_whole, names, options, key_options };
        let kind = options.left.key_kind(part).or(options.right.key_kind(part));
        let own = Sides::new(|side| types[side][part].clone());
        let chosen = comparison.choose_typed(
            kind,
            own,
            Sides::new(|side| sources[side].layout.key_cell_type(part)),
        )?;
        (types.left[part], types.right[part]) = (chosen.left, chosen.right);
    }
    (sources.left.layout.key_types, sources.right.layout.key_types) = (types.left, types.right);
    Ok(())
}

/// One part of the key.
struct Comparison<'a> {
    cells: Sides<Column<'a>>,
    /// Whether a side has no other keys.
    is_whole: Sides<bool>,
    names: Sides<&'a str>,
    options: &'a Sides<LayoutOptions>,
    key_options: &'a KeyOptions,
}

impl Comparison<'_> {
    /// A typed key meets any other by its value, and two strings meet as they are.
    fn choose_typed(
        &self,
        kind: Option<KeyKind>,
        own: Sides<KeyType>,
        typed: Sides<Option<&CellType>>,
    ) -> Result<Sides<KeyType>> {
        let has_dates = Side::BOTH.iter().any(|&side| matches!(own[side], KeyType::Date(_)));
        let kinds = Sides::new(|side| typed[side].and_then(CellType::key_kind));
        if let (None, false, Some(left), Some(right)) = (kind, has_dates, typed.left, typed.right)
            && (left.spells_like(right) || kinds == Sides::default())
            && own.left.meets(&own.right)
        {
            return Ok(own);
        }
        let has_dates = has_dates || kinds.right == Some(KeyKind::Date);
        let chosen = self.choose(
            kind.or(has_dates.then_some(KeyKind::Date)).or(kinds.left).or(kinds.right),
            own,
        )?;
        Ok(Sides::new(|side| match (&chosen[side], kinds[side]) {
            (KeyType::Number(_), Some(KeyKind::Number)) => KeyType::Number(Point::Dot),
            (chosen, _) => chosen.clone(),
        }))
    }

    /// `own` are the types that each side has on its own.
    fn choose(&self, kind: Option<KeyKind>, own: Sides<KeyType>) -> Result<Sides<KeyType>> {
        let either_is = |test: fn(&KeyType) -> bool| test(&own.left) || test(&own.right);
        let kind = kind
            .or(either_is(|it| matches!(it, KeyType::Date(_))).then_some(KeyKind::Date))
            .or(either_is(|it| matches!(it, KeyType::Number(_))).then_some(KeyKind::Number));
        match kind {
            Some(KeyKind::Text) => Ok(Sides::new(|_| KeyType::Words)),
            Some(KeyKind::Number) => {
                let points = self.best_points().map(|(points, _)| points);
                Ok(Sides::new(|side| KeyType::Number(points.map_or(Point::Dot, |it| it[side]))))
            }
            Some(KeyKind::Date) => Sides::try_new(|side| match &own[side] {
                dated @ KeyType::Date(_) => Ok(dated.clone()),
                _ => self.date_format(side).map(KeyType::Date),
            }),
            None => self.infer_types(own),
        }
    }

    fn infer_types(&self, mut own: Sides<KeyType>) -> Result<Sides<KeyType>> {
        // Only one side has whole numbers. A side without keys follows it; otherwise both sides'
        // keys match as they are written.
        if !own.left.meets(&own.right) {
            for side in Side::BOTH {
                if self.cells[side].is_empty() {
                    own[side] = KeyType::Integers;
                } else if own[side] == KeyType::Integers && !self.cells[side.other()].is_empty() {
                    own[side] = KeyType::Figures;
                }
            }
        }
        let all = || self.cells.left.iter().chain(&self.cells.right);
        let Some(len) = all().next().map(|cell| cell.len()) else { return Ok(own) };
        let is_plain = |cell: &Cow<[u8]>| is_integer(cell) && cell[0] != b'0';
        // Most keys are whole numbers in one spelling.
        if all().all(is_plain) || all().all(|cell| is_integer(cell) && cell.len() == len) {
            return Ok(own);
        }
        self.check_encodings()?;
        self.check_rounding()?;
        if let Some(formats) = self.dates()? {
            return Ok(Sides::new(|side| KeyType::Date(formats[side].clone())));
        }
        let are_integers = own.left == KeyType::Integers;
        if !are_integers && let Some(points) = self.numbers()? {
            return Ok(Sides::new(|side| KeyType::Number(points[side])));
        }
        self.check_case_and_zeros(are_integers)?;
        self.check_punctuation(are_integers)?;
        Ok(own)
    }

    /// Each side's decimal point, if the sides spell numbers differently.
    fn numbers(&self) -> Result<Option<Sides<Point>>> {
        let Some((points, overlap)) = self.best_points() else { return Ok(None) };
        ensure!(
            !(overlap.collides && overlap.near > 0),
            "cannot tell whether keys are numbers or text: the sides spell a number differently \
             ({}), and one side has two spellings of one; pass --key-type number or --key-type text",
            overlap.example
        );
        // The first rows of two large files may have no key in common.
        let has_point_zero = |side: Side| {
            self.cells[side].iter().any(|it| without_zero_fraction(it).len() < it.len())
        };
        let has_integers = |side: Side| self.cells[side].iter().any(|it| is_integer(it));
        let styles_differ =
            Side::BOTH.iter().any(|&side| has_point_zero(side) && has_integers(side.other()));
        Ok((overlap.near > 0 || (styles_differ && !overlap.collides)).then_some(points))
    }

    /// The points with which the most keys match, if both sides hold numbers.
    fn best_points(&self) -> Option<(Sides<Point>, Overlap)> {
        let choices = Sides::new(|side| {
            let has_signs = self.cells[side].iter().any(|cell| cell.find_byteset(b".,").is_some());
            let mut points = points(&self.cells[side]);
            points.truncate(if has_signs { 2 } else { 1 });
            points
        });
        let mut tried = Vec::new();
        for &left in &choices.left {
            for &right in &choices.right {
                let points = Sides { left, right };
                let overlap = Overlap::new(&self.cells, |side, cell| {
                    // `12e3` is far more often an id than a number.
                    let is_id =
                        cell.find_byteset(b"eE").is_some() && cell.find_byteset(b".+-").is_none();
                    let value = points[side].shortest(cell).filter(|_| !is_id)?;
                    Some((without_leading_zeros(cell), value))
                });
                tried.push((points, overlap));
            }
        }
        tried.into_iter().min_by_key(|(_, overlap)| Reverse(overlap.exact + overlap.near))
    }
}
