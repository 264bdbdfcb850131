//! Finds the row ends and delimiters of a block, 64 bytes at a time.
//!
//! Vector instructions turn each chunk of 64 bytes into masks, one for each kind of special byte:
//! bit `i` of `quotes` is set if byte `i` is a quote. The rest is arithmetic on those masks, with
//! no branch for each byte. `mask << 1` marks the bytes that follow those of `mask`, and `mask >> 1`
//! those that precede them. What is shifted out of bit 63 is carried into the next chunk.

use mrjoin_rows::bytes::{ByteClass, Span};
use wide::u8x16;

use super::dialect::{Dialect, Escape, Shape};

/// Set in the position of a row end that is the CR of a CRLF, so that the next row skips both.
const BEFORE_LF: u32 = 1 << 31;
pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// The structure of one block: what lies outside quotes and ends a row or a field.
#[derive(Default)]
pub struct Marks {
    /// Where rows end: at LF, at CR, or at CR with [`BEFORE_LF`]. Only `row_count` are in use.
    row_ends: Vec<u32>,
    row_count: usize,
    /// A bit for the last byte of each delimiter, in little-endian words with a spare one.
    delimiters: Vec<[u8; 8]>,
    pub is_ascii: bool,
    /// Whether the block holds a quote, special or not.
    pub has_quotes: bool,
    /// Whether the quotes are just those that a CSV writer would need for these values.
    pub has_minimal_quotes: bool,
    /// Whether a field holds a line break, within quotes or after a backslash.
    pub has_quoted_breaks: bool,
    /// Whether a field holds a CR outside quotes.
    pub has_bare_returns: bool,
    /// Whether a closing quote may be followed by more of its field.
    pub has_text_after_quotes: bool,
    /// Whether the block holds a backslash, in a dialect that has escapes.
    pub has_escapes: bool,
    /// Whether the block ends inside quotes.
    pub ends_in_quotes: bool,
}

/// What one chunk's scan needs to know of the chunk before it.
#[derive(Default)]
struct ChunkCarry {
    /// All ones inside quotes.
    inside: u64,
    /// 1 if the chunk starts in the middle of a field, where a quote cannot open it.
    mid_field: u64,
    /// 1 after a CR that ends a row, so that an LF after it does not end another.
    after_return: u64,
    quote_check: QuoteCheck,
    /// Where the last long delimiter ended.
    delimiter_end: usize,
    /// 1 after a backslash that escapes the next byte.
    after_escape: u64,
    /// Where the last run of CRs that crossed a chunk's end stops.
    returns_end: usize,
}

/// Looks for quotes that a CSV writer would not have written.
///
/// If a block has none, its bytes can be copied to a CSV output as they are. A writer quotes a
/// field only if it holds a separator or a quote, and has no quote anywhere else. So there are
/// three things to find: a quote that is data (`5"`), quotes that were not needed (`"a"`), and
/// text after a closing quote (`"a"b`), which also makes the row malformed.
#[derive(Default)]
struct QuoteCheck {
    /// Not zero once either of the first two has been found.
    faults: u64,
    /// Not zero once the third has.
    trailing_text: u64,
    /// 1 if the previous chunk ended with a closing quote.
    after_closing: u64,
    /// 1 if that quote also closed a bare section: one with no separator in it.
    after_bare_closing: u64,
    /// Whether the previous chunk ended within a section that is bare so far.
    is_bare: bool,
}

impl QuoteCheck {
    /// `inside` runs from each opening quote up to its closing quote, which it leaves out. A doubled
    /// quote counts as closing one section and opening the next.
    #[inline(always)]
    fn check(&mut self, quotes: u64, inside: u64, separators: u64, inside_before: u64) {
        // The special quotes are where `inside` changes.
        let toggles = inside ^ (inside << 1 | inside_before & 1);
        let closing = toggles & !inside;
        let after_closing = closing << 1 | self.after_closing;
        // The quotes that open a field, and so not the second of a doubled pair.
        let openings = toggles & inside & !after_closing;
        // Adding 1 to the lowest bit of a run of ones clears the run, and sets the bit after it.
        // So each opening quote lands on its field's first separator, or on the closing quote if
        // there is none:
        //
        //     text       "ab" "c,d"
        //     ordinary   111. 11.1.
        //     openings   1... 1....
        //     landed     ...1 ..11.
        let ordinary = inside & !separators;
        let landed;
        (landed, self.is_bare) = ordinary.carrying_add(openings, self.is_bare);
        let bare_closing = landed & closing;
        let after_bare_closing = bare_closing << 1 | self.after_bare_closing;
        // A bare section did need its quotes if another quote follows, since its field holds one.
        let (data_quotes, needless_quotes) = (quotes & !toggles, after_bare_closing & !quotes);
        self.faults |= data_quotes | needless_quotes;
        self.trailing_text |= after_closing & !(quotes | separators);
        (self.after_closing, self.after_bare_closing) = (closing >> 63, bare_closing >> 63);
    }
}

