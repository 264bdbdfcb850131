//! JSON lines: each line is an object, and its members are the row's cells.

use std::borrow::Cow;
use std::fmt;
use std::io::{BufRead, BufReader};

use foldhash::HashMap;
use mrjoin_formats::split::FileRange;
use mrjoin_formats::text::scan::BOM;
use mrjoin_formats::types::CellType;
use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::strings::{Text, excerpt, printable};
use mrjoin_rows::{Context, Result, bail, ensure};
use mrjoin_store::Reader;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::render::push_string;

/// As for a row of text.
const MOST_LINE_BYTES: u64 = mrjoin_formats::text::blocks::MAX_ROW_BYTES as u64;
const MOST_COLUMNS: usize = 10_000;

/// An object's members in their order, with their values as they are written.
pub struct Members<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

#[derive(serde::Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::with_capacity(16)))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Borrowed(name), value)) = map.next_entry()? {
            self.0.push((name, value));
        }
        Ok(self)
    }
}

fn type_of(value: &str) -> CellType {
    match value.as_bytes()[0] {
        b'n' => CellType::Unknown,
        b'"' => CellType::String,
        b't' | b'f' => CellType::Boolean,
        b'[' | b'{' => CellType::Json,
        _ if value.parse::<i64>().is_ok() => CellType::INT64,
        _ if value.len() <= 38 && value.parse::<i128>().is_ok() => {
            CellType::Decimal { precision: 38, scale: 0 }
        }
        _ => CellType::Number,
    }
}

/// The lines of one range of a file.
pub struct Lines {
    reader: BufReader<Reader>,
    range: FileRange,
    line: Vec<u8>,
    number: u64,
    /// How many bytes have been read.
    pub bytes: u64,
}

impl Lines {
    pub fn open(range: &FileRange) -> Result<Self> {
        let reader = BufReader::with_capacity(1 << 18, range.file.open_lines(range.range.clone())?);
        Ok(Self { reader, range: range.clone(), line: Vec::new(), number: 0, bytes: 0 })
    }

    /// Calls `visit` with the next object. False at the end.
    fn next(&mut self, visit: impl FnOnce(Members) -> Result<()>) -> Result<bool> {
        loop {
            self.line.clear();
            let length = std::io::Read::take(&mut self.reader, MOST_LINE_BYTES)
                .read_until(b'\n', &mut self.line)?;
            (self.number, self.bytes) = (self.number + 1, self.bytes + length as u64);
            let line = self.line.strip_prefix(BOM).unwrap_or(&self.line).trim_ascii();
            if length == 0 {
                return Ok(false);
            } else if line.is_empty() {
                continue;
            }
            let members = serde_json::from_slice(line).map_err(|error| {
                mrjoin_rows::error!(
                    "{} is no JSON object: {}",
                    excerpt(line),
                    printable(error.to_string().replace(" at line 1 ", " at "))
                )
            });
            return members.and_then(visit).map(|()| true).with_context(|| {
                match self.range.range.start {
                    0 => format!("{}, line {}", self.range.name, self.number),
                    start => {
                        format!("{}, line {} after byte {start}", self.range.name, self.number)
                    }
                }
            });
        }
    }
}

/// Columns by the names of members.
#[derive(Clone, Default)]
pub struct JsonColumns {
    pub names: Vec<Text>,
    pub types: Vec<CellType>,
    places: HashMap<Vec<u8>, usize>,
}

impl JsonColumns {
    pub fn new(names: &[Text], types: &[CellType]) -> Self {
        let mut columns = Self::default();
        names.iter().zip(types).for_each(|(name, cell_type)| columns.add(name, cell_type));
        columns
    }

    /// `likely` is where the name is if the members come in the columns' order.
    #[inline(always)]
    fn place(&self, name: &[u8], likely: usize) -> Option<usize> {
        if self.names.get(likely).is_some_and(|it| **it == *name) {
            Some(likely)
        } else {
            self.places.get(name).copied()
        }
    }

    pub fn add(&mut self, name: &[u8], cell_type: &CellType) {
        self.add_near(name, cell_type, 0);
    }

    fn add_near(&mut self, name: &[u8], cell_type: &CellType, likely: usize) {
        match self.place(name, likely) {
            Some(at) if self.types[at] == *cell_type => {}
            Some(at) => self.types[at] = self.types[at].widen(cell_type),
            None => {
                self.places.insert(name.to_vec(), self.names.len());
                self.names.push(name.into());
                self.types.push(cell_type.clone());
            }
        }
    }

    /// Adds the members in the first `limit` bytes of `lines`. Returns how many rows there were.
    pub fn learn(&mut self, lines: &mut Lines, limit: u64) -> Result<u64> {
        let mut rows = 0;
        let mut learn = |Members(members): Members| {
            for (at, (name, value)) in members.iter().enumerate() {
                self.add_near(name.as_bytes(), &type_of(value.get()), at);
            }
            ensure!(
                self.names.len() <= MOST_COLUMNS,
                "the objects have more than {MOST_COLUMNS} different names"
            );
            Ok(())
        };
        while lines.bytes < limit && lines.next(&mut learn)? {
            rows += 1;
        }
        Ok(rows)
    }

    /// Appends the next row's own fields, each with a comma after it. False at the end. Only the
    /// `used` columns get their values, and `is_closed` if other names are to be passed over.
    pub fn push_row(
        &self,
        lines: &mut Lines,
        used: &[bool],
        is_closed: bool,
        out: &mut Buffer,
    ) -> Result<bool> {
        lines.next(|Members(members)| {
            let mut values = vec![None; self.names.len()];
            for (at, (name, value)) in members.iter().enumerate() {
                match self.place(name.as_bytes(), at) {
                    Some(column) => ensure!(values[column].replace(value.get()).is_none(), "it has {} twice", excerpt(&**name)),
                    None if is_closed => {}
                    None => bail!("no line of the sample had {}; list the columns with --names", excerpt(&**name)),
                }
            }
            for (column, value) in values.into_iter().enumerate() {
                if let Some(value) = value.filter(|&value| used[column] && value != "null") {
                    let (found, own) = (type_of(value), &self.types[column]);
                    ensure!(
                        found == *own || own.widen(&found) == *own,
                        "{} is {found} here, and {own} in the sample; join a part of the input that shows both",
                        excerpt(&*self.names[column])
                    );
                    let text = if found == CellType::String { serde_json::from_str::<Borrowed>(value)?.0 } else { value.into() };
                    push_string(Piece::new(text.as_bytes()), out);
                }
                out.push_byte(b',');
            }
            Ok(())
        })
    }
}
