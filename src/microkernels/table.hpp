// The contract between the kernels of one ISA and the rest of the library.
//
// Sizes and strides count elements. Nothing needs more than an element's alignment. No kernel fails,
// allocates, or touches memory outside its operands, and none lets an output overlap an input unless it says
// so. The arithmetic for one output element never depends on where in a block it lies, so callers may cut
// work as they like without changing results. Arguments are plain data, so that no inline function is
// compiled both with and without an ISA's flags.
#pragma once

#include <cstddef>
#include <cstdint>

#include <tilefold/types.hpp>

#include "microkernels/arrays.hpp"
#include "microkernels/costs.hpp"

namespace tilefold {

/// How sums become outputs: activation(sum + bias[channel] + residual_scale * residual).
template <class T>
struct EpilogueOf {
  const T* bias = nullptr;
  const T* residual = nullptr;  ///< laid out as the output, with its own stride
  Index residual_stride = 0;
  float residual_scale = 1;
  Activation activation{};
};
using Epilogue = EpilogueOf<float>;

/// Where element (i, p) of A lies.
enum class RowMode : std::uint8_t {
  strided,  ///< a[i * a_stride + p]
  taps,  ///< a[offsets[i * a_stride + p / segment] + p % segment], or zero where the offset is `padding_tap`
  gathered,  ///< a[i * a_stride + offsets[p]]
};
inline constexpr std::int32_t padding_tap = -1;

/// The most columns of A that one call may cover, and the length of `zero_row`.
inline constexpr Index max_kc = 1024;
extern const float zero_row[max_kc];

/// A register tile of `mr` rows by `nr` columns. `nr` is a whole number of vectors.
struct Tile {
  Index mr = 0;
  Index nr = 0;
};

/// C = epilogue(A * B) on one cache block. The residual may be C itself, which is how K is blocked.
template <class T>
struct GemmBlockOf {
  Index m = 0;
  Index n = 0;
  Index k = 0;  ///< 0 to `max_kc`

  RowMode mode = RowMode::strided;
  const T* a = nullptr;
  Index a_stride = 0;
  const std::int32_t* offsets = nullptr;
  Index segment = 0;  ///< divides k

  /// Panels of k rows by nr columns, one after another. The last is only as many vectors wide as its columns
  /// need, and is filled out with zeros.
  const T* b = nullptr;

  T* c = nullptr;
  Index c_stride = 0;
  EpilogueOf<T> epilogue{};

  /// The loop order: true keeps a panel of B in L1 while rows of A pass, and false does the reverse.
  bool b_stationary = false;
  /// The next block's B, to fetch meanwhile if it may be cold. Only a hint: it is never read.
  const T* next_b = nullptr;
};
using GemmBlock = GemmBlockOf<float>;

template <class T>
struct GemmKernelOf {
  Tile tile;
  void (*multiply)(const GemmBlockOf<T>&) = nullptr;
  /// Give the same bits, in an order that suits those in-order cores. Either may be null.
  void (*multiply_on_a53)(const GemmBlockOf<T>&) = nullptr;
  void (*multiply_on_a55)(const GemmBlockOf<T>&) = nullptr;
};
using GemmKernel = GemmKernelOf<float>;

/// Consecutive outputs in one row of a channels-last depthwise convolution.
template <class T>
struct DepthwiseRowOf {
  const T* input = nullptr;  ///< column 0 of the first input row under the filter
  Index input_width = 0;
  Index pixel_stride = 0;
  Index row_stride = 0;  ///< from one filter row's input to the next
  Index rows = 0;        ///< filter rows that lie inside the image; may be 0
  Index channels = 0;

  const T* weights = nullptr;  ///< [filter row][filter column][channel], from the first of those rows
  Index taps = 0;              ///< filter columns
  Index stride = 1;
  Index dilation = 1;
  Index first_column = 0;  ///< under the first output's first tap; negative in the padding

