#include "core/platform.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <limits>
#include <numeric>
#include <random>
#include <thread>

#include "core/arithmetic.hpp"
#include "core/error.hpp"

#if !defined(TILEFOLD_PORTABLE) && __has_include(<sys/mman.h>)
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#define TILEFOLD_POSIX 1
#endif
#if !defined(TILEFOLD_PORTABLE) && defined(__linux__)
#include <sched.h>
#include <sys/auxv.h>
#include <sys/sysinfo.h>
#define TILEFOLD_LINUX 1
#endif

namespace tilefold {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

#ifdef TILEFOLD_POSIX
struct Unmap {
  std::size_t size;
  void operator()(void* memory) const { munmap(memory, size); }
};
#endif

/// Has no owner if the file cannot be mapped, as a pipe cannot.
FileContents map_file([[maybe_unused]] std::FILE* file) {
#ifdef TILEFOLD_POSIX
  struct stat status{};
  if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const auto size = static_cast<std::size_t>(status.st_size);
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
  if (memory == MAP_FAILED) return {};
  return {{static_cast<const std::byte*>(memory), size}, std::shared_ptr<void>(memory, Unmap{size})};
#else
  return {};
#endif
}

}  // namespace

FileContents read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail("cannot open ", quote(path), ": ", std::strerror(errno));
  if (FileContents mapped = map_file(file.get()); mapped.owner) return mapped;

  constexpr std::size_t chunk = 1 << 12;
  constexpr auto longest_stream = static_cast<std::size_t>(std::min<long long>(max_size, 1LL << 31));
  auto bytes = std::make_shared<std::vector<std::byte>>();
  for (std::size_t read = chunk; read == chunk;) {
    const std::size_t size = bytes->size();
    if (size + chunk >= longest_stream) fail("cannot read ", quote(path), ": the stream is too long");
    bytes->resize(size + chunk);
    read = std::fread(bytes->data() + size, 1, chunk, file.get());
    if (std::ferror(file.get()) != 0) fail("cannot read ", quote(path), ": ", std::strerror(errno));
    bytes->resize(size + read);
  }
  return {*bytes, bytes};
}

void evict([[maybe_unused]] const FileContents& part) {
#if defined(TILEFOLD_POSIX) && defined(MADV_DONTNEED)
  constexpr std::size_t worth_a_call = 1 << 15;
  if (part.bytes.size() < worth_a_call || std::get_deleter<Unmap>(part.owner) == nullptr) return;
  const std::size_t lead =
      reinterpret_cast<std::uintptr_t>(part.bytes.data()) % static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  madvise(const_cast<std::byte*>(part.bytes.data() - lead), lead + part.bytes.size(), MADV_DONTNEED);
#endif
}

void write_file(const std::string& path, std::string_view contents) {
  namespace fs = std::filesystem;
  std::error_code error;
  // A pipe or a device is written in place, and a link keeps leading to its file.
  const bool in_place = fs::is_other(path, error);
  fs::path target = fs::canonical(path, error);
  if (error) target = path;
  const std::string draft = in_place ? path : concat(target.string(), ".", std::random_device{}(), ".tmp");
  const fs::path from(draft);
  File file(std::fopen(draft.c_str(), in_place ? "wb" : "wbx"));
  if (!file) fail("cannot write ", quote(path), ": ", std::strerror(errno));
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
                       std::fclose(file.release()) == 0;
  error.assign(written ? 0 : errno, std::generic_category());
  // Unlike std::rename, this replaces the file on Windows too.
  if (written && !in_place) fs::rename(from, target, error);
  if (written && !error) return;
  file.reset();
  if (!in_place) static_cast<void>(std::remove(draft.c_str()));
  fail("cannot write ", quote(path), ": ", error.message());
}

std::size_t physical_memory() {
  static const std::size_t bytes = [] {
    unsigned long long total = std::numeric_limits<std::size_t>::max();
#ifdef TILEFOLD_LINUX
    struct sysinfo info{};
    if (sysinfo(&info) == 0) total = std::min(total, (0ULL + info.totalram + info.totalswap) * info.mem_unit);
#endif
    return static_cast<std::size_t>(total);
  }();
  return bytes;
}

std::vector<int> allowed_cores() {
  std::vector<int> cores;
#ifdef TILEFOLD_LINUX
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &allowed)) cores.push_back(core);
    }
    return cores;
  }
#endif
  cores.resize(std::max(1U, std::thread::hardware_concurrency()));
  std::iota(cores.begin(), cores.end(), 0);
  return cores;
}

bool hwcap([[maybe_unused]] int bit, [[maybe_unused]] bool second_word) {
#ifdef TILEFOLD_LINUX
  return (getauxval(second_word ? AT_HWCAP2 : AT_HWCAP) >> bit & 1) != 0;
#else
  return false;
#endif
}

void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#if defined(TILEFOLD_POSIX) && defined(MADV_HUGEPAGE)
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace tilefold
