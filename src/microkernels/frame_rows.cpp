// Plain loops, which the compiler vectorises once for each ISA.
#include "microkernels/frame_rows.hpp"

#include <bit>
#include <string_view>

#include "microkernels/features.hpp"
#include "microkernels/templates/vectors.hpp"

#ifdef __x86_64__
#include <tmmintrin.h>
#endif
#ifdef __aarch64__
#include <arm_neon.h>
#endif

// Says that a loop's outputs overlap none of its inputs.
#ifdef __clang__
#define TILEFOLD_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define TILEFOLD_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace tilefold {
namespace {

TILEFOLD_INLINE float at_least(float bound, float x) { return x > bound ? x : bound; }
TILEFOLD_INLINE float at_most(float bound, float x) { return x < bound ? x : bound; }
TILEFOLD_INLINE float saturated(float level) { return at_most(255, at_least(0, level)); }
TILEFOLD_INLINE float luma_of(float y, YuvFactors factors) {
  return at_least(0, y - factors.black) * factors.gain;
}

/// Calls `add(sample, column, first)` for each tap of each column, in loops that need no remainder.
template <class Add>
TILEFOLD_INLINE void for_each_tap(Index taps, Index columns, const Add& add) {
  const Index padded = (columns + RowTaps::block - 1) & -RowTaps::block;
  TILEFOLD_INDEPENDENT for (Index x = 0; x < padded; ++x) add(x, x, true);
  for (Index tap = 1; tap < taps; ++tap) {
    TILEFOLD_INDEPENDENT for (Index x = 0; x < padded; ++x) add(tap * columns + x, x, false);
  }
}

TILEFOLD_INLINE void add_to(float& sum, float term, bool first) { sum = first ? term : sum + term; }

TILEFOLD_INLINE void resize_bytes(RowTaps row, YuvFactors factors, float* levels) {
  for_each_tap(row.taps, row.columns, [&](Index i, Index x, bool first) TILEFOLD_INLINE_LAMBDA {
    add_to(levels[x], row.weights[i] * at_most(255, luma_of(row.samples[0][i], factors)), first);
  });
}

TILEFOLD_INLINE void resize_words(RowTaps row, float* levels) {
  for_each_tap(row.taps, row.columns, [&](Index i, Index x, bool first) TILEFOLD_INLINE_LAMBDA {
    const float word = kernels::load_word<std::uint16_t>(row.samples[0] + 2 * i);
    add_to(levels[x], row.weights[i] * (word * (1.0F / 257)), first);
  });
}

// Colours saturate before they are mixed, as they would in a picture that was converted and then resized.
TILEFOLD_INLINE void resize_yuv(RowTaps row, YuvFactors factors, float* red, float* green, float* blue) {
  for_each_tap(row.taps, row.columns, [&](Index i, Index x, bool first) TILEFOLD_INLINE_LAMBDA {
    const float weight = row.weights[i];
    const float luma = luma_of(row.samples[0][i], factors);
    const auto u = static_cast<float>(row.samples[1][i] - 128);
    const auto v = static_cast<float>(row.samples[2][i] - 128);
    add_to(red[x], weight * saturated(luma + factors.red_v * v), first);
    add_to(green[x], weight * saturated(luma + factors.green_u * u + factors.green_v * v), first);
    add_to(blue[x], weight * saturated(luma + factors.blue_u * u), first);
  });
}

TILEFOLD_INLINE void interleave(const float* x, Index stride, float* y, Index count) {
  TILEFOLD_INDEPENDENT for (Index i = 0; i < count; ++i) {
    y[3 * i] = x[i];
    y[3 * i + 1] = x[stride + i];
    y[3 * i + 2] = x[2 * stride + i];
  }
}

TILEFOLD_INLINE void to_bytes(const float* x, float lowest, std::uint8_t* y, Index count) {
  constexpr float shifter = 0x1.8p23F;  // floats near it are integers, which lie in their low bits
  TILEFOLD_INDEPENDENT for (Index i = 0; i < count; ++i) {
    const float shifted = at_most(lowest + 255, at_least(lowest, x[i])) + shifter;
    y[i] = static_cast<std::uint8_t>(std::bit_cast<std::uint32_t>(shifted));
  }
}

/// `Isa::compiled<loop>` is that loop in the ISA's instructions.
template <class Isa>
constexpr FrameKernels kernels_for(decltype(FrameKernels::gather) gather) {
  return {gather,
          &Isa::template compiled<resize_bytes>,
          &Isa::template compiled<resize_words>,
          &Isa::template compiled<resize_yuv>,
          &Isa::template compiled<interleave>,
          &Isa::template compiled<to_bytes>};
}

struct Baseline {
  template <auto loop, class... Arguments>
  static void compiled(Arguments... arguments) {
    loop(arguments...);
  }
};

#ifdef __x86_64__
struct Avx2 {
  template <auto loop, class... Arguments>
  [[gnu::target("avx2")]] static void compiled(Arguments... arguments) {
    loop(arguments...);
  }
};

struct Avx512 {
  template <auto loop, class... Arguments>
  [[gnu::target("avx512f,avx512bw")]] static void compiled(Arguments... arguments) {
    loop(arguments...);
  }
};

[[gnu::target("avx2")]] void gather_vectors(const std::uint8_t* row, const ByteShuffle* shuffles, Index count,
                                            std::uint8_t* picked) {
  for (const ByteShuffle* shuffle = shuffles; shuffle != shuffles + count; picked += shuffle++->count) {
    const __m128i window = _mm_loadu_si128(reinterpret_cast<const __m128i*>(row + shuffle->start));
    const __m128i picks = _mm_loadu_si128(reinterpret_cast<const __m128i*>(shuffle->picks));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(picked), _mm_shuffle_epi8(window, picks));
  }
}
#endif
#ifdef __aarch64__
void gather_vectors(const std::uint8_t* row, const ByteShuffle* shuffles, Index count, std::uint8_t* picked) {
  for (const ByteShuffle* shuffle = shuffles; shuffle != shuffles + count; picked += shuffle++->count)
    vst1q_u8(picked, vqtbl1q_u8(vld1q_u8(row + shuffle->start), vld1q_u8(shuffle->picks)));
}
#endif

}  // namespace

void gather_singly(const std::uint8_t* row, const ByteShuffle* shuffles, Index count, std::uint8_t* picked) {
  for (const ByteShuffle* shuffle = shuffles; shuffle != shuffles + count; ++shuffle) {
    const std::uint8_t* window = row + shuffle->start;
    for (Index i = 0, picks = shuffle->count; i < picks; ++i) *picked++ = window[shuffle->picks[i]];
  }
}

const FrameKernels& frame_kernels([[maybe_unused]] const KernelTable& table) {
#ifdef __x86_64__
  static constexpr FrameKernels avx512 = kernels_for<Avx512>(gather_vectors);
  static constexpr FrameKernels avx2 = kernels_for<Avx2>(gather_vectors);
  const std::string_view isa = table.isa;
  if (isa.starts_with("avx512") && detect_features().avx512_bw) return avx512;
  if (isa.starts_with("avx")) return avx2;
#endif
#ifdef __aarch64__
  static constexpr FrameKernels neon = kernels_for<Baseline>(gather_vectors);
  if (table.lanes > 1) return neon;
#endif
  static constexpr FrameKernels baseline = kernels_for<Baseline>(gather_singly);
  return baseline;
}

}  // namespace tilefold
