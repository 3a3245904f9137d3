// Enough of CUDA to run the kernels' own source on a CPU, for the tests.
//
// Blocks run one by one, each thread as a coroutine. A warp runs on alone until it meets a block's barrier, an
// asynchronous copy lands as late as it may, and shared memory starts as NaNs, so a missing wait shows.
#pragma once
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#define KERNEL(name, threads, Arguments)                                            \
  static void name##_thread(const Arguments&);                                      \
  extern "C" bool name(const Launch* launch, const Arguments* p, size_t len) {      \
    if (launch->block_threads > (threads) || len != sizeof(Arguments)) return false; \
    return run_grid(*launch, p, [](const void* arguments) { name##_thread(*static_cast<const Arguments*>(arguments)); }); \
  }                                                                                 \
  static void name##_thread(const Arguments& p)
#define DEVICE inline
#define UNROLL
#define UNROLL_BY_8
#define __shared__ static thread_local

using std::max;
using std::min;
using half = _Float16;
struct alignas(4) half2 { half x, y; };
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct Index { unsigned x, y, z; };
struct Launch { Index grid; unsigned block_threads, shared_bytes; };

inline thread_local Index threadIdx, blockIdx, blockDim, gridDim;

struct Thread {
  enum { RUNNING, AT_BARRIER, DONE } state;
  ucontext_t context;
  unsigned exchanges;
  std::deque<std::vector<std::pair<void*, const void*>>> copies;
};

inline thread_local struct {
  ucontext_t scheduler;
  Thread* current;
  void (*body)(const void*);
  const void* arguments;
  std::vector<uint4> shared;
  // Two in turn, since a lane can be one exchange ahead of the next.
  alignas(16) char exchanged[2][32 * 32];
} block;

inline void yield_thread() { swapcontext(&block.current->context, &block.scheduler); }

constexpr size_t STACK_BYTES = 32 << 10, MOST_SHARED_BYTES = 99 << 10;

inline void start(Thread& thread, char* stack) {
  thread.state = Thread::RUNNING, thread.exchanges = 0, thread.copies.assign(1, {});
  getcontext(&thread.context);
  thread.context.uc_stack.ss_sp = stack;
  thread.context.uc_stack.ss_size = STACK_BYTES;
  thread.context.uc_link = &block.scheduler;
  makecontext(&thread.context, [] { block.body(block.arguments), block.current->state = Thread::DONE; }, 0);
}

inline void run_block(std::vector<Thread>& threads) {
  for (bool is_done = false; !is_done;) {
    for (size_t first = 0; first < threads.size(); first += 32) {
      for (bool has_run = true; std::exchange(has_run, false);) {
        for (size_t index = first; index < first + 32; index++) {
          if (threads[index].state != Thread::RUNNING) continue;
          threadIdx.x = index, block.current = &threads[index], has_run = true;
          swapcontext(&block.scheduler, &threads[index].context);
        }
      }
    }
    is_done = true;
    for (Thread& thread : threads) {
      if (thread.state == Thread::AT_BARRIER) thread.state = Thread::RUNNING, is_done = false;
    }
  }
}

// False if a card would refuse the launch, or if the kernel wrote past its shared memory.
inline bool run_grid(const Launch& launch, const void* arguments, void (*body)(const void*)) {
  gridDim = launch.grid, blockDim = {launch.block_threads, 1, 1}, block.body = body, block.arguments = arguments;
  const unsigned blocks = gridDim.x * gridDim.y * gridDim.z;
  if (!blocks || gridDim.y > 65535 || blockDim.x % 32 || launch.shared_bytes > MOST_SHARED_BYTES) return false;
  std::vector<Thread> threads(blockDim.x);
  const std::unique_ptr<char[]> stacks(new char[STACK_BYTES * blockDim.x]);
  block.shared.assign(2 * MOST_SHARED_BYTES / 16, {~0u, ~0u, ~0u, ~0u});

  for (unsigned index = 0; index < blocks; index++) {
    blockIdx = {index % gridDim.x, index / gridDim.x % gridDim.y, index / gridDim.x / gridDim.y};
    memset(block.shared.data(), 0xff, launch.shared_bytes);
    for (Thread& thread : threads) start(thread, &stacks[STACK_BYTES * (&thread - threads.data())]);
    run_block(threads);
  }
  return std::all_of(block.shared.begin() + launch.shared_bytes / 16, block.shared.end(), [](uint4 it) { return it.x == ~0u; });
}

inline void __syncthreads() { block.current->state = Thread::AT_BARRIER, yield_thread(); }
inline void __threadfence() {}
inline char* dynamic_shared_memory() { return reinterpret_cast<char*>(block.shared.data()); }

// Gives what each lane of the warp passed.
template <class T>
const T* exchange_in_warp(const T& own) {
  static_assert(sizeof(T) <= 32);
  T* all = reinterpret_cast<T*>(block.exchanged[block.current->exchanges++ % 2]);
  all[threadIdx.x % 32] = own;
  yield_thread();
  return all;
}

template <class T>
T __shfl_xor_sync(unsigned, T value, int flip) { return exchange_in_warp(value)[threadIdx.x % 32 ^ flip]; }
template <class T>
T __ldcg(const T* from) { return *from; }
inline int atomicAdd(int* to, int value) { return std::exchange(*to, *to + value); }
inline unsigned atomicInc(unsigned* to, unsigned limit) { return std::exchange(*to, *to >= limit ? 0 : *to + 1); }
inline float rsqrtf(float value) { return 1 / std::sqrt(value); }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choices) {
  const unsigned long long bytes = 1ull * high << 32 | low;
  unsigned chosen = 0;
  for (int i = 0; i < 4; i++) chosen |= (bytes >> 8 * (choices >> 4 * i & 7) & 0xff) << 8 * i;
  return chosen;
}

inline half2 __floats2half2_rn(float x, float y) { return {half(x), half(y)}; }
inline float2 __half22float2(half2 a) { return {float(a.x), float(a.y)}; }
inline half2 __half2half2(half a) { return {a, a}; }
inline half2 __hsub2(half2 a, half2 b) { return {half(a.x - b.x), half(a.y - b.y)}; }
inline half2 __hmul2(half2 a, half2 b) { return {half(a.x * b.x), half(a.y * b.y)}; }
inline half2 __hfma2(half2 a, half2 b, half2 c) {
  return __floats2half2_rn(fmaf(a.x, b.x, c.x), fmaf(a.y, b.y, c.y));
}

inline void copy_async(void* to, const void* from) { block.current->copies.back().push_back({to, from}); }
inline void commit_copies() { block.current->copies.emplace_back(); }

template <int GROUPS_LEFT>
void wait_for_copies() {
  for (auto& groups = block.current->copies; groups.size() > GROUPS_LEFT + 1; groups.pop_front()) {
    for (const auto& [to, from] : groups.front()) *static_cast<uint4*>(to) = *static_cast<const uint4*>(from);
  }
}

inline void multiply_tiles(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  using Operands = std::array<half2, 6>;
  const unsigned words[] = {a[0], a[1], a[2], a[3], b0, b1}, lane = threadIdx.x % 32;
  Operands own;
  memcpy(&own, words, sizeof own);
  const Operands* all = exchange_in_warp(own);
  for (int i = 0; i < 4; i++) {
    for (int pair = 0; pair < 8; pair++) {
      const float2 left = __half22float2(all[lane / 4 * 4 + pair % 4][i / 2 + pair / 4 * 2]);
      const float2 right = __half22float2(all[(lane % 4 * 2 + i % 2) * 4 + pair % 4][4 + pair / 4]);
      sums[i] += left.x * right.x + left.y * right.y;
    }
  }
}

inline void load_tiles(unsigned (&tiles)[4], const half* row, bool transposes = false) {
  std::array<half, 8> own;
  memcpy(&own, row, sizeof own);
  const auto* rows = exchange_in_warp(own);
  const unsigned g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  for (int i = 0; i < 4; i++, rows += 8) {
    const half2 pair = transposes ? half2{rows[2 * t][g], rows[2 * t + 1][g]} : half2{rows[g][2 * t], rows[g][2 * t + 1]};
    memcpy(&tiles[i], &pair, sizeof pair);
  }
}

inline void load_tiles_transposed(unsigned (&tiles)[4], const half* row) { load_tiles(tiles, row, true); }
