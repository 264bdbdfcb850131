//! Tells a header from data, by how a row differs from those below it.
//!
//! Each cell is compared with its column and casts [`Votes`]. A word above numbers votes for a
//! header; a number above numbers, or a value that recurs below, votes for data. A strong sign has
//! two votes and a weak one has one. Only a clear majority gives a [`Verdict`] of a header.

use std::collections::HashSet;

use bstr::ByteSlice;

use crate::text::cell::{Cells, is_date, is_figure, is_missing};
use crate::text::fields::trim;
use crate::text::select::loose;

const COMPARED_ROWS: usize = 200;
const COMPARED_COLUMNS: usize = 500;
/// Words that head columns far more often than they fill them.
const USUAL_NAMES: &str = "account address age amount author category city code col colour color \
    column comment company count country county customer date day department description district \
    email gender gene group id identifier index iso item key kind label language location month \
    name note notes number organisation organization owner path phone place pop population postcode \
    price product qty quantity reference region role sample score sex sku source state station \
    status supplier symbol tag temp text time timestamp title type unit url user username val value \
    year zip";
/// Those of them that also end a longer name. `City` does not: it ends `Kansas City`.
const USUAL_ENDINGS: &str =
    "address amount category code date description id name number reference title type";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Verdict {
    Header,
    #[default]
    Data,
    /// Words above words, with no sign either way.
    Unknown,
    /// Signs of both.
    Conflict,
}

/// The first row of the other side.
#[derive(Clone, Debug, Default)]
pub struct OtherNames {
    /// As [`loose`] gives them.
    pub names: Vec<Vec<u8>>,
    /// Whether that row is known to be a header.
    pub are_sure: bool,
}

/// What a row's cells say, column by column.
#[derive(Default)]
pub struct Votes {
    /// The weight of the signs of a header, and of data.
    pub names: usize,
    pub values: usize,
    pub words_above_figures: usize,
    pub usual_names: usize,
    /// Short words just like those below, which count only if nothing else does.
    alike: usize,
    /// Words above columns of a few repeated values. One may be a rare value.
    rare_words: usize,
    /// Whether a cell is a name in the other side's first row.
    pub is_shared: bool,
    /// Whether years or a count head the numbers, too few to be sure.
    has_numbered_columns: bool,
    /// Whether the first cell is a number with no words below it, as a header's hardly ever is.
    starts_as_data: bool,
}

impl Votes {
    pub fn of(row: &[Vec<u8>], below: &[Cells], other: &OtherNames) -> Self {
        let (mut votes, mut numbers) = (Self::default(), Vec::new());
        let below: Vec<_> = below.iter().take(COMPARED_ROWS).filter(|it| *it != row).collect();
        for (column, cell) in row.iter().map(|cell| trim(cell)).enumerate().take(COMPARED_COLUMNS) {
            if is_missing(cell) {
                continue;
            }
            let cells = below.iter().filter_map(|other| other.get(column)).map(|it| trim(it));
            let cells: Vec<_> = cells.filter(|it| !is_missing(it)).collect();
            let figures = cells.iter().filter(|it| is_figure(it)).count();
            // A few words are allowed for: a row of units, or a total at the foot.
            let is_numeric = figures > 0 && figures * 3 >= cells.len() * 2;
            if is_figure(cell) && is_numeric {
                votes.starts_as_data |= column == 0;
                numbers.push((cell, cells));
            } else if is_figure(cell) {
                votes.starts_as_data |= column == 0 && cells.len() == figures;
                votes.alike += 1;
            } else if cells.contains(&cell) {
                votes.values += 2;
            } else {
                let is_pure = is_numeric && cells.len() - figures <= 1 + cells.len() / 10;
                votes.add_word(cell, &cells, is_pure, other);
            }
        }
        // Rare words count only if nothing speaks for data. With no other sign of a header either,
        // the first of them is put down to chance.
        if votes.values == 0 {
            votes.names += votes.rare_words.saturating_sub(usize::from(votes.names == 0));
        }
        votes.add_numbers(&numbers, row.first().is_some_and(|cell| !is_figure(trim(cell))));
        votes
    }

