#include "gemm/weights.hpp"

#include "core/denormals.hpp"

namespace tilefold {

PackedWeights Weights::packed(const std::string& form, std::size_t bytes,
                              FunctionRef<void(const Buffer&)> fill) const {
  const auto pack = [&]() -> PackedWeights {
    const FlushDenormals flush;
    auto buffer = std::make_shared<const Buffer>(bytes);
    fill(*buffer);
    return buffer;
  };
  return cache != nullptr ? cache->find_or_pack(*this, form, pack) : pack();
}

WeightCache::Key WeightCache::key_of(const Weights& weights, const std::string& form) {
  const std::string_view scale(reinterpret_cast<const char*>(weights.scale.data()),
                               weights.scale.size_bytes());
  return Key(weights.id, form, scale);
}

bool WeightCache::holds(const Weights& weights, const std::string& form) const {
  const std::lock_guard lock(mutex_);
  return forms_.contains(key_of(weights, form));
}

PackedWeights WeightCache::find_or_pack(const Weights& weights, const std::string& form,
                                        FunctionRef<PackedWeights()> pack) {
  Key key = key_of(weights, form);
  const std::lock_guard lock(mutex_);
  if (const auto found = forms_.find(key); found != forms_.end()) return found->second;
  return forms_.emplace(std::move(key), pack()).first->second;
}

void WeightCache::drop_unused() {
  const std::lock_guard lock(mutex_);
  std::erase_if(forms_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

std::size_t WeightCache::size() const {
  const std::lock_guard lock(mutex_);
  return forms_.size();
}

}  // namespace tilefold
