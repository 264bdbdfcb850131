//! Large zeroed memory that costs nothing until it is touched.

use std::ops::{Deref, DerefMut};

use memmap2::{MmapMut, MmapOptions};
use mrjoin_rows::{Context, Result};

/// Unlike a heap allocation, it goes back to the system when dropped and can use huge pages.
pub struct Arena(MmapMut);

impl Arena {
    pub fn new(len: usize) -> Result<Self> {
        let map = MmapOptions::new().len(len.max(1)).no_reserve_swap().map_anon();
        let map = map.with_context(|| format!("cannot reserve {len} bytes; lower --memory"))?;
        // Only advice: a kernel without huge pages refuses it.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self(map))
    }
}

impl Deref for Arena {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Arena {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}
