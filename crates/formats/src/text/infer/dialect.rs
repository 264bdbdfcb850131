//! Chooses the dialect in which a sample is most like a table.
//!
//! There are two rounds. For each delimiter, every combination of quotes, escapes and line ends
//! that the flags and the sample's bytes allow gets a [`Trial`]. The one with the fewest rows that
//! do not fit wins, and signs of the program that wrote the file break ties. Then the winners'
//! scores choose the delimiter. A close result in either round is an error that names the flag
//! to pass, because a wrong guess would change the data without a word.

use bstr::ByteSlice;
use mrjoin_rows::strings::{Text, excerpt};
use mrjoin_rows::{Result, bail};

use super::trial::{Sample, Trial};
use crate::text::blocks::HEAD_BYTES;
use crate::text::dialect::{Dialect, Escape, Shape};
use crate::text::escape::may_hold_escapes;
use crate::text::fields::Splitter;
use crate::text::options::{InferMode, LayoutOptions};
use crate::text::scan::{BOM, Marks};

const DELIMITERS: [&str; 7] = [",", "\t", ";", "|", "::", "，", "\x01"];
/// A delimiter with more than this share of the best score leaves the choice to the user.
const CLOSE: f64 = 0.6;

/// What a dialect is chosen from. `comment` is the mark of the lines to leave out.
pub struct DialectChooser<'a> {
    pub sample: Sample<'a>,
    pub options: &'a LayoutOptions,
    pub comment: Option<Text>,
    pub mode: InferMode,
}

/// The best reading with one delimiter, and another that the sample cannot tell from it.
struct Reading {
    best: Trial,
    rival: Option<Dialect>,
}

