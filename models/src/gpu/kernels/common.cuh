#pragma once

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = ~0u;
constexpr int PAGE_TOKENS = 16;

// `N` values that move in one instruction, or in several of 16 bytes.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T at[N];
};

template <int N, class T>
DEVICE Pack<T, N> load(const T* from) {
  return *reinterpret_cast<const Pack<T, N>*>(from);
}

template <int N, class T>
DEVICE void store(T* to, const Pack<T, N>& values) {
  *reinterpret_cast<Pack<T, N>*>(to) = values;
}

template <class To, class From>
DEVICE To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <int N>
DEVICE void store_rounded(half* to, const Pack<float, N>& values) {
  Pack<half2, N / 2> rounded;
  UNROLL for (int i = 0; i < N / 2; i++) rounded.at[i] = __floats2half2_rn(values.at[2 * i], values.at[2 * i + 1]);
  store(reinterpret_cast<half2*>(to), rounded);
}

// Over each run of `LANES` neighbouring lanes.
template <int LANES>
DEVICE float sum_of_lanes(float value) {
  UNROLL for (int step = 1; step < LANES; step *= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
  return value;
}

template <int LANES, class T>
DEVICE T max_of_lanes(T value) {
  UNROLL for (int step = 1; step < LANES; step *= 2) value = max(value, __shfl_xor_sync(ALL_LANES, value, step));
  return value;
}

// F32 rows. A product of few rows is split by columns to fill the card, and its reader adds up the parts.
struct Sums {
  const float* values;
  int part_len;
  int parts;

  template <int N>
  DEVICE Pack<float, N> get(int index) const {
    Pack<float, N> total = {};
    UNROLL_BY_8 for (int part = 0; part < parts; part++) {
      const Pack<float, N> some = load<N>(values + size_t(part) * part_len + index);
      UNROLL for (int i = 0; i < N; i++) total.at[i] += some.at[i];
    }
    return total;
  }
};
