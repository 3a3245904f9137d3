// Attention over a token tree in one launch, and its form in plain CUDA C.
//
// A block takes one item of attention_plan.rs and one KV head: neighbouring rows, and a run of pages that they all
// hold. A row in several items leaves a partial result in each, and the last block to finish it joins them.
#pragma once
#include "common.cuh"

constexpr int ITEM_QUERIES = 64, ATTENTION_THREADS = 128;
// Finite, so that a query that sees none of an item's keys gets weights of 0 and no NaN.
constexpr float LOWEST_SCORE = -1e30f;

struct Item {
  int first_row, rows;
  int first_page, pages;  // In `Attention::pages`.
  int first_position;
  int first_partial;  // In `Attention::partial_ids`, which has one for each row.
};

struct Attention {
  const Item* items;
  const int* pages;
  const int* positions;
  const int* partial_ids;
  const int* partial_starts;  // A row's partial results run from its entry to the next.
  const half* queries;
  const half* cache;
  float* partial_sums;
  float2* partial_weights;  // The highest score, and the total weight relative to it.
  unsigned* arrivals;       // For each row and KV head; zero between launches.
  half* out;
  int heads, kv_heads;
  float scale;  // For powers of two.
};

// One head of one row. Past the item's last, it repeats that one and stores nothing.
template <int DIM>
struct Query {
  bool is_real;
  int local_row, row, head, last_key;

  DEVICE Query(const Attention& p, const Item& item, int index) {
    const int group = p.heads / p.kv_heads;
    is_real = index < item.rows * group;
    index = min(index, item.rows * group - 1);
    local_row = index / group;
    row = item.first_row + local_row;
    head = blockIdx.x * group + index % group;
    last_key = min(p.positions[row] - item.first_position, item.pages * PAGE_TOKENS - 1);
  }

  DEVICE int offset(const Attention& p) const { return (row * p.heads + head) * DIM; }

  // Stores the pairs that `sums` gives, at dimensions `first`, `first + stride` and so on.
  template <int PAIRS, class Get>
  DEVICE void finish(const Attention& p, const Item& item, float highest, float total, int first, int stride, Get sums) const {
    if (!is_real) return;
    if (p.partial_starts[row + 1] - p.partial_starts[row] == 1) {
      const float scale = 1 / total;
      UNROLL for (int i = 0; i < PAIRS; i++) {
        store_rounded<2>(p.out + offset(p) + first + i * stride, {sums(i).at[0] * scale, sums(i).at[1] * scale});
      }
      return;
    }
    const size_t partial = p.partial_ids[item.first_partial + local_row] * p.heads + head;
    if (first == 0) p.partial_weights[partial] = {highest, total};
    UNROLL for (int i = 0; i < PAIRS; i++) store(p.partial_sums + partial * DIM + first + i * stride, sums(i));
  }
};

// The keys of this block's head in one of the item's pages. Its values follow.
template <int DIM>
DEVICE const half* page_of(const Attention& p, const Item& item, int index) {
  return p.cache + (size_t(p.pages[item.first_page + index]) * p.kv_heads + blockIdx.x) * 2 * PAGE_TOKENS * DIM;
}