  T* output = nullptr;
  Index output_stride = 0;
  Index count = 0;
  EpilogueOf<T> epilogue{};
};
using DepthwiseRow = DepthwiseRowOf<float>;

/// One tile of an image, on its way to or from the Winograd domain, where it is `points`² rows of channels.
template <class T>
struct WinogradInputOf {
  const T* image = nullptr;  ///< pixel (0, 0)
  Index height = 0;
  Index width = 0;
  Index row_stride = 0;
  Index pixel_stride = 0;
  Index top = 0;  ///< of the tile, which reads zeros outside the image
  Index left = 0;
  Index channels = 0;
  T* transformed = nullptr;  ///< each row has room for whole vectors
  Index point_stride = 0;
};
using WinogradInput = WinogradInputOf<float>;

template <class T>
struct WinogradOutputOf {
  const T* transformed = nullptr;  ///< each row is readable in whole vectors
  Index point_stride = 0;
  Index channels = 0;
  T* output = nullptr;  ///< the tile's first pixel, as is the epilogue's residual
  Index pixel_stride = 0;
  Index image_width = 0;
  Index rows = 0;  ///< the part of the tile that lies inside the image
  Index columns = 0;
  EpilogueOf<T> epilogue{};
};
using WinogradOutput = WinogradOutputOf<float>;

/// Transforms for one of `winograd_variants`, in the same order.
template <class T>
struct WinogradKernelsOf {
  void (*input)(const WinogradInputOf<T>&) = nullptr;
  void (*output)(const WinogradOutputOf<T>&) = nullptr;
};
using WinogradKernels = WinogradKernelsOf<float>;
inline constexpr int winograd_variant_count = 4;
/// The later variants lose too many bits for float16.
inline constexpr int half_winograd_variant_count = 2;

/// Consecutive tiles along a row, for Winograd in one dimension. A tile's pixels are `dilation` apart, so
/// that many tiles interleave, each in a *phase* of its own.
struct RowTiles {
  Index count = 0;
  Index outputs = 0;  ///< of each: 4, 5 or 6
  Index dilation = 1;
  Index phase = 0;  ///< of the first
};

/// In the Winograd domain, a tile is eight rows of channels. Each has room for whole vectors.
struct RowWinogradInput {
  RowTiles tiles;
  const float* pixels = nullptr;  ///< column 0
  Index width = 0;                ///< zeros are read outside it
  Index pixel_stride = 0;
  Index left = 0;      ///< of the first tile
  Index points = 0;    ///< the rest of a tile's eight count as zeros
  Index channels = 0;  ///< up to `max_kc`
  float* transformed = nullptr;
  Index tile_stride = 0;
  Index point_stride = 0;
};

struct RowWinogradOutput {
  RowTiles tiles;
  const float* transformed = nullptr;
  Index tile_stride = 0;
  Index point_stride = 0;
  Index channels = 0;
  float* output = nullptr;  ///< the first tile's first pixel, as is the epilogue's residual
  Index pixel_stride = 0;
  Index width = 0;  ///< from there to the end of the row
  Epilogue epilogue{};
};

struct RowWinogradKernels {
  void (*input)(const RowWinogradInput&) = nullptr;
  void (*output)(const RowWinogradOutput&) = nullptr;
};

/// sums[n][i] = bias[n] + the sum over p of weights[n][p] * planes[offsets[p] + i]
struct PlanarFilters {
  const float* planes = nullptr;
  const std::int32_t* offsets = nullptr;
  Index depth = 0;
  const float* weights = nullptr;
  const float* bias = nullptr;
  Index outputs = 0;  ///< 1 to `max_planar_outputs`
  float* sums = nullptr;
  Index sum_stride = 0;
  Index count = 0;  ///< is rounded up to whole tiles, for which both operands have room
};
inline constexpr int max_planar_outputs = 4;
/// The vectors in a tile, by the number of outputs.
inline constexpr int planar_vectors[max_planar_outputs + 1] = {0, 8, 4, 3, 3};

/// A matrix of unsigned 4-bit or 8-bit levels, which stand for (level - zero point) * scale.
///
/// It is cut into panels of `low_bit_vectors` vectors of columns, of which the last is filled out with zeros.
/// A panel holds each group of rows in turn: a row of float scales, perhaps a row of float zero points, and
/// then rows of words. A word has consecutive levels of one column, from its lowest bits up.
struct LowBitMatrix {
  const std::uint32_t* words = nullptr;
  Index group = 0;  ///< a multiple of 8
  Index groups = 0;
  bool has_zero_points = false;  ///< otherwise each is 8 or 128
  /// For the `coded` kernels: 16 numbers, with which a 4-bit level stands for codebook[level] * scale.
  const float* codebook = nullptr;
};
inline constexpr int low_bit_vectors = 4;

/// Kernels leave each field of a word but the last in its place. This factor makes up for that.
consteval float low_bit_factor(int bits, int field) {
  return (field + 1) * bits == 32 ? 1 : 1 / static_cast<float>(1U << field * bits);
}

/// C = epilogue(A * B), for few rows of A.
struct LowBitBlock {
  Index m = 0;
  Index n = 0;
  /// Dense, filled out with zeros to whole groups, and each element times its field's `low_bit_factor`.
  /// The `coded` kernels need neither those factors nor the sums.
  const float* a = nullptr;
  const float* negated_sums = nullptr;  ///< of each group in each row of A, without those factors
  LowBitMatrix b{};
  float* c = nullptr;
  Index c_stride = 0;
  Epilogue epilogue{};
};

struct LowBitKernels {
  void (*multiply)(const LowBitBlock&) = nullptr;
  /// y = the part of B that starts here. `row` starts a group; `column` and y's columns are whole vectors.
  void (*expand)(const LowBitMatrix& b, Index row, Index column, const Block& y) = nullptr;
};

enum class PoolOp : std::uint8_t { max, sum };

/// Reduces a window of pixels, each a row of channels, for each row of the output block. A window is not
/// empty.
template <class T>
struct PoolWindowsOf {
  PoolOp op = PoolOp::max;
  const T* input = nullptr;  ///< the first window's first pixel
  Index step = 0;            ///< from one window to the next
  Index height = 1;
  Index width = 1;
  Index row_stride = 0;  ///< between the pixels of a window
  Index pixel_stride = 0;
  float scale = 1;  ///< multiplies sums
};
using PoolWindows = PoolWindowsOf<float>;

/// Where in a row of A one step of depth reads.
struct StepPlace {
  std::int32_t segment;
  std::int32_t element;
};

/// The 32-bit sums of some rows of A times one panel of 8-bit B. They wrap, and never saturate.
///
/// The depth is `tap_count` segments of `steps` groups each, at least one. A row's segment t starts at
/// element rows[i] + taps[t] of `a`. The panel holds, for each group of depth, `n` columns of one group each.
struct IntegerBlock {
  Index m = 0;  ///< if it is odd, `rows` and `sums` have room for one more, and that row is readable
  Index n = 0;  ///< whole vectors, up to the tile's
  const std::byte* a = nullptr;
  const Index* rows = nullptr;
  const Index* taps = nullptr;
  Index tap_count = 0;
  Index steps = 0;
  const std::int8_t* b = nullptr;
  const std::int32_t* start = nullptr;  ///< what each column's sums begin with
  std::int32_t* sums = nullptr;         ///< m by n
  /// An address to fetch, which moves on by `ahead_step` bytes with each step of each tile. Only a hint.
  std::uintptr_t ahead = 0;
  std::uintptr_t ahead_step = 0;
  /// For a kernel that `saturates`: further steps, whose weights are laid out as the panel's are.
  Index extra_steps = 0;
  const StepPlace* extra_places = nullptr;
  const std::int8_t* extra_b = nullptr;
};

struct IntegerKernel {
  Tile tile;
  Index lanes = 1;  ///< columns in a vector
  Index group = 1;  ///< consecutive steps of depth that one instruction sums
  /// How A must be held: uint8, int8, or int16 in the range of uint8.
  DataType a_type = DataType::int16;
  /// Multiply-adds in the time of one vector of float ones, for each lane. For cost models.
  double speed = 1;
  /// It adds each two neighbouring products in 16 bits, and so is exact only where their weights have a sum
  /// of -128 to 128.
  bool saturates = false;
  void (*multiply)(const IntegerBlock&) = nullptr;
  /// May be null. It is faster, on the same panels, but adds the products of two steps in 16 bits, and so is
  /// exact only where no weight is -128.
  void (*multiply_paired)(const IntegerBlock&) = nullptr;
  /// to[i] = from[i] ^ flip, as `a_type`.
  void (*convert)(const std::uint8_t* from, Index count, std::uint8_t flip, std::byte* to) = nullptr;
};

/// Rows of an image, on their way into words. A word holds one channel of one pixel, in as many rows as a dot
/// product sums. Each element starts as a byte filled out with zeros, or as 0 for an absent row.
struct ByteRows {
  const std::uint8_t* first_row = nullptr;
  Index row_stride = 0;
  Index rows = 0;   ///< at least one
  Index first = 0;  ///< the element that the first row becomes
  Index pixels = 0;
  Index pixel_stride = 0;
  Index channels = 0;         ///< at least a vector
  std::uint32_t pattern = 0;  ///< is combined with each word, by exclusive or
};

/// sums[i][c] = start[c] + the sum over steps of dot(words[i * pixel_step + offsets[step] + c], weights)
///
/// Channels are rounded up to whole vectors, and pixels to whole strips. All operands have room for that.
struct IntegerDepthwiseRow {
  const std::uint32_t* words = nullptr;
  Index pixel_step = 0;
  const Index* offsets = nullptr;
  Index steps = 0;
  const std::int8_t* weights = nullptr;  ///< [vector of channels][step][lane][row]
  const std::int32_t* start = nullptr;
  Index channels = 0;
  std::int32_t* sums = nullptr;
  Index sum_stride = 0;
  Index count = 0;
};
inline constexpr int integer_depthwise_strip = 7;

/// The first three are as in `IntegerKernel`. A group fills a word.
struct IntegerDepthwiseKernels {
  Index lanes = 0;
  Index group = 0;
  DataType a_type = DataType::undefined;
  void (*interleave)(const ByteRows&, std::uint32_t* to) = nullptr;
  void (*multiply)(const IntegerDepthwiseRow&) = nullptr;
  /// May be null. As in `IntegerKernel`, it is faster, and exact only where no weight is -128.
  void (*multiply_paired)(const IntegerDepthwiseRow&) = nullptr;
};

/// Integer sums on their way to numbers: sum * scales[column] + shifts[column], rounded after each operation.
/// Each row, and both arrays, are readable in whole vectors.
struct ScaledSums {
  const std::int32_t* integers = nullptr;
  const float* floats = nullptr;  ///< if there are no integers; they hold whole numbers
  Index row_stride = 0;
  const float* scales = nullptr;
  const float* shifts = nullptr;
};

/// These round to the nearest, ties to even, and give the same bytes on every ISA.
struct ByteKernels {
  /// y = x / scale + zero point, saturated. NaN gives the lowest level.
  void (*quantize)(const float* x, Index x_stride, const Quantization&, const ByteBlock& y) = nullptr;
  void (*dequantize)(const std::uint8_t* x, Index x_stride, const Quantization&, const Block& y) = nullptr;
  /// y = clamp(sums, low, high) + zero point, which must fit in 8 bits.
  void (*requantize)(const ScaledSums&, float low, float high, float zero_point,
                     const ByteBlock& y) = nullptr;
  /// y = epilogue(sums). The epilogue has no bias.
  void (*rescale)(const ScaledSums&, const Epilogue&, const Block& y) = nullptr;
  /// As `KernelTable::pool`, for the maximum. `x` stands in for the windows' input.
  void (*max_pool)(const PoolWindows&, const std::uint8_t* x, DataType type, const ByteBlock& y) = nullptr;
  /// Widens range[0] to range[1] to include x and 0. A number that is not finite makes both NaN.
  void (*widen_range)(const float* x, Index count, float* range) = nullptr;
  /// y = table[x], from 256 entries. y may be x. A fast path.
  void (*look_up)(const std::uint8_t* table, const std::uint8_t* x, Index x_stride,
                  const ByteBlock& y) = nullptr;
};

/// C = A * B for a few rows of floats, where B is one panel of the usual GEMM tile, but in float16. It gives
/// the bits of that kernel, and waits less on a B that is cold.
struct HalfPanelProduct {
  const float* a = nullptr;
  Index a_stride = 0;
  Index k = 0;
  const Half* b = nullptr;
  Block c{};  ///< as wide as the tile
  /// The bytes from B to as many more, which are fetched meanwhile. Only a hint.
  std::uintptr_t ahead = 0;
};

struct BlockDotKernels;

inline constexpr int max_gemm_kernels = 3;

/// What convolutions, products and pools need, on floats or on halves.
template <class T>
struct LayerKernels {
  Index lanes = 0;