impl DialectChooser<'_> {
    /// `shape` is the delimiter, if it is known.
    pub fn dialect(&self, shape: Option<Shape>) -> Result<Dialect> {
        let Reading { best, rival } = match shape {
            Some(shape) => self.read_with(shape),
            None => self.choose_delimiter()?,
        };
        let Some(rival) = rival.filter(|_| self.mode == InferMode::FromSample) else {
            return Ok(best.dialect);
        };
        let flag = |name| self.options.flag(name);
        let marked = |byte| self.sample.text.lines().find(|line| line.contains(&byte)).map(excerpt);
        if rival.quotes != best.dialect.quotes {
            bail!(
                "cannot tell whether the quotes in {} are data; pass {} if they are, or {}{}",
                marked(b'"').unwrap_or_default(),
                flag("no-quotes"),
                flag("quotes"),
                self.options.for_both("--no-quotes and --quotes")
            );
        }
        bail!(
            "cannot tell whether the backslashes in {} are data; pass {} none if they are, or {1} '\\'{}",
            marked(b'\\').unwrap_or_default(),
            flag("escape"),
            self.options.for_both("--escape")
        )
    }

    fn choose_delimiter(&self) -> Result<Reading> {
        let mut readings = self.rank_delimiters();
        let best = &readings[0].best;
        // A delimiter with a lower score is still a rival if it makes a regular table and the best
        // one does not, since the score also rests on guesses about what cells look like.
        let is_close = |other: &&Trial| {
            let is_far_more_regular =
                other.regularity > 0.9 && (0.01..0.5).contains(&best.regularity);
            other.score > best.score * CLOSE || (other.score > 0.0 && is_far_more_regular)
        };
        let rival = readings[1..].iter().map(|it| &it.best).find(is_close);
        let (found, comma) = (&best.dialect.shape, Shape::comma());
        // With `Default` the delimiter is a comma. The sample can only object to that, and does so
        // if another delimiter wins with commas far behind.
        match (self.mode, rival.map(|it| &it.dialect.shape)) {
            (InferMode::FromSample, Some(other)) => bail!(
                "cannot tell whether the delimiter is {found} or {other}; pass {} with one of them{}",
                self.options.flag("delimiter"),
                self.options.for_both("--delimiter")
            ),
            (InferMode::Default, Some(other)) if *other == comma => Ok(self.read_with(comma)),
            (InferMode::Default, _) if *found != comma => bail!(
                "the columns seem to be separated by {found}, not by commas: {}; pass \
                 --delimiter {found}, or --delimiter , if commas are right",
                excerpt(self.sample.text)
            ),
            _ => Ok(readings.swap_remove(0)),
        }
    }

    /// A reading for each delimiter that the sample holds, the best first. The comma is always among
    /// them, since it also stands for a file of one column.
    fn rank_delimiters(&self) -> Vec<Reading> {
        let text = self.sample.text;
        let present = DELIMITERS.iter().filter(|&&it| it == "," || text.contains_str(it));
        let mut readings: Vec<_> =
            present.map(|it| self.read_with(Shape::Delimiter(it.into()))).collect();
        // Nearly any text has spaces, so they are tried last: if nothing else makes a regular table,
        // or if the other delimiters score badly and may be standing within quoted cells.
        let is_undivided = readings.iter().all(|it| it.best.regularity < 0.9);
        let cuts_quotes = readings.iter().all(|it| it.best.score < 0.5) && text.contains_str(" \"");
        if cuts_quotes || (is_undivided && text.contains(&b' ')) {
            readings.push(self.read_with(Shape::Whitespace));
        }
        readings.sort_by(|one, other| other.best.score.total_cmp(&one.best.score));
        readings
    }

    /// Tries every candidate dialect with this delimiter.
    fn read_with(&self, shape: Shape) -> Reading {
        let candidates = self.candidates(shape);
        // One late row can decide between quotes, escapes or line ends. With no such choice to make,
        // the first rows will do.
        let sample = if candidates.len() == 1 { self.sample.start() } else { self.sample };
        let trials = candidates.into_iter().map(|it| Trial::new(sample, it));
        let mut trials: Vec<_> = trials.map(|trial| (self.rank(&trial), trial)).collect();
        trials.sort_by_key(|(rank, _)| *rank);
        let (rank, best) = trials.remove(0);
        // A rival differs in whether quotes or backslashes are special, and in nothing else. It either
        // ranks the same, or fits as many rows while dividing the text into another table.
        let is_rival = |(other_rank, other): &(_, Trial)| {
            let (one, two) = (&best.dialect, &other.dialect);
            let differs_in_escapes = (one.escape == Escape::None) != (two.escape == Escape::None);
            let is_another_table =
                other.rows != best.rows || (differs_in_escapes && other.width != best.width);
            (one.quotes != two.quotes || differs_in_escapes)
                && (one.keeps_returns, one.skips_spaces) == (two.keeps_returns, two.skips_spaces)
                && (*other_rank == rank || (other.misfits == best.misfits && is_another_table))
        };
        let rival = trials.into_iter().find(is_rival).map(|(_, trial)| trial.dialect);
        Reading { best, rival }
    }

    /// Orders the trials of one delimiter, the lowest first: by the lines that do not fit, then by the
    /// signs of who wrote the file, and last by the number of rows.
    fn rank(&self, Trial { dialect, misfits, signs, rows, .. }: &Trial) -> (usize, i32, usize) {
        let mut favour = signs.favour_escapes(dialect);
        // Quoting needs evidence with a delimiter that does not usually come with it.
        if dialect.quotes && !Dialect::new(dialect.shape.clone(), None).quotes {
            favour += if signs.show_quoting() { 1 } else { -1 };
        }
        // Between spaces, any text with a space must be quoted. So one quoted cell shows quoting, and
        // outweighs every other sign.
        if dialect.shape == Shape::Whitespace && dialect.quotes && signs.has_quoted_cells() {
            favour += 6;
        }
        // Where a CR makes two rows that fit, it is a line end.
        let joined_rows = if self.has_lone_returns() { usize::MAX - rows } else { 0 };
        (*misfits, -favour - i32::from(dialect.skips_spaces), joined_rows)
    }

    /// The dialects that the flags allow and the sample gives cause to try. Each step adds variants
    /// of all those before it. The usual dialect comes first, so that it wins a tie.
    fn candidates(&self, shape: Shape) -> Vec<Dialect> {
        let (options, text) = (self.options, self.sample.text);
        let infers = self.mode == InferMode::FromSample && !matches!(shape, Shape::Fixed(_));
        let mut all =
            vec![Dialect { comment: self.comment.clone(), ..Dialect::new(shape, options.quotes) }];
        if infers && options.quotes.is_none() && !all[0].quotes && text.contains(&b'"') {
            all.push(Dialect { quotes: true, ..all[0].clone() });
        }
        if options.escapes.unwrap_or_else(|| infers && may_hold_escapes(text)) {
            let kinds = [Escape::None, Escape::InQuotes, Escape::BeforeQuotes, Escape::Everywhere];
            let kinds = &kinds[usize::from(options.escapes.is_some())..];
            for dialect in std::mem::take(&mut all) {
                all.extend(kinds.iter().map(|&escape| Dialect { escape, ..dialect.clone() }));
            }
            all.retain(|it| it.quotes || matches!(it.escape, Escape::None | Escape::Everywhere));
        }
        let spaced = all.clone().into_iter().filter(|it| self.may_skip_spaces(it));
        all.extend(spaced.map(|it| Dialect { skips_spaces: true, ..it }));
        if self.has_lone_returns() {
            all.extend(all.clone().into_iter().map(|it| Dialect { keeps_returns: false, ..it }));
            // If lines end in CR, as on old Macs, reading CRs as data gives a single row with no
            // misfits, which would win. So that reading is dropped if most breaks, and the first,
            // are lone CRs. An LF after the last CR does not count, as it was added on reading.
            let line_feeds = text.strip_suffix(b"\r\n").unwrap_or(text).find_iter("\n").count();
            let lone_returns = text.find_iter("\r").count() - text.find_iter("\r\n").count();
            let first_break = text.find_byteset(b"\r\n").map_or(&b""[..], |at| &text[at..]);
            let starts_with_lf = matches!(first_break, [b'\n', ..] | [b'\r', b'\n', ..]);
            if lone_returns > line_feeds && !starts_with_lf {
                all.retain(|it| !it.keeps_returns);
            }
        }
        all
    }

    fn has_lone_returns(&self) -> bool {
        let text = self.sample.text;
        text.find_iter("\r").any(|at| text.get(at + 1).is_some_and(|next| !b"\r\n".contains(next)))
    }

    /// Whether a space follows every delimiter, or stands before a field's opening quote.
    fn may_skip_spaces(&self, dialect: &Dialect) -> bool {
        let Some(delimiter @ (b"," | b";" | b"|")) = dialect.shape.delimiter() else {
            return false;
        };
        if !self.sample.text.contains_str([delimiter, b" "].concat()) {
            return false;
        }
        let text = self.sample.text;
        let marks = Marks::of(text, &Dialect { skips_spaces: true, ..dialect.clone() });
        let (splitter, mut fields) = (Splitter::new(dialect, None), Vec::new());
        let (mut spaced, mut unspaced, mut has_spaced_quote) = (0, 0, false);
        for row in marks.rows().filter(|row| !dialect.is_comment(row.of(text))).take(100) {
            splitter.split(text, &marks, row, usize::MAX, &mut fields);
            for field in fields[1..].iter().map(|it| it.of(text)).filter(|it| !it.is_empty()) {
                spaced += usize::from(field[0] == b' ');
                // A writer of such files may leave the space out before a quote.
                unspaced += usize::from(!b" \"".contains(&field[0]));
                let bare = field.trim_ascii_start();
                has_spaced_quote |= field[0] == b' '
                    && dialect.quotes
                    && bare.starts_with(b"\"")
                    && splitter.flaw(bare).is_none();
            }
        }
        let infers = self.mode == InferMode::FromSample && self.options.shape.is_none();
        has_spaced_quote || (infers && spaced > 1 && unspaced == 0 && marks.rows().nth(1).is_some())
    }
}

