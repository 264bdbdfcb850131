//! What a cell looks like.

use super::key::date;
use super::key::number::is_digits;

pub type Cells = Vec<Vec<u8>>;

/// Numbers, amounts, dates and times, however they are spelled.
pub fn is_figure(cell: &[u8]) -> bool {
    // The last is the pound sign of a file that is not UTF-8.
    let currencies = ["£".as_bytes(), "€".as_bytes(), "¥".as_bytes(), b"\xa3"];
    let amount = cell.strip_prefix(b"-").or(cell.strip_prefix(b"(")).unwrap_or(cell);
    let amount = amount.strip_suffix(b")").unwrap_or(amount);
    let cell = currencies.iter().find_map(|sign| amount.strip_prefix(*sign)).unwrap_or(amount);
    let is_exponent = |at: usize| at > 0 && at + 1 < cell.len() && cell[at - 1].is_ascii_digit();
    let is_numeric = |(at, byte): (usize, &u8)| match byte {
        b'e' | b'E' => is_exponent(at),
        _ => byte.is_ascii_digit() || b"+-.,:/% $".contains(byte),
    };
    cell.iter().any(u8::is_ascii_digit)
        && (cell.iter().enumerate().all(is_numeric) || is_date(cell))
}

/// Whether a cell is a date in any spelling that is more than digits.
pub fn is_date(cell: &[u8]) -> bool {
    !is_digits(cell) && date::parse_any(cell).is_some()
}

/// The many ways in which people leave a value out. Only a few of them make a key missing.
pub fn is_missing(cell: &[u8]) -> bool {
    let spellings =
        ["", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "\\n", "-", "--", "?", ".", ".."];
    spellings.iter().any(|spelling| cell.eq_ignore_ascii_case(spelling.as_bytes()))
}

/// Whether a line that starts with `#` and has these cells may be a row of a table this wide.
pub fn may_be_data(line: &[u8], cells: &[impl AsRef<[u8]>], width: usize) -> bool {
    let filled = cells.iter().filter(|cell| !cell.as_ref().trim_ascii().is_empty()).count();
    !line.starts_with(b"# ")
        && !line.starts_with(b"##")
        && cells.len() == width
        && filled >= width.min(2)
}