  /// The usual tile first. Unused entries have no function.
  GemmKernelOf<T> gemm[max_gemm_kernels]{};
  /// A `GemmBlock` of one strided row, whose panels are `nr` wide. Reads several panels at once.
  void (*gemv)(const GemmBlockOf<T>&, Index nr) = nullptr;
  void (*depthwise)(const DepthwiseRowOf<T>&) = nullptr;
  WinogradKernelsOf<T> winograd[winograd_variant_count]{};

  /// y = activation(x), with columns as channels. y may be x.
  void (*activate)(const Activation&, const T* x, Index x_stride, const BlockOf<T>& y) = nullptr;
  /// y = a op b. Column strides are 1, or 0 to repeat a value along a row. y may be a or b.
  void (*binary)(BinaryOp, const MatrixOf<T>& a, const MatrixOf<T>& b, const BlockOf<T>& y) = nullptr;
  void (*pool)(const PoolWindowsOf<T>&, const BlockOf<T>& y) = nullptr;
};

/// The entries that are called fast paths are null in a build without those.
struct KernelTable : LayerKernels<float> {
  const char* isa = nullptr;
  Costs costs{};

  /// Has no lanes where the ISA lacks float16 arithmetic. Products are summed in float16. Pools are summed,
  /// and most curved activations computed, in float32.
  LayerKernels<Half> half{};

