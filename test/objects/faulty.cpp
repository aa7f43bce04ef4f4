// An object with each fault that the checks look for. It is never linked.
#include "microkernels/templates/gemm_tile.hpp"
#include "microkernels/templates/resident_tile.hpp"

namespace tilefold::kernels {

/// Outside an unnamed namespace, so its kernels are weak symbols.
struct Faulty {
  using Vec [[gnu::vector_size(16)]] = float;
  static constexpr Index max_lanes = 4;

  static constexpr Index lanes() { return max_lanes; }
  static Vec broadcast(float value) { return Vec{value, value, value, value}; }
  static Vec load(const float* from) { return Vec{from[0], from[1], from[2], from[3]}; }
  static Vec load_first(const float* from, Index /*count*/) { return load(from); }
  static void store(float* to, Vec value) { __builtin_memcpy(to, &value, sizeof value); }
  static void store_first(float* to, Vec value, Index /*count*/) { store(to, value); }
  static Vec max(Vec /*bound*/, Vec x) { return x; }
  static Vec min(Vec /*bound*/, Vec x) { return x; }
  static Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }
};

// More sums than any CPU has registers, and too few to hide their latency.
template void GemmTile<Faulty, RowMode::strided, 9, 8>::multiply(const GemmBlock&, TilePlace<float>&);
template void GemmTile<Faulty, RowMode::strided, 1, 1>::multiply(const GemmBlock&, TilePlace<float>&);
// A larger tile of B than any CPU has registers.
template void ResidentTile<Faulty, 24, 3>::multiply(const ResidentProduct&);

}  // namespace tilefold::kernels
