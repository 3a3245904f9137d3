//! Compiles our CUDA kernels, for the builds that have them.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/gpu/kernels");
    if env::var_os("CARGO_FEATURE_CUDA_DRIVER").is_none() {
        return;
    }
    println!("cargo::rerun-if-env-changed=CUDA_COMPUTE_CAP");
    let capability = env::var("CUDA_COMPUTE_CAP").unwrap_or_else(|_| "80".into());
    let module = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("kernels.fatbin");
    // Machine code for that card, and PTX that the driver can compile for any later one.
    let status = Command::new("nvcc")
        .args(["-fatbin", "-std=c++17", "-O3", "-Werror=all-warnings", &format!("-arch=sm_{capability}")])
        .args(["src/gpu/kernels/kernels.cu", "-o"])
        .arg(module)
        .status();
    match status {
        Ok(status) if status.success() => {}
        Ok(_) => println!("cargo::error=nvcc cannot compile the kernels for compute capability {capability}"),
        Err(error) => println!("cargo::error=cannot run nvcc ({error}); build with scripts/build-cuda.sh"),
    }
}
