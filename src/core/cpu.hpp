// What the processor offers, as the operating system reports it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <tilefold/types.hpp>

namespace tilefold {

struct Cache {
  Index bytes = 0;
};

/// The last two stand for the in-order cores on which a 128-bit load stalls multiply-adds. Every other core
/// counts as the first.
enum class CoreKind : std::uint8_t { out_of_order, cortex_a53, cortex_a55 };

struct Cpu {
  std::string name;
  int cores = 1;    ///< those that the process may use
  int threads = 1;  ///< how many of them are worth using
  // The defaults suit a small board, which is where sizes go unreported.
  Cache l1{32 << 10};
  Cache l2{256 << 10};  ///< one core's share, where several that the process may use have one L2
  Cache l3{1 << 20};    ///< the last level, so at least the whole L2
  Index whole_l2_bytes = l2.bytes;
  CoreKind kind = CoreKind::out_of_order;  ///< of the fastest core
  std::vector<CoreKind> mixed_kinds;       ///< by core number; empty if the allowed cores are of one kind

  /// Any number will do: that of no allowed core gives `kind`.
  [[nodiscard]] CoreKind kind_of(int core) const {
    const auto index = static_cast<std::size_t>(core);
    return index < mixed_kinds.size() ? mixed_kinds[index] : kind;
  }
};

/// Describes the `allowed` cores, of which there is at least one, from the /sys and /proc under `root`.
Cpu detect_cpu(std::span<const int> allowed, const std::string& root = {});

// The steps of `detect_cpu`, between which known_cores.cpp adds what its tables say.

/// Sets `cores` and `threads`, and returns the number of the fastest core.
int count_cores(std::span<const int> allowed, const std::string& root, Cpu& cpu);
std::string read_cpu_name(const std::string& root);
/// Replaces what Linux reports of the core's caches, and returns how many allowed cores share its L2.
/// `assumed_sharers` goes with the size of L2 that `cpu` has so far.
int read_caches(std::span<const int> allowed, const std::string& root, int core, int assumed_sharers,
                Cpu& cpu);
/// Turns `cpu.l2` from the whole cache into one core's share.
void share_l2(int sharers, Cpu& cpu);

/// Detected once.
const Cpu& host_cpu();

/// The kind of core that this thread is on. It may move at any time, so only speed may depend on the answer.
/// Neither allocates nor throws once `host_cpu` has been called.
CoreKind current_core_kind();

}  // namespace tilefold
