//! Rules out files and row groups in which a scan's filters would keep no row.

use mrjoin_rows::Result;

use crate::filter::Filter;
use crate::partitions::Partitions;
use crate::text::parse::{CellTest, ScanSpec};

pub struct Pruner {
    pub tests: Vec<(Filter, CellTest)>,
    width: usize,
}

impl Pruner {
    pub fn new(spec: &ScanSpec) -> Result<Self> {
        let tests = spec.filters.iter().map(|it| Ok((it.clone(), CellTest::new(it, spec.layout)?)));
        Ok(Self { tests: tests.collect::<Result<_>>()?, width: spec.layout.width.unwrap_or(0) })
    }

    /// Whether the folders of `file`, which are the table's last columns, pass the filters.
    pub fn keeps_partition(&mut self, partitions: &Partitions, file: &str) -> bool {
        let first = self.width.saturating_sub(partitions.names.len());
        self.tests.iter_mut().all(|(filter, test)| {
            let value =
                filter.column.checked_sub(first).and_then(|at| partitions.of_file(file).nth(at));
            value
                .map(|it| it.map_or(&[][..], |it| it))
                .is_none_or(|value| test.may_keep(value, value))
        })
    }
}
