#include "ops/control/slicing.hpp"

#include <algorithm>

#include "core/ranges.hpp"
#include "graph/containers.hpp"

namespace tilefold::ops {

void Slicing::join(const Shape& slice, Index trips, Shape& whole) const {
  whole = slice;
  whole.insert(whole.begin() + static_cast<Index>(resolve_axis(axis, slice.size() + 1)), trips);
}

Index Slicing::split(const Shape& whole, Shape& slice) const {
  const std::size_t cut = resolve_axis(axis, whole.size());
  slice = whole;
  slice.erase(slice.begin() + static_cast<Index>(cut));
  return whole[cut];
}

std::size_t Slicing::runs(const Shape& slice) const {
  return static_cast<std::size_t>(count_between(slice, 0, resolve_axis(axis, slice.size() + 1)));
}

Index SliceReader::begin(const Tensor& whole, Tensor& slice) {
  require(size_of(whole.type()) != 0, "a scan input must be a tensor");
  const Index trips = slicing_.split(whole.shape(), shape_);
  if (slice.type() != whole.type() || slice.shape() != shape_) slice = {whole.type(), shape_, {}};
  return trips;
}

void SliceReader::read(const Tensor& whole, Index trip, Index trips, Tensor& slice) {
  const std::size_t size = whole.bytes().size() / static_cast<std::size_t>(trips);
  const std::size_t runs = slicing_.runs(shape_);
  const std::size_t first = slicing_.position(trip, trips);
  if (runs == 1 || size == 0) return slice.point_at(whole.bytes().subspan(first * size, size));
  if (gathered_.size() < size) gathered_ = Buffer(size);
  const std::size_t length = size / runs;
  for (std::size_t run = 0; run < runs; ++run) {
    std::copy_n(whole.bytes().data() + (run * static_cast<std::size_t>(trips) + first) * length, length,
                gathered_.data() + run * length);
  }
  slice.point_at({gathered_.data(), size});
}

void SliceWriter::expect(DataType type, const Shape& slice) {
  require(type != DataType::undefined, "output ", output_, " is empty, and has no type");
  type_ = type;
  slice_ = slice;
}

void SliceWriter::write(const Tensor& slice, Index trip, const ControlOutputs& outputs) {
  require(!is_container(slice.type()), "a scan output must be a tensor");
  if (trip == 0) expect(slice.type(), slice.shape());
  require(slice.type() == type_ && slice.shape() == slice_, "a scan output changes from ", type_, " ", slice_,
          " to ", slice.type(), " ", slice.shape());
  slice_bytes_ = slice.bytes().size();
  if (slice_bytes_ == 0) return;

  if (const std::span<std::byte> whole = outputs.planned(output_); !whole.empty()) {
    const auto trips = static_cast<Index>(whole.size() / slice_bytes_);
    require(trip < trips, "it makes more than the ", trips, " trips that were planned");
    return scatter(slice.bytes().data(), trip, trips, whole.data());
  }
  const std::size_t used = static_cast<std::size_t>(trip) * slice_bytes_;
  if (used + slice_bytes_ > stack_.size()) {
    Buffer larger(used + used / 2 + slice_bytes_);
    std::copy_n(stack_.data(), used, larger.data());
    stack_ = std::move(larger);
  }
  copy_to(slice.bytes(), stack_.data() + used);
}

void SliceWriter::finish(Index trips, ControlOutputs& outputs) {
  slicing_.join(slice_, trips, whole_);
  std::byte* whole = outputs.place(output_, type_, whole_);
  if (slice_bytes_ == 0 || !outputs.planned(output_).empty()) return;
  for (Index trip = 0; trip < trips; ++trip)
    scatter(stack_.data() + static_cast<std::size_t>(trip) * slice_bytes_, trip, trips, whole);
}

void SliceWriter::scatter(const std::byte* slice, Index trip, Index trips, std::byte* whole) const {
  const std::size_t runs = slicing_.runs(slice_);
  const std::size_t length = slice_bytes_ / runs;
  const std::size_t first = slicing_.position(trip, trips);
  for (std::size_t run = 0; run < runs; ++run)
    std::copy_n(slice + run * length, length,
                whole + (run * static_cast<std::size_t>(trips) + first) * length);
}

}  // namespace tilefold::ops
