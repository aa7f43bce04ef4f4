#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <tuple>

#include "core/arithmetic.hpp"
#include "core/buffer.hpp"
#include "core/function_ref.hpp"

namespace tilefold {

class WeightCache;
using PackedWeights = std::shared_ptr<const Buffer>;

/// A layer's weights as the model holds them. They are read only while the layer is being prepared.
struct Weights {
  const void* data = nullptr;
  /// A factor for each output channel, such as a batch normalisation's, that packing folds into floats. May
  /// be empty.
  std::span<const float> scale{};
  /// Where packed forms are shared between plans. Without one, each layer packs its own.
  WeightCache* cache = nullptr;
  /// Stands for `data` in the cache.
  std::uint64_t id = 0;
  DataType type = DataType::float32;
  /// For 8-bit weights: one for each output channel.
  std::span<const std::int32_t> zero_points{};

  template <class T = float>
  [[nodiscard]] const T* elements() const {
    return static_cast<const T*>(data);
  }
  [[nodiscard]] std::span<const float> scales_of(Range channels) const {
    return scale.empty() ? scale : scale.subspan(channels.begin, channels.size());
  }

  /// The weights in the arrangement that `form` describes in full, which `fill` writes if it is new.
  [[nodiscard]] PackedWeights packed(const std::string& form, std::size_t bytes,
                                     FunctionRef<void(const Buffer&)> fill) const;
};

/// Every packed form of a model's weights. Thread-safe.
class WeightCache {
 public:
  PackedWeights find_or_pack(const Weights& weights, const std::string& form,
                             FunctionRef<PackedWeights()> pack);

  [[nodiscard]] bool holds(const Weights& weights, const std::string& form) const;

  /// Frees the forms that no plan holds.
  void drop_unused();

  /// How many forms have been packed.
  [[nodiscard]] std::size_t size() const;

 private:
  using Key = std::tuple<std::uint64_t, std::string, std::string>;  // id, form, bytes of the scale

  static Key key_of(const Weights& weights, const std::string& form);

  mutable std::mutex mutex_;
  std::map<Key, PackedWeights> forms_;
};

}  // namespace tilefold