template <int DIM>
DEVICE void join_finished_rows(const Attention& p, const Item& item) {
  __shared__ bool is_finished[ITEM_QUERIES];
  __threadfence();
  __syncthreads();
  if (int(threadIdx.x) < item.rows) {
    const int row = item.first_row + threadIdx.x;
    const unsigned others = p.partial_starts[row + 1] - p.partial_starts[row] - 1;
    is_finished[threadIdx.x] = others > 0 && atomicInc(p.arrivals + row * p.kv_heads + blockIdx.x, others) == others;
    __threadfence();
  }
  __syncthreads();

  const int group = p.heads / p.kv_heads, column = threadIdx.x % (DIM / 8) * 8;
  for (int index = threadIdx.x / (DIM / 8); index < item.rows * group; index += ATTENTION_THREADS / (DIM / 8)) {
    if (!is_finished[index / group]) continue;
    const Query<DIM> query(p, item, index);
    const int end = p.partial_starts[query.row + 1];
    float highest = LOWEST_SCORE, total = 0;
    Pack<float, 8> sums = {};
    UNROLL_BY_8 for (int id = p.partial_starts[query.row]; id < end; id++) {
      // Other blocks wrote these, so they must not come from this multiprocessor's own cache.
      const size_t partial = id * p.heads + query.head;
      const float2 weights = __ldcg(p.partial_weights + partial);
      const float4* from = reinterpret_cast<const float4*>(p.partial_sums + partial * DIM + column);
      const auto more = bits_as<Pack<float, 8>>(Pack<float4, 2>{__ldcg(from), __ldcg(from + 1)});
      const float next = max(highest, weights.x), kept = exp2f(highest - next), added = exp2f(weights.x - next);
      highest = next;
      total = total * kept + weights.y * added;
      UNROLL for (int i = 0; i < 8; i++) sums.at[i] = sums.at[i] * kept + more.at[i] * added;
    }
    UNROLL for (int i = 0; i < 8; i++) sums.at[i] /= total;
    store_rounded(p.out + query.offset(p) + column, sums);
  }
}

// Two threads share a query, by alternate pairs of dimensions.
template <int DIM>
DEVICE void attend_plain(const Attention& p) {
  __shared__ float2 staged[2][PAGE_TOKENS][DIM / 2];
  const Item item = p.items[blockIdx.y];
  const Query<DIM> query(p, item, threadIdx.x / 2);
  const int side = threadIdx.x % 2;
  const bool warp_has_queries = int(threadIdx.x) / WARP * WARP / 2 < item.rows * (p.heads / p.kv_heads);

  float2 q[DIM / 4];
  const half2* own = reinterpret_cast<const half2*>(p.queries + query.offset(p));
  UNROLL for (int i = 0; i < DIM / 4; i++) q[i] = __half22float2(own[2 * i + side]);
  Pack<float, 2> sums[DIM / 4] = {};
  float highest = LOWEST_SCORE, total = 0;

  for (int page = 0; page < item.pages; page++) {
    const half2* from = reinterpret_cast<const half2*>(page_of<DIM>(p, item, page));
    __syncthreads();
    UNROLL for (int i = threadIdx.x; i < PAGE_TOKENS * DIM; i += ATTENTION_THREADS) {
      staged[i / (PAGE_TOKENS * DIM / 2)][i / (DIM / 2) % PAGE_TOKENS][i % (DIM / 2)] = __half22float2(from[i]);
    }
    __syncthreads();
    for (int key = 0; key < PAGE_TOKENS && warp_has_queries; key++) {
      float2 products = {};
      UNROLL for (int i = 0; i < DIM / 4; i++) {
        const float2 k = staged[0][key][2 * i + side];
        products = {fmaf(q[i].x, k.x, products.x), fmaf(q[i].y, k.y, products.y)};
      }
      const float score = sum_of_lanes<2>(products.x + products.y) * p.scale;
      if (page * PAGE_TOKENS + key > query.last_key) continue;
      const float next = max(highest, score), kept = exp2f(highest - next), weight = exp2f(score - next);
      highest = next;
      total = total * kept + weight;
      UNROLL for (int i = 0; i < DIM / 4; i++) {
        const float2 v = staged[1][key][2 * i + side];
        sums[i] = {fmaf(weight, v.x, sums[i].at[0] * kept), fmaf(weight, v.y, sums[i].at[1] * kept)};
      }
    }
  }
  query.template finish<DIM / 4>(p, item, highest, total, 2 * side, 4, [&](int i) { return sums[i]; });
  join_finished_rows<DIM>(p, item);
}

KERNEL(attend_plain_64, ATTENTION_THREADS, Attention) { attend_plain<64>(p); }
KERNEL(attend_plain_128, ATTENTION_THREADS, Attention) { attend_plain<128>(p); }