/// The delimiter that a spreadsheet declared in a first line such as `sep=;`.
pub fn declared_delimiter(text: &[u8]) -> Option<Shape> {
    let line =
        text.strip_prefix(BOM).unwrap_or(text).split(|byte| b"\r\n".contains(byte)).next()?;
    match line.trim_with(|character| character == '"').strip_prefix(b"sep=")? {
        delimiter @ [_] => Shape::parse_delimiter(delimiter).ok(),
        _ => None,
    }
}

/// The delimiter of every row of `text`, if that of `expected` is in none.
pub fn other_delimiter(expected: &Dialect, text: &[u8]) -> Option<Shape> {
    if text.contains_str(expected.shape.delimiter()?) {
        return None;
    }
    let text = &text[..text.len().min(HEAD_BYTES)];
    let chooser = DialectChooser {
        sample: Sample { text, is_whole: false },
        options: &LayoutOptions::default(),
        comment: expected.comment.clone(),
        mode: InferMode::FromSample,
    };
    let Trial { dialect, width, misfits, .. } = chooser.rank_delimiters().swap_remove(0).best;
    (width > 1 && misfits == 0 && dialect.shape != Shape::Whitespace).then_some(dialect.shape)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(text: &str) -> Result<Dialect> {
        let sample = Sample { text: text.as_bytes(), is_whole: true };
        let options = &LayoutOptions::default();
        DialectChooser { sample, options, comment: None, mode: InferMode::FromSample }.dialect(None)
    }

    #[test]
    fn the_delimiter_is_told_from_punctuation() {
        for (text, expected) in [
            ("1,a;b\n2,c;d\n", "','"),
            ("1;a,b\n2;c,d\n", "';'"),
            ("1;15,5\n2;16,5\n", "';'"),
            ("temp;id\n15,5;1\n16,5;2\n17,5;3\n18,5;4\n", "';'"),
            ("id,sizes\n1,5;6\n2,7;8\n3,1;2\n4,3;4\n", "','"),
            ("Beijing, China\t1\nParis, France\t2\n", "tab"),
            ("Oslo, NO;1\nParis, FR;2\n", "';'"),
            ("1\tOslo\t1,x\n2\tRome\t2,y\n", "tab"),
            ("1::Toy Story::Animation|Comedy\n2::Heat, The::Action|Crime\n", "'::'"),
            ("Stations\nof 2018\nby id\nid;name\n1;a\n", "';'"),
            ("\"a;b\",1\n\"c;d\",2\n", "','"),
            ("1\t\"open\n2\tb\n", "tab"),
            ("1,\" a\nb|c\"\n", "','"),
            ("1,\"a|b\nc|d\ne|f\"\n2,g\n", "','"),
            ("c1\tx\tgene\n>c1\nACGT\nACGT\nACGT\n", "tab"),
            ("1\tsay \"hi\"\n2\tsay \"no\"\n", "tab"),
            ("1  a\n22 b\n", "whitespace"),
            ("\"id\" \"name\"\n\"1\" 1 \"New York\"\n", "whitespace"),
            ("New York\nLos Angeles\n", "','"),
            ("22 Mar 2020\n23 Mar 2020\n", "','"),
            ("a\nb\nc;d\ne\nf\ng\nh\ni\nj\n", "','"),
            ("1,a|b\n2,c,d|e\n3,f,g,h|i\n", "either"),
        ] {
            let found = choose(text).map_or("either".to_owned(), |it| it.shape.to_string());
            assert_eq!(found, expected, "{text:?}");
        }
    }

    #[test]
    fn quotes_and_backslashes_are_special_only_where_the_sample_shows_it() {
        for (text, expected) in [
            ("1\t\"Heroes\"\n2\tLow\n", Some((false, Escape::None))),
            ("1\t\"36 inch\n2\t5\"x\n", Some((false, Escape::None))),
            ("1\t\"a \"\"b\"\"\"\n2\tc\n", Some((true, Escape::None))),
            ("\"id\"\t\"n\"\n1\t2\n", Some((true, Escape::None))),
            ("1\tC:\\\\dir\n", Some((false, Escape::Everywhere))),
            ("1\ta\\nb\n", Some((false, Escape::Everywhere))),
            ("1\tC:\\temp\\new\n", Some((false, Escape::None))),
            ("1\t\\\\server\\share\n", Some((false, Escape::None))),
            ("1\t{\"a\":\"b\\nc\"}\n", Some((false, Escape::None))),
            ("1,\"a \\\"b\\\"\"\n2,C:\\dir\n", Some((true, Escape::InQuotes))),
            ("1,\"a \\\"b\\\"\"\n2,\"C:\\dir\"\n", Some((true, Escape::BeforeQuotes))),
            ("id,n\n1,a\\,b\n2,c\n", Some((true, Escape::Everywhere))),
            ("1,\"C:\\dir\\\"\n2,b\n", Some((true, Escape::None))),
            ("1,\"a\\\\b, c\"\n", None),
            ("1\t\"36 inch\n2\t5\"\n", None),
        ] {
            assert_eq!(choose(text).ok().map(|it| (it.quotes, it.escape)), expected, "{text:?}");
        }
    }
}