    /// Votes for a cell that is not a figure and does not recur in the cells `below` it.
    fn add_word(&mut self, cell: &[u8], below: &[&[u8]], is_numeric: bool, other: &OtherNames) {
        let has_digit = |cell: &[u8]| cell.iter().any(u8::is_ascii_digit);
        let all =
            |test: &dyn Fn(&[u8]) -> bool| !below.is_empty() && below.iter().all(|it| test(it));
        let is_usual = is_usual_name(cell) && !below.iter().take(20).any(|it| is_usual_name(it));
        // A code with the same pattern as all those below it, such as `A1` above `B12`.
        let is_alike = !is_usual
            && all(&|it| match has_digit(cell) {
                true => outline(it).eq(outline(cell)) || (is_numeric && it.len() == cell.len()),
                false => pattern(it).eq(pattern(cell)) && (cell.len() <= 2 || is_code(cell)),
            });
        let is_named = |cell: &[u8]| !other.names.is_empty() && other.names.contains(&loose(cell));
        // A name that the other side has too is a strong sign, unless the data holds such names.
        if (other.are_sure || !is_alike) && is_named(cell) && !below.iter().any(|it| is_named(it)) {
            self.is_shared = true;
            self.names += 2;
        }
        self.usual_names += usize::from(is_usual);
        self.names += usize::from(is_usual);
        let lacks_their_digits = || {
            !has_digit(cell)
                && !cell.contains(&b'@')
                && all(&|it| has_digit(it) || it.contains(&b'@'))
        };
        let is_above_codes =
            || !is_code(cell) && all(&|it| is_code(it) && it.len() == below[0].len());
        if is_alike && is_code(cell) && !is_numeric {
            self.values += 1;
        } else if is_alike {
            self.alike += 1;
        } else if is_numeric {
            self.words_above_figures += 1;
            self.names += 2;
        } else if lacks_their_digits() || is_above_codes() {
            // A plain word above ids, e-mail addresses or codes. One row below is only a weak sign.
            self.names += below.len().min(2);
        } else if cell[0].is_ascii_lowercase() && all(&|it| it[0].is_ascii_uppercase()) {
            self.names += 1;
        } else if has_digit(cell) && all(&has_digit) {
            self.alike += 1;
        } else if below.len() >= 8 && below.iter().collect::<HashSet<_>>().len() * 4 <= below.len()
        {
            // A few values fill the column, and this is none of them.
            self.rare_words += 1;
        }
    }

    /// Votes for the numbers that stand above numbers. They are data, unless they are years, dates or
    /// a count (1, 2, 3) that head columns of other numbers. Such a header starts with a cell that is
    /// not a number, which `has_corner` tells.
    fn add_numbers(&mut self, numbers: &[(&[u8], Vec<&[u8]>)], has_corner: bool) {
        let integer = |cell: &[u8]| cell.to_str().ok()?.parse::<i32>().ok().map(i64::from);
        let is_period = |cell: &[u8]| {
            let year = cell.split(|byte| b"-/".contains(byte)).next().and_then(integer);
            year.is_some_and(|year| (1800..2200).contains(&year)) || is_date(cell)
        };
        let are_periods = numbers.iter().all(|(cell, below)| {
            is_period(cell)
                && below.iter().take(20).filter(|it| is_period(it)).count() * 2
                    < below.len().min(20)
        });
        let count_up = |cells: Vec<&[u8]>| {
            let values: Option<Vec<_>> = cells.into_iter().map(integer).collect();
            values.is_some_and(|it| {
                it.len() >= 3 && it[0] <= 1 && it.windows(2).all(|two| two[1] == two[0] + 1)
            })
        };
        let is_count = count_up(numbers.iter().map(|(cell, _)| *cell).collect())
            && !count_up(numbers.iter().map(|(_, below)| below[0]).collect());
        match numbers.len() {
            0 => {}
            1 if are_periods && has_corner => self.has_numbered_columns = true,
            count if are_periods && has_corner => self.names += 2 * count,
            // Data may count up too, so this only keeps the row from being sure data.
            _ if is_count && has_corner => self.has_numbered_columns = true,
            count => self.values += 2 * count,
        }
    }

    /// Weighs the votes. Strong signs on both sides are a conflict, which the user must decide.
    pub fn verdict(&self) -> Verdict {
        let Self { names, values, words_above_figures, .. } = *self;
        if self.starts_as_data {
            let has_names = self.usual_names > 0 && words_above_figures > 0;
            if has_names { Verdict::Conflict } else { Verdict::Data }
        } else if self.has_numbered_columns && words_above_figures > 0 && !self.is_shared {
            Verdict::Conflict
        } else if names >= 2 && names >= 3 * values {
            Verdict::Header
        } else if values > 0 && words_above_figures + self.usual_names > 0 {
            Verdict::Conflict
        } else if values > 0 || (names == 0 && self.alike > 0 && !self.has_numbered_columns) {
            Verdict::Data
        } else {
            Verdict::Unknown
        }
    }
}

