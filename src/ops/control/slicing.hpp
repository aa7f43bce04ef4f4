// A *sequence* is a tensor that a Loop or Scan reads or writes one *slice* in each trip.
#pragma once

#include "ops/bodies.hpp"
#include "ops/context.hpp"

namespace tilefold::ops {

struct Slicing {
  Index axis = 0;  ///< of the sequence
  bool reversed = false;

  /// Makes `whole` the shape of so many slices. It keeps its memory.
  void join(const Shape& slice, Index trips, Shape& whole) const;
  /// Makes `slice` the shape of one slice, and returns how many there are.
  Index split(const Shape& whole, Shape& slice) const;

  /// A slice of this shape lies in so many equal runs of bytes.
  [[nodiscard]] std::size_t runs(const Shape& slice) const;
  /// Where the first run of a trip's slice lies, in runs. The others follow at intervals of `trips`.
  [[nodiscard]] std::size_t position(Index trip, Index trips) const {
    return static_cast<std::size_t>(reversed ? trips - 1 - trip : trip);
  }
};

/// Hands out the slices of an input.
class SliceReader {
 public:
  explicit SliceReader(Slicing slicing) : slicing_(slicing) {}

  /// Gives `slice` its type and shape, and returns the number of trips.
  Index begin(const Tensor& whole, Tensor& slice);
  /// Points `slice` at the trip's elements, which it gathers if they are not adjacent.
  void read(const Tensor& whole, Index trip, Index trips, Tensor& slice);

 private:
  Slicing slicing_;
  Shape shape_;
  Buffer gathered_;
};

/// Collects the slices of an output: in place if the plan knows its shape, and otherwise on a stack, as the
/// number of trips is known only at the end.
class SliceWriter {
 public:
  SliceWriter(Slicing slicing, std::size_t output) : slicing_(slicing), output_(output) {}

  [[nodiscard]] const Slicing& slicing() const { return slicing_; }
  [[nodiscard]] std::size_t output() const { return output_; }

  void write(const Tensor& slice, Index trip, const ControlOutputs& outputs);
  /// For a loop that makes no trip, and so has no slice to go by.
  void expect(DataType type, const Shape& slice);
  void finish(Index trips, ControlOutputs& outputs);

 private:
  void scatter(const std::byte* slice, Index trip, Index trips, std::byte* whole) const;

  Slicing slicing_;
  std::size_t output_;
  DataType type_ = DataType::undefined;
  Shape slice_;
  std::size_t slice_bytes_ = 0;
  Shape whole_;
  Buffer stack_;
};

}  // namespace tilefold::ops
