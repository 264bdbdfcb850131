//! The types of the columns in Parquet, ORC, Avro and JSON lines.
//!
//! Between its reader and its sink, a typed row is a row of CSV. A null is an empty field, and an
//! empty string is `""`. A nested value is JSON, and any other is spelled as DuckDB reads it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::key::KeyType;
use crate::text::key::date::DateFormat;
use crate::text::key::number::Point;
use crate::text::options::KeyKind;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CellType {
    /// Nothing but nulls has been seen.
    Unknown,
    Boolean,
    Integer {
        bits: u8,
        is_signed: bool,
    },
    Float {
        bits: u8,
    },
    /// A number from JSON, with the digits that it was written with.
    Number,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    /// These two have this many digits after the second: 3, 6 or 9.
    Time {
        digits: u8,
    },
    Timestamp {
        digits: u8,
        is_utc: bool,
    },
    String,
    Binary,
    Uuid,
    /// Any JSON value, as it was written.
    Json,
    List(Box<Self>),
    Struct(Vec<(String, Self)>),
    Map(Box<Self>, Box<Self>),
    /// It can only be left out.
    Unsupported(String),
}

impl CellType {
    pub const INT64: Self = Self::Integer { bits: 64, is_signed: true };

    pub fn is_number(&self) -> bool {
        matches!(
            self,
            Self::Integer { .. } | Self::Float { .. } | Self::Number | Self::Decimal { .. }
        )
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Json | Self::List(_) | Self::Struct(_) | Self::Map(..))
    }

    /// Whether JSON has the text of a `cell` as it is, and not as a string. It has no NaN.
    #[inline(always)]
    pub fn is_bare_in_json(&self, cell: &[u8]) -> bool {
        match self {
            Self::Float { .. } | Self::Number => cell.last().is_some_and(u8::is_ascii_digit),
            Self::Json => memchr::memchr2(b'\n', b'\r', cell).is_none(),
            _ => self.is_number() || self.is_nested() || *self == Self::Boolean,
        }
    }

    /// How a key of this type meets any other spelling of its values.
    pub fn key_kind(&self) -> Option<KeyKind> {
        match self {
            Self::Date | Self::Timestamp { .. } => Some(KeyKind::Date),
            _ => self.is_number().then_some(KeyKind::Number),
        }
    }

    /// How a key of this type is read, beside one that is spelled alike.
    pub fn key_type(&self) -> KeyType {
        match self {
            Self::Integer { .. } => KeyType::Integers,
            Self::Date => KeyType::Figures,
            Self::Timestamp { .. } => KeyType::Date(DateFormat::Plain),
            _ if self.is_number() => KeyType::Number(Point::Dot),
            _ => KeyType::Words,
        }
    }

    /// Whether equal values of this type and of `other` are sure to have the same text.
    pub fn spells_like(&self, other: &Self) -> bool {
        matches!(
            (self, other),
            (Self::Integer { .. }, Self::Integer { .. }) | (Self::Date, Self::Date)
        )
    }

    /// The narrowest type that holds the values of this one and of `other`.
    pub fn widen(&self, other: &Self) -> Self {
        use CellType::*;
        match (self, other) {
            _ if self == other => self.clone(),
            (Unknown, wider)
            | (wider, Unknown)
            | (wider @ Unsupported(_), _)
            | (_, wider @ Unsupported(_)) => wider.clone(),
            (&Integer { bits, is_signed }, &Integer { bits: theirs, is_signed: also })
                if is_signed == also =>
            {
                Integer { bits: bits.max(theirs), is_signed }
            }
            (&Integer { bits, .. }, &Integer { bits: theirs, .. }) if bits.max(theirs) < 64 => {
                Self::INT64
            }
            _ if let (Some(own), Some(theirs)) = (self.digits(), other.digits()) => {
                let (whole, scale) = (own.0.max(theirs.0), own.1.max(theirs.1));
                if whole + scale <= 38 {
                    Decimal { precision: whole + scale, scale }
                } else {
                    String
                }
            }
            (Number, number) | (number, Number) if number.is_number() => Number,
            _ if self.is_number() && other.is_number() => Float { bits: 64 },
            (&Time { digits }, &Time { digits: theirs }) => Time { digits: digits.max(theirs) },
            (&Timestamp { digits, is_utc }, &Timestamp { digits: theirs, is_utc: also })
                if is_utc == also =>
            {
                Timestamp { digits: digits.max(theirs), is_utc }
            }
            (List(own), List(theirs)) => List(own.widen(theirs).into()),
            (Map(key, value), Map(their_key, theirs)) => {
                Map(key.widen(their_key).into(), value.widen(theirs).into())
            }
            (Struct(own), Struct(theirs)) => {
                let mut fields = own.clone();
                for (name, cell_type) in theirs {
                    match fields.iter_mut().find(|(known, _)| known == name) {
                        Some((_, known)) => *known = known.widen(cell_type),
                        None => fields.push((name.clone(), cell_type.clone())),
                    }
                }
                Struct(fields)
            }
            _ => String,
        }
    }

    /// How many digits an exact number has before its point, and after.
    fn digits(&self) -> Option<(u8, u8)> {
        match *self {
            Self::Integer { bits, .. } => Some((bits / 8 * 5 / 2 + 1, 0)),
            Self::Decimal { precision, scale } => Some((precision.saturating_sub(scale), scale)),
            _ => None,
        }
    }
}

impl fmt::Display for CellType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer { bits, is_signed } => {
                write!(f, "{}int{bits}", if *is_signed { "" } else { "u" })
            }
            Self::Float { bits } => write!(f, "float{bits}"),
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::Time { .. } => f.write_str("time"),
            Self::Timestamp { is_utc, .. } => {
                f.write_str(if *is_utc { "timestamp in UTC" } else { "timestamp" })
            }
            Self::List(item) => write!(f, "list of {item}"),
            Self::Struct(_) => f.write_str("struct"),
            Self::Map(key, value) => write!(f, "map from {key} to {value}"),
            Self::Unsupported(name) => f.write_str(name),
            plain => plain.serialize(f),
        }
    }
}
