//! What the operations need of a card, and memory on one. The tests supply a card that runs on the host.

use std::ffi::c_void;
use std::sync::Arc;

use bytemuck::Pod;

use crate::Result;

/// Of a byte on the card; 0 is null.
pub type Address = u64;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block_threads: u32,
    pub shared_bytes: u32,
}

impl Launch {
    pub fn new(grid: [usize; 3], block_threads: usize) -> Self {
        Self { grid: grid.map(|blocks| blocks as u32), block_threads: block_threads as u32, shared_bytes: 0 }
    }
}

/// `out[row][output] = x[row] . weights[output]`, from F16 to F32.
#[cfg_attr(not(any(test, feature = "cuda-driver")), expect(dead_code, reason = "only a card reads it"))]
pub struct Gemm {
    pub weights: Address,
    pub x: Address,
    pub out: Address,
    pub rows: usize,
    pub outputs: usize,
    pub columns: usize,
    /// From one row of `out` to the next.
    pub out_stride: usize,
}

/// Work is queued, and runs in order.
///
/// The unsafe methods need each address to lie in a live allocation, with all that is read or written through it.
pub trait Card: Send + Sync {
    fn multiprocessors(&self) -> usize;
    fn free_bytes(&self) -> Result<u64>;
    /// The same card, for the portable operations.
    fn portable_device(&self) -> Result<candle_core::Device>;
    fn allocate(&self, len: usize) -> Result<Address>;
    /// Waits for the queued work first.
    unsafe fn free(&self, address: Address);
    unsafe fn write(&self, to: Address, from: &[u8]) -> Result<()>;
    /// Waits for the queued work first.
    unsafe fn read(&self, to: &mut [u8], from: Address) -> Result<()>;
    unsafe fn copy(&self, to: Address, from: Address, len: usize) -> Result<()>;
    unsafe fn zero(&self, to: Address, len: usize) -> Result<()>;
    unsafe fn gemm(&self, gemm: Gemm) -> Result<()>;
    /// `arguments` points to the `len` bytes of the kernel's own struct.
    unsafe fn launch_raw(
        &self,
        kernel: &str,
        launch: Launch,
        arguments: *const c_void,
        len: usize,
    ) -> Result<()>;
    fn wait(&self) -> Result<()>;
}

impl dyn Card {
    /// # Safety
    /// `A` is the twin of the kernel's struct, and its addresses are valid for all that the launch touches.
    pub unsafe fn launch<A>(&self, kernel: &str, launch: Launch, arguments: A) -> Result<()> {
        // SAFETY: the caller's promise; the arguments are copied before this returns.
        unsafe { self.launch_raw(kernel, launch, (&raw const arguments).cast(), size_of::<A>()) }
    }
}

pub struct Buffer {
    card: Arc<dyn Card>,
    address: Address,
    len: usize,
}

impl Buffer {
    pub fn new(card: &Arc<dyn Card>, len: usize) -> Result<Self> {
        Ok(Self { card: card.clone(), address: card.allocate(len.max(1))?, len })
    }

    pub fn zeroed(card: &Arc<dyn Card>, len: usize) -> Result<Self> {
        let buffer = Self::new(card, len)?;
        // SAFETY: exactly the new allocation.
        unsafe { card.zero(buffer.address, len) }?;
        Ok(buffer)
    }

    pub fn holding<T: Pod>(card: &Arc<dyn Card>, values: &[T]) -> Result<Self> {
        let buffer = Self::new(card, size_of_val(values))?;
        buffer.write(values)?;
        Ok(buffer)
    }

    pub fn address(&self) -> Address {
        self.address
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn write<T: Pod>(&self, values: &[T]) -> Result<()> {
        assert!(size_of_val(values) <= self.len);
        // SAFETY: within the allocation, by the assertion.
        unsafe { self.card.write(self.address, bytemuck::cast_slice(values)) }
    }

    /// Replaces `values` by the first `len` of the buffer.
    pub fn read<T: Pod>(&self, len: usize, values: &mut Vec<T>) -> Result<()> {
        assert!(len * size_of::<T>() <= self.len);
        values.resize(len, T::zeroed());
        // SAFETY: within the allocation, by the assertion.
        unsafe { self.card.read(bytemuck::cast_slice_mut(values), self.address) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the allocation is this buffer's alone.
        unsafe { self.card.free(self.address) }
    }
}

/// A buffer that grows to the largest size asked of it. It starts as zeros, and again whenever it grows.
#[derive(Default)]
pub struct Scratch(Option<Buffer>);

impl Scratch {
    pub fn reserve(&mut self, card: &Arc<dyn Card>, len: usize) -> Result<&Buffer> {
        if self.0.as_ref().is_none_or(|buffer| buffer.len < len) {
            // The old one goes first, so that both need not fit. Growing stalls the card, so it overshoots.
            self.0 = None;
            self.0 = Some(Buffer::zeroed(card, len + len / 8)?);
        }
        Ok(self.buffer())
    }

    pub fn buffer(&self) -> &Buffer {
        self.0.as_ref().expect("the decoder writes a buffer before it reads it")
    }
}
