// The operations between the products. Each reads F32 sums once, and writes the F16 that the next one takes.
#pragma once
#include "common.cuh"

struct AddNorm {
  Sums update;
  float* residual;
  const float* weight;  // Null to add only.
  half* out;
  int width;
  float epsilon;
};

// A block for each row.
KERNEL(add_norm, 1024, AddNorm) {
  __shared__ float squares_of_warps[WARP];
  const int first = blockIdx.x * p.width, lane = threadIdx.x % WARP;
  float squares = 0;
  for (int column = 4 * threadIdx.x; column < p.width; column += 4 * blockDim.x) {
    Pack<float, 4> x = load<4>(p.residual + first + column);
    const Pack<float, 4> update = p.update.get<4>(first + column);
    UNROLL for (int i = 0; i < 4; i++) {
      x.at[i] += update.at[i];
      squares += x.at[i] * x.at[i];
    }
    store(p.residual + first + column, x);
  }
  if (!p.weight) return;

  squares = sum_of_lanes<WARP>(squares);
  if (lane == 0) squares_of_warps[threadIdx.x / WARP] = squares;
  __syncthreads();
  squares = sum_of_lanes<WARP>(lane < int(blockDim.x) / WARP ? squares_of_warps[lane] : 0.f);
  const float scale = rsqrtf(squares / p.width + p.epsilon);
  for (int column = 4 * threadIdx.x; column < p.width; column += 4 * blockDim.x) {
    Pack<float, 4> x = load<4>(p.residual + first + column);
    const Pack<float, 4> weight = load<4>(p.weight + column);
    UNROLL for (int i = 0; i < 4; i++) x.at[i] *= scale * weight.at[i];
    store_rounded(p.out + first + column, x);
  }
}

struct Gate {
  Sums gate, up;
  half* out;
};

KERNEL(gate, 256, Gate) {
  const int index = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (index >= p.gate.part_len) return;
  Pack<float, 4> x = p.gate.get<4>(index);
  const Pack<float, 4> up = p.up.get<4>(index);
  UNROLL for (int i = 0; i < 4; i++) x.at[i] = x.at[i] / (1 + expf(-x.at[i])) * up.at[i];
  store_rounded(p.out + index, x);
}

struct Rotation {
  Sums qkv[3];
  const float* biases[3];  // Each may be null.
  const float* frequencies;
  const int* positions;
  const int* slots;
  half* queries;
  half* cache;  // Of one layer: [page][head][keys, values][position][dimension].
  int heads, kv_heads, head_dim;
  int pairs_adjacent;
};

// Adds the biases, rotates queries and keys, and caches keys and values. The grid is (rows, pairs of pairs).
KERNEL(rotate_and_cache, 128, Rotation) {
  const int row = blockIdx.x, index = blockIdx.y * blockDim.x + threadIdx.x;
  const int pair = 2 * index % (p.head_dim / 2), any_head = 2 * index / (p.head_dim / 2);
  if (any_head >= p.heads + 2 * p.kv_heads) return;
  const int kind = (any_head >= p.heads) + (any_head >= p.heads + p.kv_heads);
  const int head = kind ? (any_head - p.heads) % p.kv_heads : any_head, heads = kind ? p.kv_heads : p.heads;
  const int starts[2] = {p.pairs_adjacent ? 2 * pair : pair, p.pairs_adjacent ? 2 * pair + 2 : pair + p.head_dim / 2};

  Pack<float, 2> x[2];
  UNROLL for (int i = 0; i < 2; i++) {
    const int column = head * p.head_dim + starts[i];
    x[i] = p.qkv[kind].get<2>(row * heads * p.head_dim + column);
    UNROLL for (int j = 0; j < 2; j++) x[i].at[j] += p.biases[kind] ? p.biases[kind][column + j] : 0.f;
  }
  const auto turn = [&](float& a, float& b, int which) {
    float sine, cosine;
    sincosf(p.positions[row] * p.frequencies[pair + which], &sine, &cosine);
    const float turned = a * cosine - b * sine;
    b = a * sine + b * cosine;
    a = turned;
  };
  UNROLL for (int i = 0; i < 2; i++) {
    if (kind < 2 && p.pairs_adjacent) turn(x[i].at[0], x[i].at[1], i);
    if (kind < 2 && !p.pairs_adjacent) turn(x[0].at[i], x[1].at[i], i);
  }

  const size_t slot = p.slots[row];
  const size_t cached = ((slot / PAGE_TOKENS * heads + head) * 2 + kind - 1) * PAGE_TOKENS + slot % PAGE_TOKENS;
  half* out = kind ? p.cache + cached * p.head_dim : p.queries + (row * heads + head) * p.head_dim;
  UNROLL for (int i = 0; i < 2; i++) store_rounded(out + starts[i], x[i]);
}

struct Gather {
  const uint4* from;
  uint4* to;
  const int* rows;
  int row_len;
};

// A block for each row.
KERNEL(gather, 256, Gather) {
  const size_t row = p.rows[blockIdx.x];
  for (int i = threadIdx.x; i < p.row_len; i += blockDim.x) p.to[blockIdx.x * p.row_len + i] = p.from[row * p.row_len + i];
}

struct PageCopies {
  uint4* cache;
  const int* pairs;
  int count, pages, page_len;
};

// The grid is (pieces of a page, layers). A thread makes every copy of its own piece, and so keeps their order.
KERNEL(copy_pages, 128, PageCopies) {
  const int piece = blockIdx.x * blockDim.x + threadIdx.x;
  if (piece >= p.page_len) return;
  uint4* layer = p.cache + size_t(blockIdx.y) * p.pages * p.page_len + piece;
  for (int i = 0; i < p.count; i++) layer[size_t(p.pairs[2 * i + 1]) * p.page_len] = layer[size_t(p.pairs[2 * i]) * p.page_len];
}
