//! Large zeroed memory that costs nothing until it is touched.

use memmap2::{MmapMut, MmapOptions};
use mrjoin_rows::{Context, Result};

/// Unlike a heap allocation, it goes back to the system when dropped and can use huge pages.
pub type Arena = MmapMut;

pub fn reserve(len: usize) -> Result<Arena> {
    let map = MmapOptions::new().len(len.max(1)).no_reserve_swap().map_anon();
    let map = map.with_context(|| format!("cannot reserve {len} bytes; lower --memory"))?;
    // Only advice: a kernel without huge pages refuses it.
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Ok(map)
}