/// Whether the first of `rows` is a header.
pub fn judge(rows: &[Cells], other: &OtherNames) -> Verdict {
    let [first, below @ ..] = rows else { return Verdict::Data };
    let (votes, is_alone) = (Votes::of(first, below, other), below.iter().all(|row| row == first));
    let is_sure = other.are_sure || votes.usual_names >= first.len();
    match votes.verdict() {
        // A file of one row is far more often data than a header with nothing below it.
        Verdict::Header if is_alone && !is_sure => Verdict::Data,
        Verdict::Unknown if is_alone => Verdict::Data,
        verdict => verdict,
    }
}

/// Whether the first of `rows`, which stands below a header, is more of it, such as units.
pub fn is_subheading(rows: &[Cells]) -> bool {
    let [row, below @ ..] = rows else { return false };
    let votes = |cells| Votes::of(cells, below, &OtherNames::default());
    let all = votes(row);
    let starts_oddly = trim(&row[0]).is_empty() || votes(&row[..1]).words_above_figures > 0;
    all.values == 0 && all.words_above_figures >= if starts_oddly { 1 } else { 2 }
}

/// `id`, `Name`, `user_id`, `movieId` or `Station ID`.
fn is_usual_name(cell: &[u8]) -> bool {
    if cell.len() > 40 {
        return false;
    }
    let ends_with = |word: &str| {
        cell.rsplit_once_str(" ")
            .is_some_and(|(_, last)| last.eq_ignore_ascii_case(word.as_bytes()))
    };
    let is_hump = |at: &usize| {
        cell[*at - 1] == b'_'
            || (cell[*at - 1].is_ascii_lowercase() && cell[*at].is_ascii_uppercase())
    };
    let last_word = &cell[(1..cell.len()).rfind(is_hump).unwrap_or(0)..];
    let last_word = last_word.strip_prefix(b"#").unwrap_or(last_word);
    USUAL_ENDINGS.split(' ').any(ends_with)
        || USUAL_NAMES.split(' ').any(|name| last_word.eq_ignore_ascii_case(name.as_bytes()))
}

/// Capitals or digits, as in `ZRH` or `k17`.
fn is_code(cell: &[u8]) -> bool {
    cell.len() >= 2
        && (cell.iter().all(u8::is_ascii_uppercase) || cell.iter().any(u8::is_ascii_digit))
}

/// The class of each byte: `Ab-12` is `Aa-99`.
fn pattern(cell: &[u8]) -> impl Iterator<Item = u8> {
    cell.iter().map(|&byte| match byte {
        b'A'..=b'Z' => b'A',
        b'a'..=b'z' | 0x80.. => b'a',
        b'0'..=b'9' => b'9',
        _ => byte,
    })
}

/// The [`pattern`] without its repeats.
fn outline(cell: &[u8]) -> impl Iterator<Item = u8> {
    let mut last = None;
    pattern(cell).filter(move |&class| last.replace(class) != Some(class))
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn rows(text: &str) -> Vec<Cells> {
        text.split('/').map(|row| row.split(',').map(Vec::from).collect()).collect()
    }

    #[test]
    fn a_header_is_unlike_the_cells_below_it() {
        for (text, expected) in [
            ("id,name/1,a", Verdict::Header),
            ("id,name/1,a/id,name/2,b", Verdict::Header),
            ("id,t/1,5/2,6/Total,11", Verdict::Header),
            ("id,t/1,#DIV0/2,5/3,6", Verdict::Header),
            ("code,name/ab,c", Verdict::Header),
            ("who,why/Ann,Talk/Bo,Fair", Verdict::Header),
            ("well,dye/A1,x/B12,y", Verdict::Header),
            ("ID,v/US,1/FR,2", Verdict::Header),
            ("Land,2019,2020/NO,5.3,5.4", Verdict::Header),
            ("00001,none/1,other", Verdict::Data),
            ("EWR,NA/JFK,5", Verdict::Data),
            ("A1,x/22,y/33,z", Verdict::Data),
            ("Oslo,Norway/Bergen,Norway", Verdict::Data),
            ("Kansas City,5/Rome,6", Verdict::Data),
            ("Fruit,Taste/Apple,Sweet", Verdict::Unknown),
            ("id,2019/1,5/2,6", Verdict::Conflict),
            ("ZRH,unknown/AMS,1/BER,2", Verdict::Conflict),
        ] {
            assert_eq!(judge(&rows(text), &OtherNames::default()), expected, "{text}");
        }
    }
}