impl Marks {
    /// For a caller that has no marks to reuse.
    pub fn of(block: &[u8], dialect: &Dialect) -> Self {
        let mut marks = Self::default();
        marks.scan(block, dialect);
        marks
    }

    /// Marks `block`, which starts at the start of a row.
    pub fn scan(&mut self, block: &[u8], dialect: &Dialect) {
        let has_extras =
            dialect.escape != Escape::None || dialect.comment.is_some() || dialect.skips_spaces;
        match &dialect.shape {
            Shape::Delimiter(delimiter) => {
                let last = [delimiter[delimiter.len() - 1]];
                if has_extras {
                    self.scan_for::<true>(block, &last, delimiter, dialect);
                } else {
                    self.scan_for::<false>(block, &last, delimiter, dialect);
                }
            }
            Shape::Whitespace => self.scan_for::<true>(block, b" \t", b"", dialect),
            Shape::Fixed(_) => self.scan_for::<false>(block, b"", b"", dialect),
        }
    }

    /// `ending` is the bytes that a delimiter can end with. Only the loop with `HAS_EXTRAS` pays for
    /// escapes, comments and spaces before quotes.
    fn scan_for<const HAS_EXTRAS: bool>(
        &mut self,
        block: &[u8],
        ending: impl ByteClass,
        delimiter: &[u8],
        dialect: &Dialect,
    ) {
        let (quoting, keeps_returns) = (dialect.quotes, dialect.keeps_returns);
        let (chunks, rest) = block.as_chunks::<64>();
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        let mut row_count = 0;
        self.delimiters.resize(chunks.len() + 2, [0; 8]);
        let (mut any_quotes, mut any_quoted_breaks, mut any_returns) = (0, 0, 0);
        let (mut any_escapes, mut any_bare_returns) = (0, 0);
        let (mut carry, mut all_bytes) = (ChunkCarry::default(), u8x16::splat(0));
        for (index, delimiter_marks) in self.delimiters[..=chunks.len()].iter_mut().enumerate() {
            let (chunk, offset) = (chunks.get(index).unwrap_or(&last), index * 64);
            all_bytes = vectors(chunk).into_iter().fold(all_bytes, |all, lanes| all | lanes);
            let mut delimiters = bits(chunk, ending);
            let mut ends = bits(chunk, b"\n");
            if delimiter.len() > 1 {
                delimiters = whole_delimiters(delimiters, block, offset, delimiter, &mut carry);
            }
            let (mut escaped_quotes, mut escaped) = (0, 0);
            if HAS_EXTRAS && dialect.escape != Escape::None {
                let backslashes = bits(chunk, b"\\");
                escaped_quotes = after_escapes(backslashes, dialect.escape, &mut carry);
                escaped = if dialect.escape == Escape::Everywhere { escaped_quotes } else { 0 };
                any_escapes |= backslashes;
                any_quoted_breaks |= escaped & bits(chunk, b"\r\n");
                (delimiters, ends) = (delimiters & !escaped, ends & !escaped);
            }
            // Most chunks have no quote or CR, and are not within or just after one.
            if any(chunk, b"\r\"")
                || carry.inside | carry.after_return | carry.quote_check.after_closing != 0
            {
                let all_returns = bits(chunk, b"\r") & !escaped;
                let quotes = bits(chunk, b"\"") & !escaped_quotes;
                let mut returns = all_returns;
                // Where a lone CR is data, only those that lead up to an LF belong to a line end.
                if keeps_returns && returns & !(ends >> 1) != 0 {
                    returns = before_line_feeds(returns, ends, block, offset, &mut carry);
                }
                let breaks = ends | returns;
                let mut inside = 0;
                if quoting {
                    let (inside_before, row_ends) = (carry.inside, &self.row_ends[..row_count]);
                    let context = ChunkContext { block, offset, breaks, row_ends, dialect };
                    inside =
                        quoted::<HAS_EXTRAS>(quotes, delimiters | breaks, &context, &mut carry);
                    // The block may end just after a closing quote, so its end counts as a separator.
                    let stop = u64::from(index == chunks.len()) << rest.len();
                    carry.quote_check.check(
                        quotes,
                        inside,
                        delimiters | breaks | stop,
                        inside_before,
                    );
                }
                any_quoted_breaks |= (ends | all_returns) & inside;
                any_bare_returns |= all_returns & !returns & !inside;
                // A CRLF ends its row once, at the CR.
                ends = (returns | ends & !(returns << 1 | carry.after_return)) & !inside;
                delimiters &= !inside;
                carry.after_return = returns >> 63;
                any_quotes |= quotes;
                any_returns |= returns;
            } else {
                carry.mid_field = !(delimiters | ends) >> 63;
            }
            row_count = list_positions(ends, offset, &mut self.row_ends, row_count);
            *delimiter_marks = delimiters.to_le_bytes();
        }
        self.row_count = row_count;
        if any_returns != 0 {
            for end in &mut self.row_ends[..row_count] {
                *end |= if block[*end as usize..].starts_with(b"\r\n") { BEFORE_LF } else { 0 };
            }
        }
        let QuoteCheck { faults, trailing_text, .. } = carry.quote_check;
        self.is_ascii = all_bytes.to_bitmask() == 0;
        self.has_quotes = any_quotes != 0;
        self.has_minimal_quotes = any_escapes | any_bare_returns == 0
            && (!self.has_quotes || (quoting && faults | trailing_text == 0));
        self.has_quoted_breaks = any_quoted_breaks != 0;
        self.has_bare_returns = any_bare_returns != 0;
        self.has_text_after_quotes = trailing_text != 0;
        self.has_escapes = any_escapes != 0;
        self.ends_in_quotes = carry.inside != 0;
    }

