//! Divides files among tasks that read files themselves.

use std::ops::Range;

/// An input's stored size, and whether it can be read in ranges.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub size: u64,
    pub splittable: bool,
    /// About how many bytes of rows each stored byte holds.
    pub expansion: u64,
}

impl Extent {
    pub(crate) fn weight(&self) -> u64 {
        self.size * self.expansion
    }
}

/// A byte range of the input with this index.
pub(crate) type ExtentRange = (usize, Range<u64>);

/// Cuts the inputs, in their order, into at most `shares` runs of about equal weight.
///
/// Small files share a run, large plain ones are cut, and no range is empty. A cut keeps `margin`
/// bytes from a file's start, so that titles and header lie in the first range.
pub(crate) fn divide(extents: &[Extent], shares: u64, margin: u64) -> Vec<Vec<ExtentRange>> {
    let total: u64 = extents.iter().map(Extent::weight).sum();
    let share = total.div_ceil(shares.max(1)).max(1);
    let (mut runs, mut run, mut room) = (Vec::new(), Vec::new(), share);
    for (index, extent) in extents.iter().enumerate() {
        let mut start = 0;
        while start < extent.size {
            let cut = if extent.splittable { (start + room).max(margin) } else { extent.size };
            let end = cut.min(extent.size);
            run.push((index, start..end));
            room = room.saturating_sub((end - start) * extent.expansion);
            start = end;
            if room == 0 {
                runs.push(std::mem::take(&mut run));
                room = share;
            }
        }
    }
    if !run.is_empty() || runs.is_empty() {
        runs.push(run);
    }
    runs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn plain(size: u64) -> Extent {
        Extent { size, splittable: true, expansion: 1 }
    }

    #[test]
    fn small_files_share_a_run_and_compressed_ones_stay_whole() {
        let gzip = Extent { size: 30, splittable: false, expansion: 4 };
        let runs = divide(&[plain(10), plain(0), plain(170), gzip], 3, 0);
        assert_eq!(runs, [vec![(0, 0..10), (2, 0..90)], vec![(2, 90..170), (3, 0..30)]]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_byte_is_dealt_once(
            files in prop::collection::vec((0..500u64, any::<bool>()), 0..8),
            shares in 1..20u64,
            margin in 0..50u64,
        ) {
            let extent = |&(size, splittable)| Extent { splittable, ..plain(size) };
            let runs = divide(&files.iter().map(extent).collect::<Vec<_>>(), shares, margin);
            prop_assert!((1..=shares).contains(&(runs.len() as u64)));
            let mut reached = vec![0; files.len()];
            for (index, range) in runs.into_iter().flatten() {
                prop_assert!(range.start == reached[index] && !range.is_empty());
                prop_assert!(range.start == 0 || (files[index].1 && range.start >= margin));
                reached[index] = range.end;
            }
            prop_assert!(reached.into_iter().eq(files.iter().map(|file| file.0)));
        }
    }
}
