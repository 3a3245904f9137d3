# shellcheck shell=bash
# Source this to have `nvcc`. If none is on the PATH, it installs CUDA 13.0 from conda-forge into Throwback's cache.

if ! command -v nvcc > /dev/null; then
    toolkit=${THROWBACK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/throwback}/cuda-13.0
    if [[ ! -x $toolkit/bin/nvcc ]]; then
        command -v micromamba > /dev/null || { echo "error: install the CUDA toolkit, or micromamba to fetch it" >&2; exit 2; }
        micromamba create --quiet --yes --prefix "$toolkit" --channel conda-forge cuda-version=13.0 \
            cuda-nvcc-tools cuda-nvcc-dev_linux-64 cuda-nvvm-tools cuda-nvvm-impl cuda-cudart-dev cuda-cudart-static \
            cuda-driver-dev cuda-nvrtc-dev libcublas-dev libcurand-dev cuda-cccl
    fi
    export PATH=$toolkit/bin:$toolkit/nvvm/bin:$PATH CUDA_HOME=$toolkit/targets/x86_64-linux
    export CUDA_PATH=$CUDA_HOME LIBRARY_PATH=$CUDA_HOME/lib:$CUDA_HOME/lib/stubs
    echo "To run a CUDA binary here, set LD_LIBRARY_PATH=$CUDA_HOME/lib" >&2
fi
