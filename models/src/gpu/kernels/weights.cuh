// Weights as weights.rs packs them: tiles of 32 outputs by 64 columns, in the order that a warp reads them.
//
// A tile is four strips of 8 outputs. Of each strip, lane 4 g + t holds output g at columns 16 t to 16 t + 15.
// Each format is one lane's share of a tile, and decodes a strip of it to eight pairs.
#pragma once
#include "common.cuh"

constexpr int TILE_OUTPUTS = 32, TILE_COLUMNS = 64, STRIPS = 4, STRIP_OUTPUTS = 8, LANE_COLUMNS = 16;

using Decoded = Pack<half2, LANE_COLUMNS / 2>;

template <int N, class T>
DEVICE Pack<T, N> load_item(const char* items, int index) {
  return load<N>(reinterpret_cast<const T*>(items) + N * index);
}

// Two integers below 1024, less `zero`. As the mantissas of 1024 they need no conversion.
DEVICE half2 integer_pair(unsigned pair, int zero) {
  return __hsub2(bits_as<half2>(pair | 0x64006400u), bits_as<half2>(0x64006400u + 0x10001u * zero));
}

struct Q8 {
  static constexpr int TILE_BYTES = 2048 + 128;
  Pack<unsigned, 4> quants[STRIPS];
  Pack<half, STRIPS> scales;

  DEVICE Q8(const char* tile, int lane) : scales(load_item<STRIPS, half>(tile + 2048, lane / 2)) {
    UNROLL for (int strip = 0; strip < STRIPS; strip++) quants[strip] = load_item<4, unsigned>(tile, strip * WARP + lane);
  }

  DEVICE Decoded decode(int strip) const {
    Decoded weights;
    UNROLL for (int i = 0; i < 8; i++) {
      const unsigned pair = __byte_perm(quants[strip].at[i / 2], 0x64646464u, i % 2 ? 0x4342 : 0x4140);
      weights.at[i] = __hmul2(__hsub2(bits_as<half2>(pair), bits_as<half2>(0x64806480u)), __half2half2(scales.at[strip]));
    }
    return weights;
  }
};

// The low four bits of each weight.
struct Nibbles {
  static constexpr int BYTES = 1024;
  Pack<unsigned, 4> words[2];

  DEVICE Nibbles(const char* tile, int lane)
      : words{load_item<4, unsigned>(tile, lane), load_item<4, unsigned>(tile, WARP + lane)} {}

  DEVICE unsigned pair(int strip, int i) const { return words[strip / 2].at[strip % 2 * 2 + i / 4] >> i % 4 * 4 & 0xf000fu; }
};

struct Q4 {
  static constexpr int TILE_BYTES = Nibbles::BYTES + 256;
  Nibbles nibbles;
  Pack<half, 2 * STRIPS> scales_and_offsets;

  DEVICE Q4(const char* tile, int lane)
      : nibbles(tile, lane), scales_and_offsets(load_item<2 * STRIPS, half>(tile + Nibbles::BYTES, lane / 2)) {}

  DEVICE Decoded decode(int strip) const {
    const half2 scale = __half2half2(scales_and_offsets.at[2 * strip]);
    const half2 offset = __half2half2(scales_and_offsets.at[2 * strip + 1]);
    Decoded weights;
    UNROLL for (int i = 0; i < 8; i++) weights.at[i] = __hfma2(integer_pair(nibbles.pair(strip, i), 0), scale, offset);
    return weights;
  }
};

struct Q6 {
  static constexpr int TILE_BYTES = Nibbles::BYTES + 512 + 256;
  Nibbles nibbles;
  Pack<unsigned, STRIPS> high_bits;
  Pack<half, STRIPS> scales;

  DEVICE Q6(const char* tile, int lane)
      : nibbles(tile, lane),
        high_bits(load_item<STRIPS, unsigned>(tile + Nibbles::BYTES, lane)),
        scales(load_item<STRIPS, half>(tile + Nibbles::BYTES + 512, lane)) {}

  DEVICE Decoded decode(int strip) const {
    Decoded weights;
    UNROLL for (int i = 0; i < 8; i++) {
      const unsigned pair = nibbles.pair(strip, i) | (high_bits.at[strip] >> 2 * i & 0x30003u) << 4;
      weights.at[i] = __hmul2(integer_pair(pair, 32), __half2half2(scales.at[strip]));
    }
    return weights;
  }
};

struct F16 {
  static constexpr int TILE_BYTES = 4096;
  Decoded strips[STRIPS];

  DEVICE F16(const char* tile, int lane) {
    UNROLL for (int strip = 0; strip < STRIPS; strip++) strips[strip] = load_item<8, half2>(tile, strip * WARP + lane);
  }

  DEVICE Decoded decode(int strip) const { return strips[strip]; }
};

#define FOR_EACH_FORMAT(DEFINE) DEFINE(Q8) DEFINE(Q4) DEFINE(Q6) DEFINE(F16)

template <class Format>
DEVICE const char* tile_at(const char* weights, int columns, int band, int step) {
  return weights + (size_t(band) * (columns / TILE_COLUMNS) + step) * Format::TILE_BYTES;
}
