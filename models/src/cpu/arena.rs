//! One run of huge pages for all weights, so that streaming them takes few address translations.

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{MmapMut, MmapRaw};

use super::simd::CACHE_LINE;

/// Takes memory only where it is written, and in huge pages where the system has them.
pub fn reserve(bytes: usize) -> std::io::Result<MmapMut> {
    let memory = MmapMut::map_anon(bytes)?;
    // Only a hint: without huge pages all is as right, and a little slower.
    #[cfg(target_os = "linux")]
    memory.advise(memmap2::Advice::HugePage).ok();
    Ok(memory)
}

pub struct Arena {
    memory: Arc<MmapRaw>,
    used: AtomicUsize,
}

impl Arena {
    pub fn new(bytes: usize) -> std::io::Result<Self> {
        Ok(Self { memory: Arc::new(reserve(bytes)?.into()), used: AtomicUsize::new(0) })
    }

    /// # Panics
    /// If the arena is full.
    pub fn slice<T: Copy>(&self, len: usize, item: impl Fn(usize) -> T) -> ArenaSlice<T> {
        const { assert!(align_of::<T>() <= CACHE_LINE) };
        let bytes = (len * size_of::<T>()).next_multiple_of(CACHE_LINE);
        let offset = self.used.fetch_add(bytes, Ordering::Relaxed);
        assert!(offset + bytes <= self.memory.len(), "the arena was sized for all weights");
        // SAFETY: a map starts on a page, so the items are aligned; they are within it, and no other slice has them.
        let start = unsafe {
            let start = NonNull::new_unchecked(self.memory.as_mut_ptr().add(offset).cast::<T>());
            (0..len).for_each(|index| start.add(index).write(item(index)));
            start
        };
        ArenaSlice { items: NonNull::slice_from_raw_parts(start, len), _memory: self.memory.clone() }
    }
}

pub struct ArenaSlice<T> {
    items: NonNull<[T]>,
    _memory: Arc<MmapRaw>,
}

// SAFETY: it gives only shared access to its items, as an `Arc<[T]>` does.
unsafe impl<T: Sync> Send for ArenaSlice<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for ArenaSlice<T> {}

impl<T> Deref for ArenaSlice<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the items were written once, and the map lives as long as this does.
        unsafe { self.items.as_ref() }
    }
}
