// The ceiling of bench/generate: for each line of input, it reports how fast THREADS threads read memory.
//
//   bandwidth_turns THREADS
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

/// Several times the largest last-level cache that one core can use.
constexpr std::size_t buffer_bytes = std::size_t{1} << 30;
constexpr std::size_t line_bytes = 64;

/// One byte fetches its whole cache line, so no instruction set limits the speed.
void read_lines(const volatile char* data, std::size_t bytes, std::size_t streams) {
  const std::size_t length = bytes / streams;
  for (std::size_t at = 0; at < length; at += line_bytes) {
    for (std::size_t stream = 0; stream < streams; ++stream) {
      [[maybe_unused]] const char byte = data[stream * length + at];
    }
  }
}

double bytes_per_second(const char* buffer, std::size_t threads, std::size_t streams) {
  const std::size_t share = buffer_bytes / threads;
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> others;
    for (std::size_t i = 1; i < threads; ++i)
      others.emplace_back(read_lines, buffer + i * share, share, streams);
    read_lines(buffer, share, streams);
  }
  return buffer_bytes / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) {
  const long threads = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (threads < 1) {
    std::cerr << "usage: bandwidth_turns THREADS\n";
    return 2;
  }
  void* buffer = mmap(nullptr, buffer_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (buffer == MAP_FAILED) {
    std::cerr << "there is no room for a buffer of " << buffer_bytes << " bytes\n";
    return 1;
  }
  madvise(buffer, buffer_bytes, MADV_HUGEPAGE);
  std::memset(buffer, 1, buffer_bytes);

  std::cout << R"({"host_bytes": 0})" << '\n' << std::flush;
  for (std::string line; std::getline(std::cin, line); std::cout.flush()) {
    // Prefetchers differ in how many streams keep them busy. Odd counts put the streams in different sets.
    double best = 0;
    for (const std::size_t streams : {1U, 3U, 5U, 9U}) {
      best = std::max(best, bytes_per_second(static_cast<const char*>(buffer),
                                             static_cast<std::size_t>(threads), streams));
    }
    std::cout << R"({"bytes_per_second": )" << best << "}\n";
  }
}
