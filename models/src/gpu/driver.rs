//! A real card, through the CUDA driver and cuBLAS.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::sync::{Arc, Mutex};

use cudarc::cublas::{self, CudaBlas};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use super::card::{Address, Card, Gemm, Launch};
use crate::{Error, Result};

/// The driver wants a module aligned.
#[repr(C, align(16))]
struct Aligned<Bytes: ?Sized>(Bytes);

static MODULE: &Aligned<[u8]> = &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/kernels.fatbin")));

struct Driver {
    context: Arc<CudaContext>,
    stream: Arc<CudaStream>,
    blas: CudaBlas,
    module: sys::CUmodule,
    functions: Mutex<HashMap<String, sys::CUfunction>>,
    multiprocessors: usize,
}

// SAFETY: the handles belong to the context, not to a thread, and each call binds the context first.
unsafe impl Send for Driver {}
// SAFETY: as above; the driver's calls are thread-safe, and one model alone uses the cuBLAS handle.
unsafe impl Sync for Driver {}

fn cannot_open(ordinal: usize, cause: impl std::fmt::Display) -> Error {
    Error::Device(format!("cannot open cuda:{ordinal} ({cause}); check `nvidia-smi`, or use `--device cpu`"))
}

fn describe(error: DriverError) -> String {
    error.error_string().map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into_owned())
}

/// Also refuses a card that is too old. It starts no context, and so is quick.
pub fn total_bytes(ordinal: usize) -> Result<u64> {
    let ask = || -> Result<_, DriverError> {
        result::init()?;
        let device = result::device::get(ordinal.try_into().unwrap_or(i32::MAX))?;
        let major = Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
        // SAFETY: the driver gave this device.
        unsafe { Ok((result::device::get_attribute(device, major)?, result::device::total_mem(device)?)) }
    };
    match ask().map_err(|error| cannot_open(ordinal, describe(error)))? {
        (8.., bytes) => Ok(bytes as u64),
        (major, _) => {
            Err(cannot_open(ordinal, format!("it has compute capability {major}, and 8 is the least")))
        }
    }
}

pub fn open(ordinal: usize) -> Result<Arc<dyn Card>> {
    total_bytes(ordinal)?;
    let fail = |error| cannot_open(ordinal, describe(error));
    let context = CudaContext::new(ordinal).map_err(fail)?;
    let stream = context.new_stream().map_err(fail)?;
    let multiprocessors =
        context.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).map_err(fail)?;
    Ok(Arc::new(Driver {
        blas: CudaBlas::new(stream.clone()).map_err(|error| cannot_open(ordinal, error))?,
        // SAFETY: nvcc made the image, and the new context is current.
        module: unsafe { result::module::load_data(MODULE.0.as_ptr().cast()) }.map_err(fail)?,
        functions: Mutex::default(),
        multiprocessors: multiprocessors as usize,
        context,
        stream,
    }))
}

impl Driver {
    fn call<T>(&self, what: &str, call: impl FnOnce(sys::CUstream) -> Result<T, DriverError>) -> Result<T> {
        self.context.bind_to_thread().and_then(|()| call(self.stream.cu_stream())).map_err(|error| {
            let ordinal = self.context.ordinal();
            match error.0 {
                sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::Device(format!(
                    "cuda:{ordinal} has run out of memory; end other programs on it, or give a lower `--memory`"
                )),
                _ => Error::Compute(format!("{what} on cuda:{ordinal}: {}", describe(error))),
            }
        })
    }

    /// A kernel always asks for the same shared memory.
    fn function(&self, kernel: &str, shared_bytes: u32) -> Result<sys::CUfunction, DriverError> {
        let mut functions = self.functions.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Some(&function) = functions.get(kernel) {
            return Ok(function);
        }
        let name = CString::new(kernel).expect("a kernel's name is an identifier");
        let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the module is loaded for as long as `self` lives.
        let function = unsafe {
            let function = result::module::get_function(self.module, name)?;
            result::function::set_function_attribute(function, limit, shared_bytes as i32)?;
            function
        };
        functions.insert(kernel.to_owned(), function);
        Ok(function)
    }
}

