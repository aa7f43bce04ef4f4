#pragma once

#include <memory>
#include <vector>

#include "ops/context.hpp"

namespace tilefold::ops {

/// A list of tensors of one type. Copies share their items, and a change never shows in another copy.
class Sequence {
 public:
  /// With an undefined type, it takes that of its first item.
  explicit Sequence(DataType type);
  /// Throws unless the input is a sequence.
  Sequence(const OpContext& op, std::size_t input);

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Tensor operator[](Index position) const { return shared_->items[position]; }

  /// Appending takes constant time, unless another copy has appended first.
  void insert(Index position, const Tensor& item);
  void append(const Tensor& item) { insert(size_, item); }
  void erase(Index position);

  /// The container of graph/containers.hpp.
  [[nodiscard]] Tensor as_tensor() const;

 private:
  struct Shared {
    DataType type;
    std::vector<Tensor> items;  ///< of which this copy has the first `size_`
  };

  void unshare();

  std::shared_ptr<Shared> shared_;
  Index size_ = 0;
};

}  // namespace tilefold::ops