  /// y += alpha * a * B, for one row `a` of k and a k by n matrix that is read in place. One of B's strides
  /// is 1, and which one decides the order of the sums.
  void (*gemv_unpacked)(float alpha, const float* a, const MatrixView& b, Index k, Index n,
                        float* y) = nullptr;
  /// As `depthwise`, where each output reads every channel of its group, whose size divides `lanes`. Weights
  /// are [filter row][filter column][input within the group][channel]. Null on an ISA that would not gain by
  /// it.
  void (*grouped)(const DepthwiseRow&, Index group_size) = nullptr;
  /// Both are fast paths.
  RowWinogradKernels row_winograd{};
  void (*filter_planes)(const PlanarFilters&) = nullptr;
  LowBitKernels four_bit{};
  LowBitKernels eight_bit{};
  LowBitKernels coded{};
  /// Null where the ISA has none.
  const BlockDotKernels* block_dots = nullptr;
  /// For a key-value cache. Null on an ISA that cannot load float16.
  void (*multiply_half_panel)(const HalfPanelProduct&) = nullptr;

  /// The softmax of each row. y may be x.
  void (*softmax)(const float* x, Index x_stride, const Block& y) = nullptr;
  /// One piece of a softmax that comes in several. Raises each row's peak to the row's largest, replaces x
  /// with exp(x - peak), and gives the sum of that. A fast path.
  void (*exponentiate)(const Block& x, float* peaks, float* sums) = nullptr;
  /// y may be x.
  RowMoments (*normalize)(const RowNormalization&, const float* x, float* y, Index count) = nullptr;
  float (*sum)(const float* x, Index count) = nullptr;
  /// y[i] = the sum over r of weights[r] * rows[r][i], as interpolation needs. y may be a row.
  void (*blend)(const float* const* rows, const float* weights, Index row_count, float* y,
                Index count) = nullptr;
  /// y[i] = the sum over j of (a[i][j] - b[i][j])². It is fast where either stride is 1 in both.
  void (*distances)(const MatrixView& a, const MatrixView& b, Index rows, Index columns, float* y) = nullptr;
  /// Sums a - b, and its square, down each column of rows that lie `stride` apart. Starts to load as many
  /// more.
  void (*column_gaps)(const float* a, const float* b, Index stride, Index rows, Index columns, float* sums,
                      float* squares) = nullptr;
  /// y[i][j] = x[j][i], bit for bit. Two rows or two columns, as in a channel shuffle, are vectorised too.
  void (*transpose)(const float* x, Index x_stride, const Block& y) = nullptr;
  /// Runs `rounds` of independent multiply-adds in registers, and returns the flops: the arithmetic peak.
  double (*peak)(Index rounds) = nullptr;

  IntegerKernel integer{};
  /// Fast paths that only some ISAs have. The first is faster than `integer` where few weights are large.
  IntegerKernel saturating{};
  IntegerDepthwiseKernels integer_depthwise{};
  ByteKernels bytes{};
  ArrayKernels arrays{};
};

}  // namespace tilefold
