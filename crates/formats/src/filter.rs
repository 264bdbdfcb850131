//! Conditions that keep some of an input's rows out of a join.

use std::cmp::Ordering;
use std::fmt;

use mrjoin_rows::strings::Text;
use serde::{Deserialize, Serialize};

use crate::text::key::KeyType;

/// Keeps the rows whose cell in `column` compares with `value` in a certain way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// Counted from 0.
    pub column: usize,
    pub comparison: Comparison,
    /// In the one spelling of its type. If it is empty, it stands for the missing values.
    pub value: Text,
    /// Cells are read as the parts of a key are: as text, numbers or dates.
    pub cell_type: KeyType,
}

/// How a cell must compare with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    /// `=`
    #[serde(rename = "=")]
    Equal,
    /// `!=`
    #[serde(rename = "!=")]
    NotEqual,
    /// `<`
    #[serde(rename = "<")]
    Less,
    /// `<=`
    #[serde(rename = "<=")]
    LessOrEqual,
    /// `>`
    #[serde(rename = ">")]
    Greater,
    /// `>=`
    #[serde(rename = ">=")]
    GreaterOrEqual,
}

impl Comparison {
    /// Whether it holds for a cell that is in this `order` to the value.
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["=", "!=", "<", "<=", ">", ">="][*self as usize])
    }
}
