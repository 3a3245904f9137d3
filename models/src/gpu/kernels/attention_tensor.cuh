// Attention on the tensor cores. A warp takes 16 queries, of which lane 4 g + t holds g and g + 8.
#pragma once
#include "attention.cuh"

constexpr int STAGE_PAGES = 2, STAGE_KEYS = STAGE_PAGES * PAGE_TOKENS;

template <int DIM>
DEVICE void attend_tensor(const Attention& p) {
  // [stage][keys, values], padded so that the eight rows of a tile fall in different banks.
  __shared__ Pack<half, DIM + 8> staged[2][2][STAGE_KEYS];
  const Item item = p.items[blockIdx.y];
  const int lane = threadIdx.x % WARP, first_query = threadIdx.x / WARP * 16;
  const int steps = (item.pages + STAGE_PAGES - 1) / STAGE_PAGES;

  const auto fetch = [&](int step) {
    UNROLL for (int page = 0; page < STAGE_PAGES; page++) {
      // The last page stands in for a missing one, whose keys are masked but must be numbers.
      const half* from = page_of<DIM>(p, item, min(step * STAGE_PAGES + page, item.pages - 1));
      UNROLL for (int first = 0; first < 2 * PAGE_TOKENS * DIM; first += 8 * ATTENTION_THREADS) {
        const unsigned i = first + 8 * threadIdx.x, key = page * PAGE_TOKENS + i / DIM % PAGE_TOKENS;
        copy_async(staged[step % 2][i / (PAGE_TOKENS * DIM)][key].at + i % DIM, from + i);
      }
    }
    commit_copies();
  };
  fetch(0);

  const Query<DIM> queries[2] = {{p, item, first_query + lane / 4}, {p, item, first_query + lane / 4 + 8}};
  const bool warp_has_queries = first_query < item.rows * (p.heads / p.kv_heads);
  unsigned q[DIM / 16][4];
  UNROLL for (int i = 0; i < DIM / 4; i++) {
    q[i / 4][i % 4] = reinterpret_cast<const unsigned*>(p.queries + queries[i % 2].offset(p))[i / 2 * 4 + lane % 4];
  }
  float sums[DIM / 8][4] = {}, highest[2] = {LOWEST_SCORE, LOWEST_SCORE}, totals[2] = {};

  for (int step = 0; step < steps; step++) {
    wait_for_copies<0>();
    __syncthreads();
    if (step + 1 < steps) fetch(step + 1);
    if (!warp_has_queries) continue;

    unsigned tiles[4];
    float scores[STAGE_KEYS / 8][4] = {};
    UNROLL for (int i = 0; i < DIM / 32; i++) {
      UNROLL for (int j = 0; j < STAGE_KEYS / 8; j++) {
        load_tiles(tiles, staged[step % 2][0][8 * j + lane % 8].at + 32 * i + lane / 8 * 8);
        multiply_tiles(scores[j], q[2 * i], tiles[0], tiles[1]);
        multiply_tiles(scores[j], q[2 * i + 1], tiles[2], tiles[3]);
      }
    }

    unsigned weights[STAGE_KEYS / 16][4];
    UNROLL for (int side = 0; side < 2; side++) {
      const int last = queries[side].last_key - step * STAGE_KEYS - lane % 4 * 2;
      float next = highest[side];
      UNROLL for (int i = 0; i < STAGE_KEYS / 4; i++) {
        float& score = scores[i / 2][2 * side + i % 2];
        score = i / 2 * 8 + i % 2 <= last ? score * p.scale : -INFINITY;
        next = max(next, score);
      }
      next = max_of_lanes<4>(next);
      const float kept = exp2f(highest[side] - next);
      highest[side] = next;
      totals[side] *= kept;
      UNROLL for (int i = 0; i < DIM / 4; i++) sums[i / 2][2 * side + i % 2] *= kept;
      UNROLL for (int j = 0; j < STAGE_KEYS / 8; j++) {
        const float a = exp2f(scores[j][2 * side] - next), b = exp2f(scores[j][2 * side + 1] - next);
        totals[side] += a + b;
        weights[j / 2][j % 2 * 2 + side] = bits_as<unsigned>(__floats2half2_rn(a, b));
      }
    }

    UNROLL for (int j = 0; j < STAGE_KEYS / 16; j++) {
      UNROLL for (int i = 0; i < DIM / 16; i++) {
        load_tiles_transposed(tiles, staged[step % 2][1][16 * j + lane % 16].at + 16 * i + lane / 16 * 8);
        multiply_tiles(sums[2 * i], weights[j], tiles[0], tiles[1]);
        multiply_tiles(sums[2 * i + 1], weights[j], tiles[2], tiles[3]);
      }
    }
  }

  UNROLL for (int side = 0; side < 2; side++) {
    const auto pair = [&](int i) { return Pack<float, 2>{sums[i][2 * side], sums[i][2 * side + 1]}; };
    queries[side].template finish<DIM / 8>(p, item, highest[side], sum_of_lanes<4>(totals[side]), lane % 4 * 2, 8, pair);
  }
  join_finished_rows<DIM>(p, item);
}

KERNEL(attend_tensor_64, ATTENTION_THREADS, Attention) { attend_tensor<64>(p); }
KERNEL(attend_tensor_128, ATTENTION_THREADS, Attention) { attend_tensor<128>(p); }
