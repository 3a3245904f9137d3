// All kernels, as one module. Each takes one struct, which has a twin in the Rust file that launches it.
#ifdef __CUDACC__
#include "hardware.cuh"
#else
#include "emulator.h"
#endif

#include "attention.cuh"
#include "attention_tensor.cuh"
#include "likeliest.cuh"
#include "matmul.cuh"
#include "matmul_tensor.cuh"
#include "rows.cuh"
