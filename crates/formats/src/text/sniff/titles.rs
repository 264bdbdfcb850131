//! Finds where the table starts, below any titles.

use std::collections::BTreeMap;

use mrjoin_rows::strings::Text;

use super::header::{OtherNames, Verdict, Votes, judge};
use crate::text::cell::{Cells, is_figure};
use crate::text::fields::{is_blank, trim};
use crate::text::select::matching;

/// How far down a header may stand, not counting comments.
pub const MAX_TITLE_ROWS: usize = 100;
/// How many rows of notes may lie between two rows that could each be the header.
const MAX_NOTE_ROWS: usize = 10;

/// The most frequent width, and the widest of those that tie.
pub fn usual(widths: impl Iterator<Item = usize>) -> usize {
    let mut counts = BTreeMap::new();
    widths.for_each(|width| *counts.entry(width).or_insert(0) += 1);
    // Titles can outnumber the rows of a short table, but never widen it.
    if counts.len() > 1 && counts.get(&1).is_some_and(|&titles| titles <= MAX_TITLE_ROWS) {
        counts.remove(&1);
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(width, _)| width)
}

/// The width of a table without a header: its first row's, unless more rows fit another.
pub fn table_width(rows: &[Cells]) -> usize {
    let fitting =
        |width: usize| rows.iter().filter(|cells| cells.get(width..).is_some_and(is_blank)).count();
    let (first, usual) = (rows[0].len(), usual(rows.iter().map(Vec::len)));
    if fitting(usual) > fitting(first) { usual } else { first }
}

pub fn filled(cells: &Cells) -> usize {
    cells.iter().filter(|cell| !trim(cell).is_empty()).count()
}

/// The first row that holds every one of `names`, and is no narrower than the row below.
pub fn row_naming(rows: &[Cells], names: &[&[u8]]) -> Option<usize> {
    (0..rows.len().min(MAX_TITLE_ROWS)).take_while(|_| !names.is_empty()).find(|&at| {
        let cells: Vec<_> = rows[at].iter().map(Text::from).collect();
        let is_caption = cells.len() == 1 && rows.get(at + 1).is_some_and(|below| below.len() > 1);
        !is_caption && names.iter().all(|name| !matching(&cells, name).is_empty())
    })
}

/// How many of `rows`, none of them blank, are titles above the table.
pub fn count_titles(rows: &[Cells], other: &OtherNames) -> usize {
    let (width, fullness) = (usual(rows.iter().map(Vec::len)), usual(rows.iter().map(filled)));
    // The corner above a row index has no name.
    let is_full =
        |cells: &Cells| filled(cells) + usize::from(trim(&cells[0]).is_empty()) >= fullness.max(2);
    let leading = &rows[..rows.len().min(MAX_TITLE_ROWS + 1)];
    let Some(first_full) = leading.iter().position(is_full) else { return 0 };
    let verdict = |at: usize| judge(&rows[at..], other);
    let is_shared = |at: usize| Votes::of(&rows[at], &rows[at + 1..], other).is_shared;

    // Notes can be as full as a header: it is the row with the other side's names, or else the
    // first of the table's width.
    let notes =
        (first_full..leading.len()).take(if other.names.is_empty() { 0 } else { MAX_NOTE_ROWS });
    let named = notes.take_while(|&at| verdict(at) != Verdict::Data).find(|&at| {
        let alone = || judge(&rows[at..], &OtherNames::default());
        is_shared(at)
            && (at == first_full || matches!(alone(), Verdict::Header | Verdict::Conflict))
    });
    let fitting =
        (first_full..leading.len()).find(|&at| rows[at].len() == width && is_full(&rows[at]));
    // A header may also leave columns without a name.
    let sparse =
        (0..first_full).rfind(|&at| filled(&rows[at]) >= 2 && verdict(at) == Verdict::Header);
    let later = fitting.filter(|&at| at > first_full && verdict(at) == Verdict::Header);
    match named.or(later) {
        Some(header) => header,
        None if matches!(verdict(first_full), Verdict::Header | Verdict::Conflict) => first_full,
        None => sparse.unwrap_or_else(|| count_captions(rows, first_full, width)),
    }
}

/// With no header beneath it, a short row is data unless it reads like a caption.
fn count_captions(rows: &[Cells], first_full: usize, width: usize) -> usize {
    let table = &rows[first_full..];
    let keys_have_spaces = table.iter().any(|cells| trim(&cells[0]).contains(&b' '));
    let is_title = |cells: &&Cells| {
        let text = trim(&cells[0]);
        let is_caption = text.contains(&b' ') && !is_figure(text) || text.starts_with(b"#");
        let is_unlike_keys =
            Votes::of(cells, table, &OtherNames::default()).words_above_figures > 0;
        filled(cells) == 1
            && (is_unlike_keys && (is_caption || cells.len() < width)
                || is_caption
                    && !keys_have_spaces
                    && (cells.len() < width || text.starts_with(b"#")))
    };
    rows[..first_full].iter().take_while(is_title).count()
}

/// Whether `titles` hold a table of their own. A list of `name,value` notes is none.
pub fn hold_a_table(titles: &[Cells]) -> bool {
    titles.chunk_by(|one, next| filled(one) == filled(next)).any(|run| {
        let is_headed = || judge(run, &OtherNames::default()) == Verdict::Header;
        match filled(&run[0]) {
            0 | 1 => false,
            2 => run.len() >= 4 && is_headed(),
            _ => run.len() >= 4 || (run.len() >= 2 && is_headed()),
        }
    })
}

/// The row of a headed `table` at which another one starts, after a gap or a title.
pub fn next_table(table: &[Cells], follows_gap: impl Fn(usize) -> bool) -> Option<usize> {
    let starts = (2..table.len()).filter(|&at| follows_gap(at) || filled(&table[at - 1]) == 1);
    let is_another_header = |&at: &usize| {
        let names: Vec<_> = table[0].iter().map(Text::from).collect();
        let votes = Votes::of(&table[at], &table[at + 1..], &OtherNames::default());
        votes.words_above_figures >= 2
            && votes.values == 0
            && crate::text::reorder::column_order(&names, &table[at]).is_none()
    };
    // Data has figures, so few rows get the dear comparison.
    let wordy = starts
        .filter(|&at| filled(&table[at]) >= 2 && !table[at].iter().any(|it| is_figure(trim(it))));
    wordy.take(MAX_NOTE_ROWS).find(is_another_header)
}

#[cfg(test)]
mod tests {
    use super::super::header::tests::rows;
    use super::*;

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
            ("Stations,,/Exported,2024-01-01,/id,name,x/1,a,b/2,c,d", 2),
            ("Sales, by town, in 2020/id,name/1,a/2,b", 1),
            ("Travel,,/First quarter,,/who,place,why/Ann,Oslo,talk/Bo,Rome,fair", 2),
            ("Sales,,,/id,,,n/1,a,b,5/2,c,d,6", 1),
            ("All stations/1,a/2,b", 1),
            ("3,/1,a/2,b", 0),
            ("3/1,a/2,b", 0),
            ("New York,,/Paris,a,b/Rome,c,d", 0),
            ("New York,/San Jose,a/Paris,b", 0),
        ] {
            assert_eq!(count_titles(&rows(text), &OtherNames::default()), expected, "{text}");
        }
    }
}
