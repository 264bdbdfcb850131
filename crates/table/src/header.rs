//! Tells titles and a header from data, by how the first rows differ from those below.

use std::collections::BTreeMap;

use crate::fields::{is_blank, trim};

/// How many rows are looked at.
pub const SAMPLE_ROWS: usize = 200;
/// How far down a header may stand.
pub const MAX_TITLE_ROWS: usize = 40;

pub type Cells = Vec<Vec<u8>>;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Header,
    Data,
    Conflict,
}

/// The most frequent width, and the widest of those that tie.
pub fn usual_width(widths: impl Iterator<Item = usize>) -> usize {
    let mut counts = BTreeMap::new();
    widths.for_each(|width| *counts.entry(width).or_insert(0) += 1);
    // Titles can outnumber the rows of a short table, but never widen it.
    if counts.len() > 1 && counts.get(&1).is_some_and(|&titles| titles < MAX_TITLE_ROWS) {
        counts.remove(&1);
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(width, _)| width)
}

/// The width of a table without a header: its first row's, unless more rows fit another.
pub fn table_width(rows: &[Cells]) -> usize {
    let fitting =
        |width: usize| rows.iter().filter(|cells| cells.get(width..).is_some_and(is_blank)).count();
    let (first, usual) = (rows[0].len(), usual_width(rows.iter().map(Vec::len)));
    if fitting(usual) > fitting(first) { usual } else { first }
}

/// Numbers, dates and times, however they are spelled.
pub fn is_number(cell: &[u8]) -> bool {
    let is_stamp = cell.len() >= 15 && cell[0].is_ascii_digit();
    let is_exponent = |at: usize| at > 0 && at + 1 < cell.len() && cell[at - 1].is_ascii_digit();
    cell.iter().any(u8::is_ascii_digit)
        && cell.iter().enumerate().all(|(at, byte)| match byte {
            b'T' | b'Z' => is_stamp,
            b'e' | b'E' => is_exponent(at),
            _ => byte.is_ascii_digit() || b"+-.,:/% $".contains(byte),
        })
}

/// The usual spellings of a missing value.
pub fn is_missing(cell: &[u8]) -> bool {
    let spellings =
        ["", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "\\n", "-", "--", "?", "."];
    spellings.iter().any(|spelling| cell.eq_ignore_ascii_case(spelling.as_bytes()))
}

fn filled(cells: &Cells) -> usize {
    cells.iter().filter(|cell| !is_blank(&[cell])).count()
}

/// How the cells of `row` compare with the numeric columns of `below`.
struct Contrast {
    words_above_numbers: usize,
    numbers_above_numbers: usize,
}

fn contrast(row: &[Vec<u8>], below: &[Cells]) -> Contrast {
    let mut contrast = Contrast { words_above_numbers: 0, numbers_above_numbers: 0 };
    for (column, cell) in row.iter().enumerate() {
        let cell = trim(cell);
        let others =
            below.iter().filter(|other| *other != row).filter_map(|other| other.get(column));
        let others: Vec<_> =
            others.map(|other| trim(other)).filter(|other| !is_missing(other)).collect();
        let numbers = others.iter().filter(|other| is_number(other)).count();
        // A few words are allowed for: a row of units, or a total at the foot.
        if is_missing(cell) || numbers == 0 || numbers * 3 < others.len() * 2 {
            continue;
        }
        let is_code =
            cell.iter().any(u8::is_ascii_digit) && others.iter().all(|it| it.len() == cell.len());
        if is_number(cell) {
            contrast.numbers_above_numbers += 1;
        } else if !is_code
            && !others.contains(&cell)
            && others.len() - numbers <= 1 + others.len() / 10
        {
            contrast.words_above_numbers += 1;
        }
    }
    contrast
}

