// The likeliest allowed tokens of each row of logits, in order, so that the row itself stays on the card.
#pragma once
#include "common.cuh"

constexpr int LIKELIEST_THREADS = 1024, MOST_CANDIDATES = LIKELIEST_THREADS / 4;

struct Candidate {
  float logit;
  unsigned token;
};

struct Likeliest {
  Sums logits;
  const int* mask_starts;  // For each row, where its mask starts in `masks`, or -1.
  const unsigned* masks;
  Candidate* out;
  int width, tokens, count;
};

// Higher for a likelier token, and then for a lower one. No two are equal, and none is 0.
using Rank = unsigned long long;

DEVICE Rank rank_of(float logit, unsigned token) {
  const unsigned bits = bits_as<unsigned>(logit);
  return Rank(bits >> 31 ? ~bits : bits | 1u << 31) << 32 | ~token;
}

DEVICE Candidate candidate_of(Rank rank) {
  const unsigned bits = rank >> 32;
  return {bits_as<float>(bits >> 31 ? bits ^ 1u << 31 : ~bits), ~unsigned(rank)};
}

// A block for each row. The `count`th best of any sample of the row is a floor for the best of all of it, and the
// best of each few threads make a sample so good that little else is above that floor.
KERNEL(likeliest, LIKELIEST_THREADS, Likeliest) {
  __shared__ Rank ranks[LIKELIEST_THREADS], floor;
  __shared__ int found, is_bad;
  const int thread = threadIdx.x, mask_start = p.mask_starts[blockIdx.x];
  const auto for_each_allowed = [&](auto visit) {
    bool is_finite = true;
    // A row is a whole number of packs.
    UNROLL_BY_8 for (int first = 4 * thread; first < p.tokens; first += 4 * LIKELIEST_THREADS) {
      const Pack<float, 4> logits = p.logits.get<4>(blockIdx.x * p.width + first);
      const unsigned allowed = mask_start < 0 ? ~0u : p.masks[mask_start + first / 32] >> first % 32;
      UNROLL for (int i = 0; i < 4; i++) {
        if (first + i >= p.tokens) continue;
        is_finite &= fabsf(logits.at[i]) < INFINITY;
        if (allowed >> i & 1) visit(rank_of(logits.at[i], first + i));
      }
    }
    if (!is_finite) is_bad = true;
  };
  const auto place_among = [&](int len) {
    int place = 0;
    for (int other = 0; other < len; other++) place += ranks[other] > ranks[thread];
    return place;
  };

  if (thread == 0) floor = 0, is_bad = false;
  __syncthreads();
  Rank best = 0;
  for_each_allowed([&](Rank rank) { best = max(best, rank); });
  best = max_of_lanes<4>(best);
  if (thread % 4 == 0) ranks[thread / 4] = best;

  int len = MOST_CANDIDATES;
  do {
    __syncthreads();
    len = min(len, LIKELIEST_THREADS);
    if (thread < len && ranks[thread] && place_among(len) == p.count - 1) floor = ranks[thread];
    if (thread == 0) found = 0;
    __syncthreads();
    const Rank lowest = floor;
    for_each_allowed([&](Rank rank) {
      if (rank < lowest) return;
      const int index = atomicAdd(&found, 1);
      if (index < LIKELIEST_THREADS) ranks[index] = rank;
    });
    __syncthreads();
    len = found;
  } while (len > LIKELIEST_THREADS);

  const int place = thread < len ? place_among(len) : thread;
  if (place < p.count) {
    const Candidate candidate = thread < len ? candidate_of(ranks[thread]) : Candidate{-INFINITY, 0};
    p.out[blockIdx.x * p.count + place] = is_bad ? Candidate{NAN, 0} : candidate;
  }
}