    /// Whether a field holds a byte that elsewhere ends a line.
    pub fn has_breaks_in_fields(&self) -> bool {
        self.has_quoted_breaks || self.has_bare_returns
    }

    /// The rows of the scanned block that have a line end, without it.
    #[inline(always)]
    pub fn rows(&self) -> Rows<'_> {
        Rows { ends: self.row_ends[..self.row_count].iter(), start: 0 }
    }

    /// The position of the last byte that ends a row before `limit`.
    pub fn last_row_end(&self, limit: usize) -> Option<usize> {
        let mut ends =
            self.row_ends[..self.row_count].iter().map(|end| (end & !BEFORE_LF) as usize);
        ends.rfind(|&end| end < limit)
    }

    pub(crate) fn keep_rows_before(&mut self, limit: usize) {
        self.row_count = self.row_ends[..self.row_count]
            .partition_point(|&end| ((end & !BEFORE_LF) as usize) < limit);
    }

    #[inline(always)]
    pub fn delimiters(&self) -> Delimiters<'_> {
        Delimiters(self.delimiters.as_flattened())
    }
}

/// A block's delimiter bits, small enough for a loop to keep in registers.
#[derive(Clone, Copy)]
pub struct Delimiters<'a>(&'a [u8]);

impl Delimiters<'_> {
    /// The bits of the 56 bytes from `at` on.
    #[inline(always)]
    pub(crate) fn window(self, at: usize) -> u64 {
        let bytes = &self.0[at / 8..at / 8 + 8];
        (u64::from_le_bytes(bytes.try_into().unwrap()) >> (at % 8)) & ((1 << WINDOW) - 1)
    }

    /// How many delimiters `row` has.
    #[inline(always)]
    pub fn count(self, row: Span) -> usize {
        let count = |at: usize| {
            (self.window(at) & ((1 << (row.end() - at).min(WINDOW)) - 1)).count_ones() as usize
        };
        if row.len() <= WINDOW {
            count(row.start())
        } else {
            (row.start()..row.end()).step_by(WINDOW).map(count).sum()
        }
    }

    /// The position of the last byte of the first delimiter in `from..end`, or else `end`.
    #[inline(always)]
    pub fn next(self, mut from: usize, end: usize) -> usize {
        loop {
            let window = self.window(from);
            if window != 0 {
                return end.min(from + window.trailing_zeros() as usize);
            }
            from += WINDOW;
            if from >= end {
                return end;
            }
        }
    }
}

