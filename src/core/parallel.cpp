#include "core/parallel.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>

#include <tilefold/options.hpp>
#include <tilefold/thread_pool.hpp>

#include "core/cpu.hpp"
#include "core/denormals.hpp"
#include "core/error.hpp"
#include "core/platform.hpp"
#include "core/sleeping_pool.hpp"

namespace tilefold {
namespace {

#ifdef _OPENMP
constexpr bool built_with_openmp = true;
#else
constexpr bool built_with_openmp = false;
#endif

constexpr int most_threads = 1024;
constexpr std::uint32_t half_word = 1 << 16;

/// One pool serves all who bring none, and its threads end with their last user.
std::shared_ptr<ThreadPool> default_pool(int threads) {
  if (threads <= 1) return nullptr;
  static std::mutex mutex;
  static std::weak_ptr<ThreadPool> shared;
  static long process = 0;
  const std::lock_guard lock(mutex);
  std::shared_ptr<ThreadPool> pool = shared.lock();
  if (!pool || pool->threads() < threads || process != process_id()) {
    try {
      pool = make_sleeping_pool(threads);
    } catch (const Error&) {
      pool = make_sleeping_pool(1);  // the caller then does every part, with the same results
    }
    shared = pool;
    process = process_id();
  }
  return pool;
}

std::shared_ptr<ThreadPool> pool_for(const Options& options, int threads) {
  require(!options.openmp || built_with_openmp, ErrorCode::unsupported,
          "this build has no OpenMP; configure it with -DTILEFOLD_OPENMP=ON");
  require(!options.openmp || !options.pool, ErrorCode::invalid_argument, "choose either OpenMP or a pool");
  if (options.pool) return options.pool;
  // BLIS keeps OpenMP's threads spinning, and a pool's would compete with them.
  if (built_with_openmp && (options.openmp || options.gemm == GemmProvider::blis)) return nullptr;
  return default_pool(threads);
}

int default_threads() {
  // It may be a list, whose later entries are for nested regions.
  const char* variable = std::getenv("OMP_NUM_THREADS");
  const long asked = variable != nullptr ? std::strtol(variable, nullptr, 10) : 0;
  return asked > 0 ? static_cast<int>(std::min<long>(asked, most_threads)) : host_cpu().threads;
}

}  // namespace

int resolve_threads(int requested) {
  require(requested >= 0 && requested <= most_threads, ErrorCode::invalid_argument,
          "threads must be from 0 to ", most_threads, ", not ", requested);
  return requested == 0 ? default_threads() : requested;
}

Threads::Threads(int threads) : count(threads), pool(default_pool(count)) {}

Threads::Threads(const Options& options)
    : count(resolve_threads(options.pool && options.threads == 0 ? std::max(options.pool->threads(), 1)
                                                                 : options.threads)),
      pool(pool_for(options, count)) {}

Workers::Workers(Threads threads, std::size_t scratch_bytes)
    : threads_(std::move(threads)),
      scratch_bytes_((scratch_bytes + cache_line - 1) / cache_line * cache_line),
      scratch_(static_cast<std::size_t>(checked_product({count(), static_cast<Index>(scratch_bytes_)}))),
      first_scratch_(scratch_.data()),
      unclaimed_(count() > 1 ? static_cast<std::size_t>(count()) : 0) {}

int Workers::worth_using(double cycles) const {
  // A fork and join, with the cache lines that follow the work, costs a few thousand cycles.
  constexpr double least_share = 10'000;
  return static_cast<int>(std::clamp(cycles / least_share, 1.0, static_cast<double>(count())));
}

int Workers::pieces_worth_cutting(double cycles) const {
  // Each piece starts its kernel afresh.
  constexpr double least_piece = 50'000;
  constexpr double most_pieces = 4;
  return count() == 1 ? 1 : static_cast<int>(std::clamp(cycles / count() / least_piece, 1.0, most_pieces));
}

void Workers::run(int used, FunctionRef<void(int)> task) const {
  auto flushed_task = [&, keeps = denormals_are_kept()](int worker) {
    const FlushDenormals flush;
    if (keeps) keep_denormals();
    task(worker);
  };
  if (used <= 1) {
    flushed_task(0);
    return;
  }
  if (threads_.pool) {
    const auto call = [](void* context, int part) { (*static_cast<decltype(&flushed_task)>(context))(part); };
    threads_.pool->run(used, {call, &flushed_task});
    return;
  }
  // The team is always whole, because OpenMP ends and starts threads when its size changes.
#ifdef _OPENMP
#pragma omp parallel for num_threads(count()) schedule(static, 1)
#endif
  for (int worker = 0; worker < used; ++worker) flushed_task(worker);
}

void Workers::run(int used, int pieces, FunctionRef<void(Piece, int)> task) const {
  run(used, [&](int worker) {
    Claims claims(*this, worker, used, pieces);
    int number = 0;
    do {
      task({worker, number++}, worker);
    } while (claims.next());
    while (const std::optional<Piece> piece = claims.steal()) task(*piece, worker);
  });
}

void Workers::parallel_for(Index items, double cycles_per_item, FunctionRef<void(Range, int)> task) const {
  if (items <= 0) return;
  const double cycles = static_cast<double>(items) * cycles_per_item;
  const Index used = std::min<Index>(items, worth_using(cycles));
  if (used == 1) return run(1, [&](int worker) { task({0, items}, worker); });
  const Index pieces = std::min<Index>(items / used, pieces_worth_cutting(cycles));
  run(static_cast<int>(used), static_cast<int>(pieces), [&](Piece piece, int worker) {
    const Range share = share_of(items, used, piece.share);
    task(share_of(share.size(), pieces, piece.number).shifted(share.begin), worker);
  });
}

// Pieces never read each other's results, so no claim needs to order other memory.
Claims::Claims(const Workers& workers, int worker, int used, int pieces)
    : shares_(pieces > 1 ? workers.unclaimed_.data() : nullptr), worker_(worker), used_(used) {
  if (shares_ != nullptr)
    shares_[worker].pieces.store(static_cast<std::uint32_t>(pieces) * half_word + 1,
                                 std::memory_order_relaxed);
}

// A task that has failed leaves pieces, which the next run must not find.
Claims::~Claims() {
  if (shares_ != nullptr) shares_[worker_].pieces.store(0, std::memory_order_relaxed);
}

bool Claims::next() {
  if (shares_ == nullptr) return false;
  const std::uint32_t left = shares_[worker_].pieces.fetch_add(1, std::memory_order_relaxed);
  return left % half_word < left / half_word;
}

std::optional<Piece> Claims::steal(int least_left) {
  for (int step = 1; shares_ != nullptr && step < used_; ++step) {
    const int share = (worker_ + step) % used_;
    std::atomic<std::uint32_t>& pieces = shares_[share].pieces;
    for (std::uint32_t left = pieces.load(std::memory_order_relaxed);
         left % half_word + static_cast<std::uint32_t>(least_left) <= left / half_word;) {
      if (pieces.compare_exchange_weak(left, left - half_word, std::memory_order_relaxed))
        return Piece{share, static_cast<int>(left / half_word) - 1};
    }
  }
  return {};
}

}  // namespace tilefold