impl Card for Driver {
    fn multiprocessors(&self) -> usize {
        self.multiprocessors
    }

    fn free_bytes(&self) -> Result<u64> {
        self.call("measuring memory", |_| Ok(result::mem_get_info()?.0 as u64))
    }

    fn portable_device(&self) -> Result<candle_core::Device> {
        Ok(candle_core::Device::new_cuda(self.context.ordinal())?)
    }

    fn allocate(&self, len: usize) -> Result<Address> {
        // SAFETY: the memory is reached only through the other unsafe methods.
        self.call("allocating", |_| unsafe { result::malloc_sync(len) })
    }

    unsafe fn free(&self, address: Address) {
        // SAFETY: the caller's promise, and nothing queued is left to use it. After a fault there is nothing to free.
        let _ = self.wait().and_then(|()| self.call("freeing", |_| unsafe { result::free_sync(address) }));
    }

    unsafe fn write(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise. The driver has taken its own copy of pageable memory when it returns.
        self.call("writing", |stream| unsafe { result::memcpy_htod_async(to, from, stream) })
    }

    unsafe fn read(&self, to: &mut [u8], from: Address) -> Result<()> {
        // SAFETY: the caller's promise, and the copy ends before `to` is given back.
        self.call("reading", |stream| unsafe { result::memcpy_dtoh_async(to, from, stream) })?;
        self.wait()
    }

    unsafe fn copy(&self, to: Address, from: Address, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call("copying", |stream| unsafe { result::memcpy_dtod_async(to, from, len, stream) })
    }

    unsafe fn zero(&self, to: Address, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call("zeroing", |stream| unsafe { result::memset_d8_async(to, 0, len, stream) })
    }

    unsafe fn gemm(&self, gemm: Gemm) -> Result<()> {
        use cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
        use cublas::sys::cudaDataType_t::{CUDA_R_16F, CUDA_R_32F};
        let (one, zero, columns) = (1f32, 0f32, gemm.columns as i32);
        // SAFETY: the caller's promise. cuBLAS counts by columns, so to it each of our matrices is transposed.
        let result = self.call("multiplying", |_| unsafe {
            Ok(cublas::result::gemm_ex(
                *self.blas.handle(),
                CUBLAS_OP_T,
                CUBLAS_OP_N,
                gemm.outputs as i32,
                gemm.rows as i32,
                columns,
                (&raw const one).cast(),
                gemm.weights as _,
                CUDA_R_16F,
                columns,
                gemm.x as _,
                CUDA_R_16F,
                columns,
                (&raw const zero).cast(),
                gemm.out as _,
                CUDA_R_32F,
                gemm.out_stride as i32,
                cublas::sys::cublasComputeType_t::CUBLAS_COMPUTE_32F,
                cublas::sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            ))
        });
        result?.map_err(|error| Error::Compute(format!("cuBLAS: {:?}", error.0)))
    }

    unsafe fn launch_raw(
        &self,
        kernel: &str,
        launch: Launch,
        arguments: *const c_void,
        _: usize,
    ) -> Result<()> {
        let Launch { grid, block_threads, shared_bytes } = launch;
        self.call(kernel, |stream| {
            let (function, block) = (self.function(kernel, shared_bytes)?, (block_threads, 1, 1));
            // SAFETY: the caller's promise.
            unsafe {
                result::launch_kernel(
                    function,
                    grid.into(),
                    block,
                    shared_bytes,
                    stream,
                    &mut [arguments.cast_mut()],
                )
            }
        })
    }

    fn wait(&self) -> Result<()> {
        self.call("waiting", |_| self.stream.synchronize())
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // SAFETY: nothing is queued any more, and nothing else holds the module's functions.
        let _ = self
            .wait()
            .and_then(|()| self.call("unloading", |_| unsafe { result::module::unload(self.module) }));
    }
}
