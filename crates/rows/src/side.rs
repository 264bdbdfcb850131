//! The two sides of a join, and which of their rows each kind of join keeps.
//!
//! Job files, flags and messages call the left side the stations, and the right side the records.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    #[serde(rename = "stations")]
    Left,
    #[serde(rename = "records")]
    Right,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }

    /// `station` or `record`, as in the names of flags, columns and mappers.
    pub fn singular(self) -> &'static str {
        ["station", "record"][self as usize]
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}s", self.singular())
    }
}

/// One of something for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sides<T> {
    /// For the stations.
    #[serde(rename = "stations")]
    pub left: T,
    /// For the records.
    #[serde(rename = "records")]
    pub right: T,
}

impl<T> Sides<T> {
    pub fn new(mut make: impl FnMut(Side) -> T) -> Self {
        Self { left: make(Side::Left), right: make(Side::Right) }
    }

    pub fn try_new(mut make: impl FnMut(Side) -> Result<T>) -> Result<Self> {
        Ok(Self { left: make(Side::Left)?, right: make(Side::Right)? })
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, side: Side) -> &T {
        if side == Side::Left { &self.left } else { &self.right }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    #[inline(always)]
    fn index_mut(&mut self, side: Side) -> &mut T {
        if side == Side::Left { &mut self.left } else { &mut self.right }
    }
}

/// Which rows a join keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum JoinKind {
    /// Every pair of a station and a record with the same key
    #[default]
    Inner,
    /// The pairs, and stations that have no record
    Left,
    /// The pairs, and records that have no station
    Right,
    /// The pairs, and unmatched rows of both sides
    Full,
    /// Stations that have a record
    LeftSemi,
    /// Stations that have no record
    LeftAnti,
    /// Records that have a station
    RightSemi,
    /// Records that have no station
    RightAnti,
}

impl JoinKind {
    /// Every kind.
    pub const ALL: [Self; 8] = [
        Self::Inner,
        Self::Left,
        Self::Right,
        Self::Full,
        Self::LeftSemi,
        Self::LeftAnti,
        Self::RightSemi,
        Self::RightAnti,
    ];

    pub fn gives_pairs(self) -> bool {
        matches!(self, Self::Inner | Self::Left | Self::Right | Self::Full)
    }

    /// Whether a row of `side` is written on its own, given whether it has a match.
    pub fn keeps_alone(self, side: Side, matched: bool) -> bool {
        match (side, matched) {
            (Side::Left, true) => self == Self::LeftSemi,
            (Side::Right, true) => self == Self::RightSemi,
            (Side::Left, false) => matches!(self, Self::Left | Self::Full | Self::LeftAnti),
            (Side::Right, false) => matches!(self, Self::Right | Self::Full | Self::RightAnti),
        }
    }

    /// Whether the result depends on knowing, for each row of `side`, if it matched anywhere.
    pub fn ever_keeps_alone(self, side: Side) -> bool {
        self.keeps_alone(side, true) || self.keeps_alone(side, false)
    }

    /// Whether the output has columns of `side`.
    pub fn shows(self, side: Side) -> bool {
        self.gives_pairs() || self.ever_keeps_alone(side)
    }
}

impl fmt::Display for JoinKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // A formatter takes a variant as its name in job files.
        self.serialize(f)
    }
}
