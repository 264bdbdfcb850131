//! What to read from an input, and what to make of each row.

use std::ops::Range;

use mrjoin_rows::Result;
use mrjoin_rows::schema::{OPEN, Schema};
use mrjoin_rows::side::Side;

use super::dialect::Dialect;
use super::fields::Splitter;
use super::key::KeyType;
use super::key::scale::Scale;
use super::layout::Layout;
use super::output::CellEncoding;
use crate::filter::Filter;
use crate::options::{KeyOptions, OutputFormat};
use crate::types::CellType;

/// Describes a scan's batches: each row's key and order come from the `schema`'s columns, and
/// its label and value are as `label` and `payload` say.
#[derive(Clone)]
pub struct ScanSpec<'a> {
    pub side: Side,
    /// Whether messages may name flags such as `--record-skip`.
    pub has_sided_flags: bool,
    /// How the rows are written. Its choice of columns is not used: `schema` has that.
    pub layout: &'a Layout,
    /// How keys are folded. Its `order_by` is not used: `schema` has that.
    pub key_options: &'a KeyOptions,
    pub schema: Schema,
    /// What a row must meet. A mapper has seen to that for shuffled rows.
    pub filters: &'a [Filter],
    pub source: RowSource,
    pub label: Label,
    pub payload: Payload,
    pub order_encoding: OrderEncoding,
    /// Whether the columns will be cells of a table, so that even nameless rows may not be ragged.
    pub fills_table: bool,
}

/// What the rows have been through before this scan.
#[derive(Clone, PartialEq)]
pub enum RowSource {
    /// Nothing, so there may be blank rows, comments and repeated headers among them.
    File,
    /// A mapper, which has checked them and passed on only the data rows.
    Shuffled,
    /// A mapper that also kept only these columns, and padded any short row as it did so.
    Projected(Vec<usize>),
}

/// How a row's key is shown.
#[derive(Clone)]
pub enum Label {
    /// It is not shown, so the key itself will do.
    Key,
    /// As the row spells it, with the input's delimiter between its parts.
    AsWritten,
    /// As the first cells of a table's row. `is_whole_row` if no other cell follows.
    Cells { encoding: CellEncoding, is_whole_row: bool },
    /// As a [stretch](mrjoin_rows::template::Arrangement) for each part, which is one bare cell.
    Stretches(OutputFormat),
    /// It is not shown. The label has a stretch for each of these instead, and there is at least one.
    Operands(Vec<Operand>),
}

/// What a look-up needs of a row.
#[derive(Clone)]
pub enum Operand {
    /// One part of a key, spelled as it is in the whole key. `is_composite` if there are others.
    KeyPart {
        column: usize,
        key_type: KeyType,
        options: KeyOptions,
        is_composite: bool,
    },
    Position {
        column: usize,
        scale: Scale,
    },
}

/// What a row's value is.
#[derive(Clone)]
pub enum Payload {
    /// The whole row as written.
    Row,
    /// These columns as written, with the input's delimiter between them.
    Fields(Vec<Range<usize>>),
    /// These columns as finished cells of a table. No range is open.
    Cells { columns: Vec<Range<usize>>, encoding: CellEncoding },
    /// Several of those, each as a [stretch](mrjoin_rows::template::Arrangement).
    Stretches(Vec<Payload>),
}

/// What a row's order is, if the schema has a column for it.
#[derive(Clone, Copy, PartialEq)]
pub enum OrderEncoding {
    /// Any bytes that sort correctly as bytes.
    Bytes,
    /// Digits and letters, which may stand in a shuffle line and sort alike in the usual locales.
    Printable,
    /// Nothing of use. The rows will be parsed again, so a bad cell only has to be found now.
    CheckOnly,
}

impl Operand {
    pub(crate) fn column(&self) -> usize {
        let (Self::KeyPart { column, .. } | Self::Position { column, .. }) = *self;
        column
    }
}

impl Payload {
    fn columns(&self) -> Vec<Range<usize>> {
        match self {
            Self::Row => std::iter::once(0..OPEN).collect(),
            Self::Fields(columns) | Self::Cells { columns, .. } => columns.clone(),
            Self::Stretches(payloads) => payloads.iter().flat_map(Self::columns).collect(),
        }
    }
}

impl<'a> ScanSpec<'a> {
    /// For each row's key, and the whole row as its value. Rows get no label and no order.
    pub fn whole_rows(side: Side, layout: &'a Layout, key_options: &'a KeyOptions) -> Result<Self> {
        Ok(Self {
            side,
            has_sided_flags: true,
            layout,
            key_options,
            schema: layout.schema()?,
            filters: &[],
            source: RowSource::File,
            label: Label::Key,
            payload: Payload::Row,
            order_encoding: OrderEncoding::Bytes,
            fills_table: false,
        })
    }

    /// The type of each of the schema's columns, if the rows are typed.
    pub(crate) fn schema_types(&self) -> Option<Vec<CellType>> {
        let types = self.layout.types.as_ref()?;
        Some(match &self.source {
            RowSource::Projected(kept) => {
                kept.iter().map(|&at| types.get(at).cloned().unwrap_or(CellType::Unknown)).collect()
            }
            RowSource::File | RowSource::Shuffled => types.clone(),
        })
    }

    /// For each column, whether the scan looks at it.
    pub fn used_columns(&self) -> Vec<bool> {
        let mut used = vec![false; self.schema.width.unwrap_or(0)];
        let operands =
            if let Label::Operands(operands) = &self.label { &operands[..] } else { &[] };
        let columns = self.schema.key.iter().copied().chain(self.schema.order.map(|it| it.column));
        let columns = columns
            .chain(self.filters.iter().map(|it| it.column))
            .chain(operands.iter().map(Operand::column));
        for range in columns.map(|column| column..column + 1).chain(self.payload.columns()) {
            used.iter_mut().take(range.end).skip(range.start).for_each(|used| *used = true);
        }
        used
    }

    pub(crate) fn is_shuffled(&self) -> bool {
        self.source != RowSource::File
    }

    pub(crate) fn dialect(&self) -> Dialect {
        let dialect = &self.layout.dialect;
        if self.is_shuffled() { dialect.of_cut_rows() } else { dialect.clone() }
    }

    /// The fewest cells that a row may have, if short rows are padded.
    pub(crate) fn pads_from(&self) -> Option<usize> {
        self.layout.pads_from.filter(|_| !matches!(self.source, RowSource::Projected(_)))
    }

    pub(crate) fn splitter(&self) -> Result<Splitter> {
        let splitter = Splitter::new(&self.dialect(), self.layout.source_encoding()?);
        Ok(splitter.padding(self.pads_from(), self.schema.width))
    }

    /// The width that every row must have. Rows may differ if nothing refers to their columns by
    /// name or by number, apart from the key.
    pub(crate) fn exact_width(&self) -> Option<usize> {
        let Schema { names, width, selected, .. } = &self.schema;
        if self.fills_table {
            return Some(width.unwrap_or(0));
        }
        let has_selection = selected.as_ref().is_some_and(|ranges| !ranges.is_empty());
        let may_be_ragged = self.layout.is_lenient || !(names.is_some() || has_selection);
        if may_be_ragged { None } else { *width }
    }
}