/// How many bits of an eight-byte load are left, at least, once it is shifted to any starting bit.
pub(crate) const WINDOW: usize = 56;

#[derive(Clone)]
pub struct Rows<'a> {
    ends: std::slice::Iter<'a, u32>,
    start: usize,
}

impl Iterator for Rows<'_> {
    type Item = Span;

    #[inline(always)]
    fn next(&mut self) -> Option<Span> {
        let marked = *self.ends.next()?;
        let end = (marked & !BEFORE_LF) as usize;
        let row = Span::new(self.start, end);
        self.start = end + 1 + (marked / BEFORE_LF) as usize;
        Some(row)
    }
}

/// Lists the set `bits` after the first `count` of `positions`, and returns the new count.
#[inline(always)]
fn list_positions(
    mut bits: u64,
    offset: usize,
    positions: &mut Vec<u32>,
    mut count: usize,
) -> usize {
    // Four are written whether or not they are there, and only the real ones are counted. A branch
    // for each would be mispredicted, as their number varies.
    while bits != 0 {
        if positions.len() < count + 4 {
            positions.resize(count * 2 + 64, 0);
        }
        for position in &mut positions[count..count + 4] {
            *position = offset as u32 + bits.trailing_zeros();
            count += usize::from(bits != 0);
            bits &= bits.wrapping_sub(1);
        }
    }
    count
}

#[inline(always)]
fn vectors(chunk: &[u8; 64]) -> [u8x16; 4] {
    let (quarters, _) = chunk.as_chunks();
    std::array::from_fn(|quarter| u8x16::from_array(quarters[quarter]))
}

/// A bit for each byte of `chunk` that is in `class`.
#[inline(always)]
fn bits(chunk: &[u8; 64], class: impl ByteClass) -> u64 {
    let [a, b, c, d] = vectors(chunk);
    let mask = |lanes| u64::from(class.members(lanes).to_bitmask());
    mask(a) | mask(b) << 16 | mask(c) << 32 | mask(d) << 48
}

#[inline(always)]
fn any(chunk: &[u8; 64], class: impl ByteClass) -> bool {
    let [a, b, c, d] = vectors(chunk);
    (class.members(a) | class.members(b) | class.members(c) | class.members(d)).to_bitmask() != 0
}

/// Keeps those `candidates` that end a whole delimiter, taken left to right without overlap.
fn whole_delimiters(
    mut candidates: u64,
    block: &[u8],
    offset: usize,
    delimiter: &[u8],
    carry: &mut ChunkCarry,
) -> u64 {
    let mut whole = 0;
    while candidates != 0 {
        let bit = candidates.trailing_zeros();
        let end = offset + bit as usize + 1;
        if block.get(carry.delimiter_end..end).is_some_and(|bytes| bytes.ends_with(delimiter)) {
            whole |= 1 << bit;
            carry.delimiter_end = end;
        }
        candidates &= candidates - 1;
    }
    whole
}

/// The bytes that follow a backslash which is not itself escaped.
#[inline(always)]
fn after_escapes(mut backslashes: u64, escape: Escape, carry: &mut ChunkCarry) -> u64 {
    let mut escapes = backslashes;
    if escape != Escape::BeforeQuotes {
        (escapes, backslashes) = (0, backslashes & !carry.after_escape);
        // From left to right, each backslash uses up the next byte, even if that is a backslash.
        while backslashes != 0 {
            let first = backslashes.isolate_lowest_one();
            escapes |= first;
            backslashes &= !(first | first << 1);
        }
    }
    escapes << 1 | std::mem::replace(&mut carry.after_escape, escapes >> 63)
}

