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
    for width in widths {
        *counts.entry(width).or_insert(0) += 1;
    }
    // Rows of one cell may be titles, which can outnumber the rows of a short table.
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

/// How many cells hold more than padding.
pub fn filled(cells: &Cells) -> usize {
    cells.iter().filter(|cell| !trim(cell).is_empty()).count()
}

/// The first row that holds every one of `names`, unless it is a single cell above a wider row.
pub fn row_naming(rows: &[Cells], names: &[&[u8]]) -> Option<usize> {
    if names.is_empty() {
        return None;
    }
    (0..rows.len().min(MAX_TITLE_ROWS)).find(|&at| {
        let cells: Vec<_> = rows[at].iter().map(Text::from).collect();
        let is_caption = cells.len() == 1 && rows.get(at + 1).is_some_and(|below| below.len() > 1);
        !is_caption && names.iter().all(|name| !matching(&cells, name).is_empty())
    })
}

/// How many of `rows`, none of them blank, are titles above the table.
///
/// Titles fill fewer cells than the table's rows do, so the table most likely starts at the first
/// full row. But a note such as `Exported,2024-01-01` can be full too, and a header can have gaps.
/// So this looks for a header around that row, trying the strongest evidence first.
pub fn count_titles(rows: &[Cells], other: &OtherNames) -> usize {
    let (width, fullness) = (usual(rows.iter().map(Vec::len)), usual(rows.iter().map(filled)));
    // An empty first cell counts as filled, since a header has no name above a row index.
    let is_full =
        |cells: &Cells| filled(cells) + usize::from(trim(&cells[0]).is_empty()) >= fullness.max(2);
    let searched = rows.len().min(MAX_TITLE_ROWS + 1);
    let Some(first_full) = rows[..searched].iter().position(is_full) else { return 0 };
    let verdict = |at: usize| judge(&rows[at..], other);
    let may_be_header = |verdict| matches!(verdict, Verdict::Header | Verdict::Conflict);

    // A row that shares a name with the other side's header, with only notes above it. Below the
    // first full row it must also look like a header on its own, or it could be data.
    if !other.names.is_empty() {
        for at in first_full..searched.min(first_full + MAX_NOTE_ROWS) {
            if verdict(at) == Verdict::Data {
                break;
            }
            if Votes::of(&rows[at], &rows[at + 1..], other).is_shared
                && (at == first_full || may_be_header(judge(&rows[at..], &OtherNames::default())))
            {
                return at;
            }
        }
    }
    // A header with the table's width, below full notes of another width.
    let fitting = (first_full..searched).find(|&at| rows[at].len() == width && is_full(&rows[at]));
    if let Some(at) = fitting
        && verdict(at) == Verdict::Header
    {
        return at;
    }
    if may_be_header(verdict(first_full)) {
        return first_full;
    }
    // The first full row may be data, below a header that leaves some columns without a name.
    let sparse =
        (0..first_full).rfind(|&at| filled(&rows[at]) >= 2 && verdict(at) == Verdict::Header);
    sparse.unwrap_or_else(|| count_captions(rows, first_full, width))
}

/// Counts the titles of a table that has no header. A short row there may as well be data that
/// lacks its last cells, and dropping it would lose a row, so a title must show two signs.
fn count_captions(rows: &[Cells], first_full: usize, width: usize) -> usize {
    let table = &rows[first_full..];
    let keys_have_spaces = table.iter().any(|cells| trim(&cells[0]).contains(&b' '));
    let is_title = |cells: &&Cells| {
        if filled(cells) != 1 {
            return false;
        }
        let text = trim(&cells[0]);
        let (is_narrow, is_remark) = (cells.len() < width, text.starts_with(b"#"));
        let is_prose = is_remark || (text.contains(&b' ') && !is_figure(text));
        if Votes::of(cells, table, &OtherNames::default()).words_above_figures > 0 {
            is_prose || is_narrow
        } else {
            // The cells below are words too, so prose stands out only if they have no spaces.
            is_prose && !keys_have_spaces && (is_narrow || is_remark)
        }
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
    // The comparison is slow, so it is kept for rows without figures, which data seldom is.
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
