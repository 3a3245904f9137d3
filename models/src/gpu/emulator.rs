//! A card for the tests: the kernels' own source, compiled for the host with `kernels/emulator.h`.

use std::collections::HashMap;
use std::ffi::c_void;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};

use candle_core::{DType, Device, Tensor};
use half::f16;
use libloading::Library;

use super::card::{Address, Card, Gemm, Launch};
use crate::{Error, Result};

static KERNELS: LazyLock<Library> = LazyLock::new(|| {
    let library = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/gpu/kernels/kernels.cu");
    let mut compiler = Command::new("c++");
    compiler
        .args("-std=c++17 -O1 -fno-strict-aliasing -Wall -Wextra -Werror -shared -fPIC -x c++".split(' '));
    #[cfg(target_arch = "x86_64")]
    compiler.args(is_x86_feature_detected!("f16c").then_some("-mf16c"));
    let status =
        compiler.args([source, "-o"]).arg(&library).status().expect("these tests need g++ 12 or later");
    assert!(status.success(), "the kernels do not compile for the host");
    // SAFETY: the library was just built from our own source.
    unsafe { Library::new(&*library) }.unwrap()
});

/// All bits set: a NaN in each type, so that a value which was never written shows.
const POISON: u128 = u128::MAX;
/// After each allocation, to catch a write past its end.
const GUARD_WORDS: usize = 256;

pub struct Emulator {
    pub total_bytes: u64,
    /// Kernels whose names start with this do nothing.
    pub broken: Option<&'static str>,
    allocations: Mutex<HashMap<Address, Vec<u128>>>,
}

impl Emulator {
    pub fn card(total_bytes: u64, broken: Option<&'static str>) -> Arc<dyn Card> {
        Arc::new(Self { total_bytes, broken, allocations: Mutex::default() })
    }
}

impl Card for Emulator {
    /// Enough that small products and short sequences are split.
    fn multiprocessors(&self) -> usize {
        6
    }

    fn free_bytes(&self) -> Result<u64> {
        let words: usize = self.allocations.lock().unwrap().values().map(Vec::len).sum();
        Ok(self.total_bytes - 16 * words as u64)
    }

    fn portable_device(&self) -> Result<Device> {
        Ok(Device::Cpu)
    }

    fn allocate(&self, len: usize) -> Result<Address> {
        let mut memory = vec![POISON; len.div_ceil(16) + GUARD_WORDS];
        assert!(16 * memory.len() as u64 <= self.free_bytes()?, "the card is full");
        let address = memory.as_mut_ptr() as Address;
        self.allocations.lock().unwrap().insert(address, memory);
        Ok(address)
    }

    unsafe fn free(&self, address: Address) {
        let memory = self.allocations.lock().unwrap().remove(&address).expect("a live allocation");
        assert!(memory.ends_with(&[POISON; GUARD_WORDS]), "a kernel wrote past the end of a buffer");
    }

    unsafe fn write(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise, and addresses are the host's own.
        unsafe { self.copy(to, from.as_ptr() as Address, from.len()) }
    }

    unsafe fn read(&self, to: &mut [u8], from: Address) -> Result<()> {
        // SAFETY: the caller's promise, and addresses are the host's own.
        unsafe { self.copy(to.as_mut_ptr() as Address, from, to.len()) }
    }

    unsafe fn copy(&self, to: Address, from: Address, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { std::ptr::copy(from as *const u8, to as *mut u8, len) };
        Ok(())
    }

    unsafe fn zero(&self, to: Address, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { std::ptr::write_bytes(to as *mut u8, 0, len) };
        Ok(())
    }

    unsafe fn gemm(&self, gemm: Gemm) -> Result<()> {
        let matrix = |address: Address, rows: usize| {
            // SAFETY: the caller's promise.
            let values = unsafe { std::slice::from_raw_parts(address as *const f16, rows * gemm.columns) };
            Tensor::from_slice(values, (rows, gemm.columns), &Device::Cpu)?.to_dtype(DType::F32)
        };
        let product = matrix(gemm.x, gemm.rows)?.matmul(&matrix(gemm.weights, gemm.outputs)?.t()?)?;
        for (row, sums) in product.to_vec2::<f32>()?.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe {
                self.write(gemm.out + (4 * row * gemm.out_stride) as Address, bytemuck::cast_slice(sums))
            }?;
        }
        Ok(())
    }

    unsafe fn launch_raw(
        &self,
        kernel: &str,
        launch: Launch,
        arguments: *const c_void,
        len: usize,
    ) -> Result<()> {
        type Entry = unsafe extern "C" fn(&Launch, *const c_void, usize) -> bool;
        let is_broken = self.broken.is_some_and(|broken| kernel.starts_with(broken));
        // SAFETY: `KERNEL` gives each entry this signature; the rest is the caller's promise.
        let has_run = is_broken || unsafe { KERNELS.get::<Entry>(kernel).unwrap()(&launch, arguments, len) };
        has_run
            .then_some(())
            .ok_or_else(|| Error::Compute(format!("a card would refuse this launch of {kernel}")))
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}
