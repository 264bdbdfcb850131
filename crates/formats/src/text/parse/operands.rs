//! Makes the labels of an enrichment, which hold the key parts and positions that look-ups need.

use mrjoin_rows::bytes::{Buffer, Piece, Span};
use mrjoin_rows::position::{Position, push_position};
use mrjoin_rows::schema::Schema;
use mrjoin_rows::strings::Text;
use mrjoin_rows::template::{Stretch, push_stretches};
use mrjoin_rows::{Result, ok};

use super::fault::Fault;
use super::key::{KeyMaker, NULL_KEY, part};
use crate::text::fields::Splitter;
use crate::text::key::scale::Scale;
use crate::text::key::{KeyType, normal};
use crate::text::layout::Layout;
use crate::text::select::Selector;
use crate::text::spec::{Label, Operand, ScanSpec};

pub struct OperandMaker {
    makers: Vec<Maker>,
    /// How many of a row's fields they look at.
    pub field_limit: usize,
    ends: Vec<u32>,
}

enum Maker {
    KeyPart(Box<KeyMaker>),
    Position(Box<PositionReader>),
}

impl OperandMaker {
    /// None if the label has no operands.
    pub fn new(spec: &ScanSpec, splitter: &Splitter) -> Option<Self> {
        let Label::Operands(operands) = &spec.label else { return None };
        let maker = |operand: &Operand| match operand {
            Operand::KeyPart { column, key_type, options, is_composite } => {
                let spec = ScanSpec {
                    layout: &Layout {
                        key: Selector::of(&[*column]),
                        key_types: vec![key_type.clone()],
                        ..spec.layout.clone()
                    },
                    key_options: options,
                    schema: Schema { key: vec![*column], ..Schema::default() },
                    ..spec.clone()
                };
                Maker::KeyPart(Box::new(KeyMaker::for_part(&spec, splitter.clone(), *is_composite)))
            }
            Operand::Position { column, scale } => Maker::Position(Box::new(PositionReader {
                column: *column,
                scale: scale.clone(),
                nulls: KeyType::Figures.nulls(spec.layout.nulls.as_deref()),
                has_own_nulls: spec.layout.nulls.is_some(),
                splitter: splitter.clone(),
                unquoted: Buffer::default(),
            })),
        };
        Some(Self {
            makers: operands.iter().map(maker).collect(),
            field_limit: operands.iter().map(Operand::column).max()? + 1,
            ends: vec![0; operands.len()],
        })
    }

    /// Appends the label of the row with these `fields`, unless the row is malformed.
    #[inline(always)]
    pub fn push(
        &mut self,
        base: &[u8],
        fields: &[Span],
        out: &mut Buffer,
    ) -> Result<Result<Span, Fault>> {
        let start = out.len();
        for (maker, end) in self.makers.iter_mut().zip(&mut self.ends) {
            match maker {
                Maker::KeyPart(maker) if let Some(part) = maker.plain_part(base, fields) => {
                    out.push([part])
                }
                Maker::KeyPart(maker) => {
                    if maker.push(base, fields, out)?.is_none() {
                        return ok(Err(Fault::NotADate));
                    }
                }
                Maker::Position(reader) => match reader.read(base, fields) {
                    Ok(position) => push_position(position, out),
                    Err(fault) => return ok(Err(fault)),
                },
            }
            *end = (out.len() - start) as u32;
        }
        Stretch::push_ends(&self.ends, out);
        Ok(Ok(out.since(start)))
    }
}

/// The label of a row whose cells are all missing.
pub fn missing_operands(operands: &[Operand]) -> Buffer {
    let stretch = |operand: &Operand| match operand {
        Operand::KeyPart { options, .. } if options.nulls_equal => Piece::new(NULL_KEY),
        _ => Piece::EMPTY,
    };
    let mut label = Buffer::default();
    push_stretches(operands.iter().map(stretch), &mut label);
    label
}

struct PositionReader {
    column: usize,
    scale: Scale,
    nulls: Vec<Text>,
    /// Whether a missing value may look like a position, as `-999` does.
    has_own_nulls: bool,
    splitter: Splitter,
    unquoted: Buffer,
}

impl PositionReader {
    #[inline(always)]
    fn read(&mut self, base: &[u8], fields: &[Span]) -> Result<Option<Position>, Fault> {
        let cell = part(base, fields[self.column], &self.splitter, &mut self.unquoted).bytes();
        if !self.has_own_nulls
            && let Some(position) = self.scale.usual_position(cell)
        {
            return Ok(Some(position));
        }
        let cell = normal(cell);
        if cell.is_empty() || self.nulls.iter().any(|null| **null == *cell) {
            return Ok(None);
        }
        self.scale
            .position(&cell)
            .map(Some)
            .ok_or(Fault::OffScale(self.column, self.scale.wanted()))
    }
}
