#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runtime/program.hpp"

namespace tilefold {

/// What a session holds from one run to the next: the inputs of its programs that the caller does not supply.
///
/// Each bound input has two buffers. A run reads one and writes the other, and they change places only if it
/// succeeds. Caches that lie in place need one, as a run writes only past their end.
class SessionState {
 public:
  /// For the first program of a session.
  explicit SessionState(const Program& program);
  static std::size_t bytes_for(const Program& program);

  // The steps of a run. They allocate only for new shapes.
  /// The caller's inputs, and then the state.
  std::span<const Tensor> added_to(std::span<const Tensor> inputs);
  /// For `RunExtras::state`.
  std::span<const std::span<std::byte>> buffers(const Program& program);
  /// Takes over the state among the outputs, and returns the others.
  std::span<const Tensor> advance(std::span<const Tensor> outputs);

  [[nodiscard]] Index positions() const { return static_cast<Index>(positions_); }
  void rewind(Index positions);
  void reset();
  [[nodiscard]] Tensor copy_of(std::string_view input) const;
  void set(std::string_view input, const Tensor& value);

 private:
  struct Bound {
    Port port;
    Shape shape;
    Buffer current;
    Buffer next;

    [[nodiscard]] Tensor tensor() const;
  };

  /// Whether positions are counted in the first input. That is right even if the caches drop their oldest.
  [[nodiscard]] bool counts_inputs() const { return store_.size() > 0 || mask_type_ != DataType::undefined; }
  [[nodiscard]] Index longest_cache() const;
  void require_room(Index used, Index added) const;
  [[nodiscard]] const Bound& find_fixed(std::string_view input) const;

  Index context_;
  std::size_t callers_inputs_;
  std::vector<Bound> bound_;
  Buffer store_;
  DataType mask_type_ = DataType::undefined;
  std::int64_t positions_ = 0;
  std::vector<Tensor> inputs_;
  std::vector<std::span<std::byte>> buffers_;
};

}  // namespace tilefold
