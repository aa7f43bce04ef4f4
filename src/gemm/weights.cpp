#include "gemm/weights.hpp"

#include <utility>

#include "core/denormals.hpp"
#include "core/error.hpp"

namespace tilefold {

PackedWeights Weights::packed(const std::string& form, std::size_t bytes,
                              FunctionRef<void(const Buffer&)> fill) const {
  const auto pack = [&]() -> PackedWeights {
    const FlushDenormals flush;
    auto buffer = std::make_shared<const Buffer>(bytes);
    fill(*buffer);
    return std::make_shared<const PackedBytes>(buffer->data(), bytes, buffer);
  };
  return cache != nullptr ? cache->find_or_pack(*this, form, bytes, pack) : pack();
}

WeightCache::Key WeightCache::key_of(const Weights& weights, const std::string& form) {
  const std::string_view scale(reinterpret_cast<const char*>(weights.scale.data()),
                               weights.scale.size_bytes());
  return Key(weights.id, form, scale);
}

bool WeightCache::holds(const Weights& weights, const std::string& form) const {
  const std::lock_guard lock(mutex_);
  return forms_.contains(key_of(weights, form)) || (real_ != nullptr && real_->holds(weights, form));
}

PackedWeights WeightCache::find_or_pack(const Weights& weights, const std::string& form, std::size_t bytes,
                                        FunctionRef<PackedWeights()> pack) {
  Key key = key_of(weights, form);
  const std::lock_guard lock(mutex_);
  if (const auto found = forms_.find(key); found != forms_.end()) {
    const PackedWeights& held = found->second.weights;
    require(held->size() == bytes, ErrorCode::invalid_model, "its packed weights are damaged: they take ",
            held->size(), " bytes, not ", bytes);
    return held;
  }
  if (real_ != nullptr && !real_->holds(weights, form)) counted_bytes_ += bytes;
  PackedWeights packed =
      real_ != nullptr ? std::make_shared<const PackedBytes>(nullptr, bytes, nullptr) : pack();
  forms_.emplace(std::move(key), Entry{packed, added_++, false});
  return packed;
}

void WeightCache::count_staging(std::size_t bytes) {
  if (bytes > staging_bytes_) counted_bytes_ += bytes - std::exchange(staging_bytes_, bytes);
}

void WeightCache::drop_unused() {
  const std::lock_guard lock(mutex_);
  std::erase_if(
      forms_, [](const auto& form) { return !form.second.adopted && form.second.weights.use_count() == 1; });
}

std::vector<StoredForm> WeightCache::stored_forms() const {
  const std::lock_guard lock(mutex_);
  std::vector<StoredForm> stored(added_);
  for (const auto& [key, entry] : forms_) {
    const auto& [id, form, scale] = key;
    stored[entry.order] = {id, form, scale, {entry.weights->data(), entry.weights->size()}};
  }
  std::erase_if(stored, [](const StoredForm& dropped) { return dropped.form.empty(); });
  return stored;
}

void WeightCache::adopt(const StoredForm& stored, const std::shared_ptr<const void>& owner) {
  auto weights = std::make_shared<const PackedBytes>(stored.bytes.data(), stored.bytes.size(), owner);
  const std::lock_guard lock(mutex_);
  forms_.emplace(Key(stored.id, stored.form, stored.scale), Entry{std::move(weights), added_++, true});
}

std::size_t WeightCache::size() const {
  const std::lock_guard lock(mutex_);
  return forms_.size();
}

}  // namespace tilefold
