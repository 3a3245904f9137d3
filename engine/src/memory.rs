//! The memory plan, made before any weight is read, and the peak that came of it.

use throwback_models::{ModelFile, PAGE_TOKENS};

use crate::Error;

/// The pool when no limit is given. It does not follow the model's context, which can be 131,072 tokens.
const DEFAULT_POOL_TOKENS: usize = 16_384;
const SMALLEST_POOL_TOKENS: usize = 512;
/// The program, the tokenizer and the threads.
const OVERHEAD_BYTES: u64 = 128 << 20;

/// The number of KV pages that keeps the process under `limit` bytes.
pub(crate) fn pool_pages(file: &ModelFile, step_rows: usize, limit: Option<u64>) -> Result<usize, Error> {
    let Some(limit) = limit else { return Ok(DEFAULT_POOL_TOKENS / PAGE_TOKENS) };
    let fixed = file.weight_bytes() + step_rows as u64 * file.row_bytes() + OVERHEAD_BYTES;
    let least = fixed + (SMALLEST_POOL_TOKENS / PAGE_TOKENS) as u64 * file.page_bytes();
    if limit < least {
        return Err(Error::Setting(format!(
            "{} needs at least {} MiB, of which {} are weights, and the limit is {}; raise `--memory`, or use a smaller model",
            file.name(),
            least.div_ceil(1 << 20),
            file.weight_bytes() >> 20,
            limit >> 20,
        )));
    }
    Ok(((limit - fixed) / file.page_bytes()).min(u32::MAX.into()) as usize)
}

pub fn host_bytes() -> u64 {
    // SAFETY: `sysconf` takes no pointer.
    let (pages, page_bytes) =
        unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    pages.max(0) as u64 * page_bytes.max(0) as u64
}

/// The highest resident size that this process has had.
pub fn peak_bytes() -> u64 {
    // SAFETY: `rusage` is plain numbers, and `getrusage` writes only to the one that it is given.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}
