// Products on the tensor cores, straight from the packed weights.
//
// The weights are the 16-row operand and the activations the 8-row one, so that one row wastes the least. A sum
// may take its columns in any order, so each lane feeds the 16 that it holds as they are.
#pragma once
#include "matmul.cuh"

// With this padding, the lanes that read together fall in different banks.
constexpr int STAGED_COLUMNS = TILE_COLUMNS + 8;

template <class Format, int ROWS, int WARPS, int STAGES>
DEVICE void multiply_tensor(const Product& p) {
  struct alignas(16) Stage {
    char tiles[WARPS][Format::TILE_BYTES];
    half x[ROWS][STAGED_COLUMNS];
  };
  Stage* stages = reinterpret_cast<Stage*>(dynamic_shared_memory());
  const Share share(p);
  const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, first_row = blockIdx.x * ROWS;
  const char* tiles = tile_at<Format>(share.target.weights, p.columns, share.band, share.first_step);
  const half* x = p.x + first_row * p.columns + share.first_step * TILE_COLUMNS;

  // What lies past the last row or output is left as it is: it reaches only sums that nobody stores.
  const auto fetch = [&](int step) {
    Stage& stage = stages[step % STAGES];
    if (step < share.steps) {
      UNROLL for (int first = 0; first < Format::TILE_BYTES; first += 16 * WARP) {
        const int byte = first + 16 * lane;
        if (byte < Format::TILE_BYTES && !share.is_empty()) {
          copy_async(stage.tiles[warp] + byte, tiles + step * Format::TILE_BYTES + byte);
        }
      }
      UNROLL for (int first = 0; first < ROWS; first += WARPS * 4) {
        const int row = first + threadIdx.x / 8, column = threadIdx.x % 8 * 8;
        if (row < min(ROWS, p.rows - first_row)) {
          copy_async(&stage.x[row][column], x + row * p.columns + step * TILE_COLUMNS + column);
        }
      }
    }
    commit_copies();
  };

  float sums[ROWS / 8][STRIPS / 2][4] = {};
  UNROLL for (int step = 0; step < STAGES - 1; step++) fetch(step);
  for (int step = 0; step < share.steps; step++) {
    wait_for_copies<STAGES - 2>();
    __syncthreads();
    fetch(step + STAGES - 1);

    const Stage& stage = stages[step % STAGES];
    const Format tile(stage.tiles[warp], lane);
    Pack<unsigned, 8> weights[STRIPS];
    UNROLL for (int strip = 0; strip < STRIPS; strip++) weights[strip] = bits_as<Pack<unsigned, 8>>(tile.decode(strip));
    UNROLL for (int i = 0; i < 8; i += 4) {
      UNROLL for (int group = 0; group < ROWS / 8; group++) {
        const half* from = &stage.x[8 * group + lane / 4][lane % 4 * LANE_COLUMNS + 2 * i];
        const Pack<unsigned, 4> b = load<4>(reinterpret_cast<const unsigned*>(from));
        UNROLL for (int j = 0; j < 4; j += 2) {
          UNROLL for (int pair = 0; pair < STRIPS / 2; pair++) {
            const unsigned *upper = weights[2 * pair].at + i + j, *lower = weights[2 * pair + 1].at + i + j;
            multiply_tiles(sums[group][pair], {upper[0], lower[0], upper[1], lower[1]}, b.at[j], b.at[j + 1]);
          }
        }
      }
    }
  }

  UNROLL for (int group = 0; group < ROWS / 8; group++) {
    UNROLL for (int i = 0; i < 2 * STRIPS; i++) {
      share.put(p, first_row + 8 * group + lane % 4 * 2 + i % 2, i / 2, sums[group][i / 4][i % 4]);
    }
  }
}

#define DEFINE_TENSOR_SHAPE(Format, ROWS, WARPS, STAGES)                           \
  KERNEL(multiply_##Format##_##ROWS##_##WARPS##_##STAGES, WARPS * WARP, Product) { \
    multiply_tensor<Format, ROWS, WARPS, STAGES>(p);                               \
  }
#define DEFINE_TENSOR(Format)           \
  DEFINE_TENSOR_SHAPE(Format, 8, 4, 4)  \
  DEFINE_TENSOR_SHAPE(Format, 16, 4, 4) \
  DEFINE_TENSOR_SHAPE(Format, 32, 4, 4) \
  DEFINE_TENSOR_SHAPE(Format, 64, 4, 3) \
  DEFINE_TENSOR_SHAPE(Format, 128, 4, 2)
FOR_EACH_FORMAT(DEFINE_TENSOR)
