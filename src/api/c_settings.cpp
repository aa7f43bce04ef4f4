// The C API's thread pools and reuse settings.
#include "api/c_handles.hpp"

namespace tilefold::c {
namespace {

class LentThreads final : public ThreadPool {
 public:
  LentThreads(int count, tilefold_parallel_for* function, void* application)
      : count_(count), function_(function), application_(application) {}

  [[nodiscard]] int threads() const noexcept override { return count_; }
  void run(int parts, Task task) noexcept override {
    function_(application_, parts, task.function, task.context);
  }

 private:
  int count_;
  tilefold_parallel_for* function_;
  void* application_;
};

}  // namespace
}  // namespace tilefold::c

namespace c = tilefold::c;

tilefold_error* tilefold_pool_create(int threads, tilefold_pool** pool) {
  return c::create(pool, [&] { return c::unwrap(tilefold::ThreadPool::create(threads)); });
}

tilefold_error* tilefold_pool_wrap(int threads, tilefold_parallel_for* run, void* application,
                                   tilefold_pool** pool) {
  return c::create(pool, [&] {
    tilefold::require(threads > 0, "a pool needs at least one thread, not ", threads);
    return std::make_shared<c::LentThreads>(threads, c::given(run, "run"), application);
  });
}

void tilefold_pool_free(tilefold_pool* pool) { delete pool; }

tilefold_error* tilefold_reuse_create(int mode, tilefold_reuse** reuse) {
  return c::create(reuse, [&] {
    return tilefold::ReuseOptions{.mode = c::enumerator(mode, tilefold::ReuseMode::cluster, "mode")};
  });
}

tilefold_error* tilefold_reuse_load(const char* path, tilefold_reuse** reuse) {
  return c::create(reuse, [&] { return c::unwrap(tilefold::load_reuse_options(c::given(path, "path"))); });
}

tilefold_error* tilefold_reuse_save(const tilefold_reuse* reuse, const char* path) {
  return c::attempt([&] {
    c::unwrap(tilefold::save_reuse_options(c::given(path, "path"), c::given(reuse, "reuse")->options));
  });
}

void tilefold_reuse_free(tilefold_reuse* reuse) { delete reuse; }

tilefold_error* tilefold_reuse_set_tolerance(tilefold_reuse* reuse, float tolerance) {
  return c::attempt([&] {
    c::given(reuse, "reuse")->options.tolerance = tolerance;
    reuse->options.layer_tolerances.clear();
    reuse->options.integer_tolerance.reset();
  });
}

tilefold_error* tilefold_reuse_set_layer_tolerances(tilefold_reuse* reuse, const float* tolerances,
                                                    size_t count) {
  return c::attempt([&] {
    std::vector<std::optional<float>> layers;
    for (const float tolerance : c::array_of(tolerances, count, "tolerances"))
      layers.push_back(tolerance < 0 ? std::nullopt : std::optional(tolerance));
    c::given(reuse, "reuse")->options.layer_tolerances = std::move(layers);
  });
}

tilefold_error* tilefold_reuse_set_memory_limit(tilefold_reuse* reuse, size_t bytes) {
  return c::attempt([&] { c::given(reuse, "reuse")->options.memory_limit = bytes; });
}

tilefold_error* tilefold_reuse_set_adaptive(tilefold_reuse* reuse, bool adaptive) {
  return c::attempt([&] { c::given(reuse, "reuse")->options.adaptive = adaptive; });
}

tilefold_error* tilefold_reuse_set_noise_gate(tilefold_reuse* reuse, bool on, float noise) {
  return c::attempt([&] {
    c::given(reuse, "reuse")->options.noise_gate = on;
    reuse->options.noise = noise < 0 ? std::nullopt : std::optional(noise);
  });
}

tilefold_error* tilefold_reuse_set_clustering(tilefold_reuse* reuse, int hash_bits, ptrdiff_t granularity,
                                              int scope) {
  return c::attempt([&] {
    tilefold::ReuseOptions& options = c::given(reuse, "reuse")->options;
    options.scope = c::enumerator(scope, tilefold::ClusterScope::runs, "scope");
    options.hash_bits = hash_bits;
    options.granularity = granularity;
  });
}
