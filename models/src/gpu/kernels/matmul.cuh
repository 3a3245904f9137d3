// What reads a matrix in plain CUDA C: the embedding, products of few rows, and decoding for cuBLAS.
#pragma once
#include "weights.cuh"

struct Embedding {
  const char* weights;
  const int* tokens;
  float* out;
  int columns;
};

// A block for each token.
template <class Format>
DEVICE void embed(const Embedding& p) {
  const int token = p.tokens[blockIdx.x];
  for (int column = threadIdx.x * LANE_COLUMNS; column < p.columns; column += blockDim.x * LANE_COLUMNS) {
    const int lane = token % STRIP_OUTPUTS * 4 + column % TILE_COLUMNS / LANE_COLUMNS;
    const Format tile(tile_at<Format>(p.weights, p.columns, token / TILE_OUTPUTS, column / TILE_COLUMNS), lane);
    float2* out = reinterpret_cast<float2*>(p.out + size_t(blockIdx.x) * p.columns + column);
    UNROLL for (int strip = 0; strip < STRIPS; strip++) {
      if (strip != token % TILE_OUTPUTS / STRIP_OUTPUTS) continue;
      const Decoded weights = tile.decode(strip);
      UNROLL for (int i = 0; i < 8; i++) out[i] = __half22float2(weights.at[i]);
    }
  }
}

struct Dequantization {
  const char* weights;
  half* out;
  int columns;
};

// A warp for each tile; `blockIdx.y` is its band of outputs.
template <class Format>
DEVICE void dequantize(const Dequantization& p) {
  const int lane = threadIdx.x % WARP, step = (blockIdx.x * blockDim.x + threadIdx.x) / WARP;
  if (step * TILE_COLUMNS >= p.columns) return;
  const Format tile(tile_at<Format>(p.weights, p.columns, blockIdx.y, step), lane);
  const bool is_odd = lane % 2;
  UNROLL for (int strip = 0; strip < STRIPS; strip++) {
    // Neighbours trade half of their columns, so that each store fills whole sectors of 32 bytes.
    const Pack<unsigned, 8> own = bits_as<Pack<unsigned, 8>>(tile.decode(strip));
    Pack<unsigned, 4> first, second;
    UNROLL for (int i = 0; i < 4; i++) {
      const unsigned traded = __shfl_xor_sync(ALL_LANES, is_odd ? own.at[i] : own.at[4 + i], 1);
      first.at[i] = is_odd ? traded : own.at[i];
      second.at[i] = is_odd ? own.at[4 + i] : traded;
    }
    const size_t output = blockIdx.y * TILE_OUTPUTS + strip * STRIP_OUTPUTS + lane / 4;
    half* out = p.out + output * p.columns + step * TILE_COLUMNS + lane % 4 / 2 * 32 + is_odd * 8;
    store(reinterpret_cast<unsigned*>(out), first);
    store(reinterpret_cast<unsigned*>(out + LANE_COLUMNS), second);
  }
}

struct Target {
  const char* weights;
  float* out;
  int outputs;
  int end_block;
};

// Multiplies by up to three matrices of one format. The grid is (rows, outputs of all targets, parts).
struct Product {
  Target targets[3];
  const half* x;
  int rows;
  int columns;
};

// A warp's share of a product: one band of outputs, over a run of tiles.
struct Share {
  const Target& target;
  int band, first_step, steps;

  DEVICE static int target_index(const Product& p) {
    return (int(blockIdx.y) >= p.targets[0].end_block) + (int(blockIdx.y) >= p.targets[1].end_block);
  }

  DEVICE Share(const Product& p) : target(p.targets[target_index(p)]) {
    const int first_block = target_index(p) ? p.targets[target_index(p) - 1].end_block : 0;
    const int all_steps = p.columns / TILE_COLUMNS;
    band = ((blockIdx.y - first_block) * blockDim.x + threadIdx.x) / WARP;
    first_step = all_steps * blockIdx.z / gridDim.z;
    steps = all_steps * (blockIdx.z + 1) / gridDim.z - first_step;
  }

  DEVICE bool is_empty() const { return band * TILE_OUTPUTS >= target.outputs; }

  DEVICE void put(const Product& p, int row, int strip, float sum) const {
    const int output = band * TILE_OUTPUTS + strip * STRIP_OUTPUTS + threadIdx.x % WARP / 4;
    if (row < p.rows && output < target.outputs) {
      target.out[size_t(blockIdx.z * p.rows + row) * target.outputs + output] = sum;
    }
  }
};

template <class Format, int ROWS>
DEVICE void multiply_plain(const Product& p) {
  const Share share(p);
  if (share.is_empty()) return;
  const int lane = threadIdx.x % WARP, first_row = blockIdx.x * ROWS;
  float sums[ROWS][STRIPS] = {};
  for (int step = share.first_step; step < share.first_step + share.steps; step++) {
    const Format tile(tile_at<Format>(share.target.weights, p.columns, share.band, step), lane);
    UNROLL for (int row = 0; row < ROWS; row++) {
      const half* from = p.x + min(first_row + row, p.rows - 1) * p.columns + step * TILE_COLUMNS;
      const Decoded x = load<8>(reinterpret_cast<const half2*>(from + lane % 4 * LANE_COLUMNS));
      UNROLL for (int strip = 0; strip < STRIPS; strip++) {
        const Decoded weights = tile.decode(strip);
        UNROLL for (int i = 0; i < 8; i++) {
          const float2 a = __half22float2(weights.at[i]), b = __half22float2(x.at[i]);
          sums[row][strip] = fmaf(a.x, b.x, fmaf(a.y, b.y, sums[row][strip]));
        }
      }
    }
  }
  UNROLL for (int row = 0; row < ROWS; row++) {
    UNROLL for (int strip = 0; strip < STRIPS; strip++) {
      const float sum = sum_of_lanes<4>(sums[row][strip]);
      if (lane % 4 == 0) share.put(p, first_row + row, strip, sum);
    }
  }
}

#define DEFINE_PLAIN(Format)                                                               \
  KERNEL(embed_##Format, 256, Embedding) { embed<Format>(p); }                             \
  KERNEL(dequantize_##Format, 256, Dequantization) { dequantize<Format>(p); }              \
  KERNEL(multiply_##Format##_1_4_0, 4 * WARP, Product) { multiply_plain<Format, 1>(p); }   \
  KERNEL(multiply_##Format##_4_4_0, 4 * WARP, Product) { multiply_plain<Format, 4>(p); }
FOR_EACH_FORMAT(DEFINE_PLAIN)
