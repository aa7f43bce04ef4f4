#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/buffer.hpp"
#include "core/function_ref.hpp"

namespace tilefold {

class WeightCache;

/// Weights as a kernel reads them, in a buffer or in a packed file.
class PackedBytes {
 public:
  PackedBytes(const std::byte* first, std::size_t size, std::shared_ptr<const void> owner)
      : first_(first), size_(size), owner_(std::move(owner)) {}

  /// Null in a plan that is only being measured.
  template <class T = std::byte>
  [[nodiscard]] const T* data() const {
    return reinterpret_cast<const T*>(first_);
  }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  const std::byte* first_;
  std::size_t size_;
  std::shared_ptr<const void> owner_;
};
using PackedWeights = std::shared_ptr<const PackedBytes>;

/// A layer's weights as the model holds them. They are read only while the layer is being prepared.
struct Weights {
  /// Floats may lie at any address, as they do in a file. `copy_block` and `float_at` can read them there.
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

/// An entry of a `WeightCache`, as a packed file holds it.
struct StoredForm {
  std::uint64_t id = 0;
  std::string_view form;
  std::string_view scale;  ///< the bytes of its floats
  std::span<const std::byte> bytes;
};

/// Every packed form of a model's weights. Thread-safe.
class WeightCache {
 public:
  WeightCache() = default;
  /// A cache that packs nothing, for measuring a plan. It only counts the bytes that `real` lacks.
  explicit WeightCache(const WeightCache* real) : real_(real) {}

  PackedWeights find_or_pack(const Weights& weights, const std::string& form, std::size_t bytes,
                             FunctionRef<PackedWeights()> pack);

  [[nodiscard]] bool holds(const Weights& weights, const std::string& form) const;

  /// Frees the forms that no plan holds.
  void drop_unused();

  /// How many forms have been packed.
  [[nodiscard]] std::size_t size() const;
  /// What a cache that packs nothing has counted.
  [[nodiscard]] std::size_t counted_bytes() const { return counted_bytes_; }
  /// Lets it count memory that a form needs only while it is being packed, which serves each form in turn.
  void count_staging(std::size_t bytes);

  /// In the order in which they were first needed. They refer to the cache.
  [[nodiscard]] std::vector<StoredForm> stored_forms() const;
  /// Adds a form that takes no memory of its own, and so is never dropped.
  void adopt(const StoredForm& stored, const std::shared_ptr<const void>& owner);

 private:
  using Key = std::tuple<std::uint64_t, std::string, std::string>;  // id, form, bytes of the scale
  struct Entry {
    PackedWeights weights;
    std::size_t order;
    bool adopted;
  };

  static Key key_of(const Weights& weights, const std::string& form);

  const WeightCache* real_ = nullptr;
  mutable std::mutex mutex_;
  std::map<Key, Entry> forms_;
  std::size_t added_ = 0;
  std::size_t counted_bytes_ = 0;
  std::size_t staging_bytes_ = 0;  ///< the most so far, which is among those
};

}  // namespace tilefold
