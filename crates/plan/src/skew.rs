//! The heaviest keys and the load on each reducer, from a sample.

use std::cmp::Reverse;
use std::collections::HashMap;

use mrjoin_rows::Result;
use mrjoin_rows::side::Side;
use mrjoin_rows::strings::excerpt;
use mrjoin_rows::units::{counted, grouped};

use crate::job::Job;
use crate::open::Table;
use crate::sample::visit_spread_keys;

const HEAVIEST: usize = 5;
const BAR_WIDTH: usize = 40;
const MAX_BARS: usize = 32;

pub struct Skew {
    side: Side,
    /// Each sampled key with its rows, the heaviest first.
    keys: Vec<(Vec<u8>, u64)>,
    rows: u64,
}

impl Skew {
    pub fn sample(job: &Job, side: Side, table: &Table) -> Result<Self> {
        let mut counts = HashMap::<Vec<u8>, u64>::new();
        visit_spread_keys(table, &job.key_options, &mut |key| {
            *counts.entry(key.to_vec()).or_default() += 1
        })?;
        let mut keys: Vec<_> = counts.into_iter().collect();
        keys.sort_by(|one, other| other.1.cmp(&one.1).then_with(|| one.0.cmp(&other.0)));
        Ok(Self { side, rows: keys.iter().map(|(_, rows)| rows).sum(), keys })
    }

    fn percent(&self, rows: u64) -> f64 {
        rows as f64 * 100.0 / self.rows.max(1) as f64
    }

    pub fn heaviest_keys(&self) -> Vec<String> {
        let title =
            format!("Heaviest keys, in a sample of {}:", counted(self.rows, self.side.singular()));
        let line = |(key, rows): &(Vec<u8>, u64)| {
            format!("  {:5.1}%  {}  ({})", self.percent(*rows), excerpt(key), grouped(*rows))
        };
        [title].into_iter().chain(self.keys.iter().take(HEAVIEST).map(line)).collect()
    }

    /// A bar for each of `reducers` reducers, or for the busiest of very many.
    pub fn load_chart(&self, reducers: usize, reducer_of: impl Fn(&[u8]) -> usize) -> Vec<String> {
        let mut loads: Vec<_> = (0..reducers).map(|reducer| (reducer, 0)).collect();
        self.keys.iter().for_each(|(key, rows)| loads[reducer_of(key)].1 += rows);
        loads.sort_by_key(|&(_, rows)| Reverse(rows));
        let most = loads.first().map_or(1, |&(_, rows)| rows.max(1));
        loads.truncate(MAX_BARS);
        loads.sort_unstable();
        let which =
            if reducers > MAX_BARS { format!("the busiest {MAX_BARS} of ") } else { String::new() };
        let title =
            format!("Load per reducer, for {which}{}:", counted(reducers as u64, "reducer"));
        let bar = |(reducer, rows): (usize, u64)| {
            let bar = "█".repeat((rows * BAR_WIDTH as u64).div_ceil(most) as usize);
            format!("  {reducer:>5}  {bar:<BAR_WIDTH$} {:5.1}%", self.percent(rows))
        };
        [title].into_iter().chain(loads.into_iter().map(bar)).collect()
    }
}