/// Whether the first of `rows` is a header.
pub fn judge(rows: &[Cells]) -> Verdict {
    let [first, below @ ..] = rows else { return Verdict::Data };
    let signs = contrast(first, below);
    // A row that starts with a number like those below is data, whatever else it holds.
    let second_is_unlike = below.split_first().is_some_and(|(second, rest)| {
        second != first
            && contrast(second, rest).words_above_numbers > 0
            && contrast(&second[..1], rest).numbers_above_numbers == 0
    });
    match (signs.words_above_numbers, signs.numbers_above_numbers) {
        (0, 0) if second_is_unlike => Verdict::Conflict,
        (0, _) => Verdict::Data,
        (_, 0) if !second_is_unlike => Verdict::Header,
        _ => Verdict::Conflict,
    }
}

/// How many of `rows`, none of them blank, are titles above the table.
pub fn count_titles(rows: &[Cells]) -> usize {
    let width = usual_width(rows.iter().map(Vec::len));
    let is_full =
        |cells: &Cells| cells.len() >= width && filled(cells) >= width.saturating_sub(1).max(2);
    let Some(first_full) = rows.iter().take(MAX_TITLE_ROWS).position(is_full) else { return 0 };
    let table = &rows[first_full..];
    let has_header = judge(table) != Verdict::Data;
    let is_title = |cells: &&Cells| {
        let signs = contrast(cells, table);
        if has_header {
            return filled(cells) == 1
                || signs.numbers_above_numbers == 0
                || signs.words_above_numbers > 0;
        }
        // With no header beneath it, a short row is data unless it reads like a caption.
        let text = trim(&cells[0]);
        let is_caption = text.contains(&b' ') && !is_number(text) || text.starts_with(b"#");
        let keys_have_spaces = table.iter().any(|cells| trim(&cells[0]).contains(&b' '));
        filled(cells) == 1
            && (signs.words_above_numbers > 0 && (is_caption || cells.len() < width)
                || is_caption
                    && !keys_have_spaces
                    && (cells.len() < width || text.starts_with(b"#")))
    };
    rows[..first_full].iter().take_while(is_title).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> Vec<Cells> {
        text.split('/').map(|row| row.split(',').map(Vec::from).collect()).collect()
    }

    #[test]
    fn a_header_needs_words_above_numbers() {
        for (text, expected) in [
            ("id,name/1,a", Verdict::Header),
            ("id,name/1,a/id,name/2,b", Verdict::Header),
            ("id,t/1,5/2,6/Total,11", Verdict::Header),
            ("id,t/1,#DIV0/2,5/3,6", Verdict::Header),
            ("code,name/ab,c", Verdict::Data),
            ("00001,none/1,other", Verdict::Data),
            ("EWR,NA/JFK,5", Verdict::Data),
            (",ghost/1,a", Verdict::Data),
            ("A1,x/22,y/33,z", Verdict::Data),
            ("id,2019/1,5/2,6", Verdict::Conflict),
            ("Place,Year/id,2019/1,5/2,6", Verdict::Conflict),
            ("id,temp/code,celsius/1,5/2,6", Verdict::Conflict),
        ] {
            assert_eq!(judge(&rows(text)), expected, "{text}");
        }
    }

    #[test]
    fn an_odd_first_row_does_not_set_the_width() {
        for (text, expected) in
            [("1/2,a/3,b", 2), ("1,a,x/2,a/3,b", 2), ("1/2/3,x", 1), ("1,a/2,b,/3,c,", 2)]
        {
            assert_eq!(table_width(&rows(text)), expected, "{text}");
        }
    }

    #[test]
    fn a_short_data_row_is_not_a_title() {
        for (text, expected) in [
            ("Stations/id,name/1,a", 1),
            ("Stations,,/Exported,2024-01-01/id,name,x/1,a,b/2,c,d", 2),
            ("All stations/1,a/2,b", 1),
            ("3,/1,a/2,b", 0),
            ("3/1,a/2,b", 0),
            ("New York,,/Paris,a,b/Rome,c,d", 0),
            ("New York,/San Jose,a/Paris,b", 0),
        ] {
            assert_eq!(count_titles(&rows(text)), expected, "{text}");
        }
    }
}
