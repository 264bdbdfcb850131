//! Large zeroed memory that costs nothing until it is touched.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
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

/// A zeroed slice in an [`Arena`]. With huge pages, random reads of a large one take half the time.
pub struct Array<T> {
    memory: Arena,
    len: usize,
    items: PhantomData<T>,
}

impl<T: Pod> Array<T> {
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self { memory: reserve(len * size_of::<T>())?, len, items: PhantomData })
    }
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Array<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.memory[..self.len * size_of::<T>()])
    }
}