/// The `returns` with nothing but other CRs between them and an LF. Python on Windows ends lines
/// with two.
#[inline(never)]
fn before_line_feeds(
    returns: u64,
    line_feeds: u64,
    block: &[u8],
    offset: usize,
    carry: &mut ChunkCarry,
) -> u64 {
    let mut found = returns & line_feeds >> 1;
    // Whether a CR at the chunk's end leads up to an LF can only be seen further on. The end of
    // the run is remembered, so that a long one is not read again for each chunk.
    if returns >> 63 != 0 {
        let from = carry.returns_end.max(offset + 64);
        carry.returns_end = from + block[from..].iter().take_while(|&&it| it == b'\r').count();
        found |= u64::from(block.get(carry.returns_end) == Some(&b'\n')) << 63;
    }
    // Spread backwards through each run of CRs.
    while returns & found >> 1 & !found != 0 {
        found |= returns & found >> 1;
    }
    found
}

/// A chunk's surroundings, for the few quotes that its own bits cannot decide.
struct ChunkContext<'a> {
    block: &'a [u8],
    offset: usize,
    breaks: u64,
    row_ends: &'a [u32],
    dialect: &'a Dialect,
}

impl ChunkContext<'_> {
    /// Whether only padding stands between the quote at `bit` and the start of its field.
    fn follows_padding(&self, bit: u32) -> bool {
        let mut before = &self.block[..self.offset + bit as usize];
        while self.dialect.skips_spaces
            && let Some(rest) = before.strip_suffix(b" ")
        {
            before = rest;
            if before.ends_with(self.dialect.shape.joiner()) || before.ends_with(b"\n") {
                return true;
            }
        }
        // `cat` leaves a file's byte-order mark in front of its first field.
        let bare = std::iter::successors(Some(before), |before| before.strip_suffix(BOM)).last();
        match bare {
            Some([]) => true,
            Some(bare @ [.., b'\n']) => bare.len() < before.len(),
            Some([.., b'\r']) => !self.dialect.keeps_returns,
            _ => false,
        }
    }

    /// Whether the row that holds the quote at `bit` is a comment.
    fn is_in_comment(&self, bit: u32, inside: u64) -> bool {
        let row_start = match self.breaks & !inside & ((1 << bit) - 1) {
            0 => self.row_ends.last().map_or(0, |&end| end as usize + 1),
            ends => self.offset + ends.ilog2() as usize + 1,
        };
        let row = &self.block[row_start..];
        let row = row.strip_prefix(b"\n").unwrap_or(row);
        self.dialect.is_comment(row.strip_prefix(BOM).unwrap_or(row))
    }
}

/// The bits of a chunk that lie inside quotes.
///
/// Every quote is first taken as special. One that would open a section in mid-field (an inch
/// mark) or in a comment is then dropped and the rest are paired again.
#[inline(always)]
fn quoted<const HAS_EXTRAS: bool>(
    mut quotes: u64,
    separators: u64,
    context: &ChunkContext,
    carry: &mut ChunkCarry,
) -> u64 {
    let has_comments = HAS_EXTRAS && context.dialect.comment.is_some();
    let mut confirmed = 0;
    loop {
        // A byte is inside if an odd number of quotes stand at or before it. Six doubling steps give
        // that running XOR for all 64 bytes.
        let inside = (0..6).fold(quotes, |sum, step| sum ^ sum << (1 << step)) ^ carry.inside;
        // A section may open after a separator, or after a closing quote to make a doubled one.
        let may_precede = separators | quotes & !inside;
        let mid_field = !may_precede << 1 | carry.mid_field;
        // Opening quotes in mid-field need a closer look, and so do all where there are comments.
        let doubtful = quotes & inside & !confirmed & if has_comments { !0 } else { mid_field };
        if doubtful == 0 {
            // The signed shift copies the last bit into all 64.
            carry.inside = ((inside as i64) >> 63) as u64;
            carry.mid_field = !may_precede >> 63;
            return inside;
        }
        let bit = doubtful.trailing_zeros();
        let starts_field = mid_field >> bit & 1 == 0 || context.follows_padding(bit);
        if starts_field && !(has_comments && context.is_in_comment(bit, inside)) {
            confirmed |= 1 << bit;
        } else {
            quotes &= !(1 << bit);
        }
    }
}
