#pragma once

#include <limits>
#include <span>

#include <tilefold/result.hpp>

#include "core/buffer.hpp"
#include "core/error.hpp"
#include "microkernels/table.hpp"

namespace tilefold::bench {

inline constexpr Activation relu{Activation::Kind::clamp, 0, std::numeric_limits<float>::infinity()};

/// Seeded values from -scale to scale, aligned as a session's arena is.
class Floats {
 public:
  explicit Floats(Index count, float scale = 1);

  [[nodiscard]] float* data() const { return buffer_.data<float>(); }
  [[nodiscard]] std::span<float> span() const { return {data(), buffer_.size() / sizeof(float)}; }
  /// One byte for each float, for 8-bit operands, where any bytes will do.
  [[nodiscard]] std::span<std::byte> bytes() const { return {buffer_.data(), span().size()}; }

 private:
  Buffer buffer_;
};

/// A copy in float16.
Buffer halves_of(const Floats& floats);

/// Keeps the compiler from dropping or merging the work that made a value, or that wrote to memory.
template <class T>
void keep(const T& value) {
  asm volatile("" : : "r"(&value) : "memory");
}

template <class T>
T value_of(Result<T>&& result) {
  if (!result) fail(result.error());
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

}  // namespace tilefold::bench
