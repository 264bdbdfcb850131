//! Divides byte strings into ranges that a sample says are about equally full.

use mrjoin_rows::batch::BATCH_ROWS;
use mrjoin_rows::bytes::{Buffer, Piece};

use crate::scatter::PartitionFn;

pub const MAX_RANGES: usize = 1024;

pub struct Ranges {
    /// What the sampled strings all start with; the bounds are sort words taken after it.
    prefix: Buffer,
    /// Each is a sort word plus one, which leaves 0 for strings below the prefix. They are padded
    /// with a bound that nothing reaches, so that every search takes the same steps.
    bounds: Box<[u64; MAX_RANGES]>,
    count: usize,
}

impl Ranges {
    pub fn from_sample(sample: &[Vec<u8>], count: usize) -> Self {
        let mut prefix = sample.first().map_or(&[][..], Vec::as_slice);
        for string in sample {
            prefix = &prefix[..common_len(prefix, string)];
        }
        let words = sample.iter().map(|string| Piece::new(string).sort_word(prefix.len()));
        Self::from_words(prefix, words.collect(), count)
    }

    /// The largest word is always a bound, so that unequal words are never all in one range.
    pub fn from_words(prefix: &[u8], mut words: Vec<u64>, count: usize) -> Self {
        words.sort_unstable();
        let steps = count.min(words.len()).min(MAX_RANGES - 1);
        let mut bounds: Vec<_> =
            (1..=steps).map(|step| words[step * words.len() / steps - 1]).collect();
        // A frequent string gets a range of its own, which then needs no sorting.
        for at in (1..bounds.len()).rev() {
            if bounds[at] == bounds[at - 1] {
                bounds[at] += 1;
            }
        }
        bounds.dedup();
        let padded = std::array::from_fn(|at| bounds.get(at).map_or(u64::MAX, |word| word + 1));
        Self { prefix: prefix.into(), bounds: Box::new(padded), count: bounds.len() + 1 }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// How many leading bytes the strings of `range` are known to share.
    pub fn shared_len(&self, range: usize) -> usize {
        if range == 0 || range == self.count - 1 { 0 } else { self.prefix.len() }
    }

    /// The sort word plus one, or the least or greatest word for a string without the prefix.
    #[inline(always)]
    fn word(&self, string: Piece) -> u64 {
        let prefix = self.prefix.piece();
        if !prefix.is_empty() && !string.slice(0, prefix.len().min(string.len())).equals(prefix) {
            return if string.bytes() < prefix.bytes() { 0 } else { u64::MAX - 1 };
        }
        string.sort_word(prefix.len()) + 1
    }

    /// A binary search of the bounds. It takes each step for all words before the next step, so that
    /// no comparison waits for the one before.
    #[inline(always)]
    fn search(&self, words: &[u64], ranges: &mut [u32]) {
        ranges[..words.len()].fill(0);
        for level in (0..self.count.next_power_of_two().ilog2()).rev() {
            for (range, &word) in ranges.iter_mut().zip(words) {
                let next = *range + (1 << level);
                let is_reached = self.bounds[(next as usize - 1) % MAX_RANGES] <= word;
                *range = std::hint::select_unpredictable(is_reached, next, *range);
            }
        }
    }
}

impl PartitionFn for Ranges {
    #[inline(always)]
    fn buckets_of<'k>(&self, strings: impl Iterator<Item = Piece<'k>> + Clone, ranges: &mut [u32]) {
        let mut words = [0; BATCH_ROWS];
        let count = words.iter_mut().zip(strings).map(|(word, it)| *word = self.word(it)).count();
        self.search(&words[..count], ranges);
    }
}

/// How many leading bytes `a` and `b` share.
pub fn common_len(a: &[u8], b: &[u8]) -> usize {
    if b.starts_with(a) { a.len() } else { a.iter().zip(b).take_while(|(a, b)| a == b).count() }
}
