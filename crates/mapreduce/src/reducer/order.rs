//! Checks the order of the reducer's lines, so that a wrong sort is an error and never loses rows.

use std::collections::HashMap;

use mrjoin_rows::bytes::{Buffer, Piece};
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::{Result, ensure};

pub const SORT_REMEDY: &str =
    "Sort with `LC_ALL=C sort`; on Hadoop, add -D stream.num.map.output.key.fields=2";

/// Follows the keys of the lines, as the lines spell them.
#[derive(Default)]
pub struct KeyOrder {
    /// Whether the output must be in byte order, and so the input too.
    is_strict: bool,
    /// The key that was checked last.
    previous: Buffer,
    largest: Buffer,
    /// The least key that may still come. The stations of smaller ones are gone.
    floor: Buffer,
}

impl KeyOrder {
    pub fn new(is_strict: bool) -> Self {
        Self { is_strict, ..Self::default() }
    }

    pub fn largest(&self) -> &[u8] {
        self.largest.bytes()
    }

    /// Takes the next key. True if it is larger than all before it, and so has not been seen.
    #[inline]
    pub fn advance(&mut self, key: Piece) -> Result<bool> {
        if key.equals(self.previous.piece()) {
            return Ok(false);
        }
        set(&mut self.previous, key);
        if key.bytes() > self.largest() {
            set(&mut self.largest, key);
            return Ok(true);
        }
        ensure!(
            !self.is_strict || key.bytes() == self.largest(),
            "the input is out of order: the key {} comes after {}, and --sorted needs byte order. {SORT_REMEDY}",
            excerpt(key.bytes()),
            excerpt(self.largest())
        );
        // An empty key matches nothing, so it needs no stations.
        ensure!(
            key.bytes() >= self.floor.bytes() || key.is_empty(),
            "the input is out of order: the key {} comes after {}, and the stations before it are no longer held. {SORT_REMEDY}",
            excerpt(key.bytes()),
            excerpt(self.floor.bytes())
        );
        Ok(false)
    }

    /// Refuses from now on any key below the largest so far.
    pub fn raise_floor(&mut self) {
        set(&mut self.floor, self.largest.piece());
        // The next line must meet the new floor even if it continues a smaller key.
        set(&mut self.previous, self.largest.piece());
    }
}

#[inline(always)]
fn set(buffer: &mut Buffer, key: Piece) {
    buffer.clear();
    buffer.push([key]);
}

/// Checks that each key's records come in the order of their third field.
#[derive(Default)]
pub struct RecordOrder {
    /// The key and the order of the last record.
    key: Vec<u8>,
    order: Vec<u8>,
    /// The last order of each earlier key, whose lines may resume.
    others: HashMap<Vec<u8>, Vec<u8>>,
    /// About how much memory `others` takes.
    pub size: usize,
}

impl RecordOrder {
    pub fn check(&mut self, key: &[u8], order: &[u8]) -> Result<()> {
        if key != self.key {
            let resumed = self.others.remove(key);
            if resumed.is_none() {
                self.size += key.len() + order.len() + 128;
            }
            let last = std::mem::replace(&mut self.order, resumed.unwrap_or_default());
            self.others.insert(std::mem::replace(&mut self.key, key.to_vec()), last);
        }
        ensure!(
            *order >= *self.order || key.is_empty(),
            "the records of the key {} are not in the order of --order-by. Sort with `LC_ALL=C sort`; on Hadoop, add -D stream.num.map.output.key.fields=3",
            excerpt(key)
        );
        self.order.clear();
        self.order.extend(order);
        Ok(())
    }

    pub fn forget_others(&mut self) {
        self.others.clear();
        self.size = 0;
    }
}
