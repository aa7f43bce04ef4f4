#include "core/platform/files.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <limits>
#include <random>

#include "core/platform/system.hpp"

#ifndef TILEFOLD_WINDOWS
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

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }
#endif

/// Has no owner if the file cannot be mapped, as a pipe cannot.
FileContents map_file([[maybe_unused]] std::FILE* file, [[maybe_unused]] const std::string& path,
                      [[maybe_unused]] FilePart part) {
#ifdef TILEFOLD_POSIX
  struct stat status{};
  if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const auto end = static_cast<std::uint64_t>(status.st_size);
  const std::uint64_t length = std::min(part.length, end - std::min(part.offset, end));
  if (length == 0) return {};
  const auto lead = static_cast<std::size_t>(part.offset % page_size());
  const auto size = static_cast<std::size_t>(lead + length);
  const bool has_addresses = size == lead + length;
  void* memory = has_addresses ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file),
                                      static_cast<off_t>(part.offset - lead))
                               : MAP_FAILED;
  if (memory == MAP_FAILED) {
    if (!has_addresses || errno == ENOMEM) fail_to_map(path, length);
    return {};
  }
  return {{static_cast<const std::byte*>(memory) + lead, size - lead},
          std::shared_ptr<void>(memory, Unmap{size})};
#else
  return {};
#endif
}

/// Without this, a power cut could leave the new name on a file whose contents never reached the disk.
bool flush_to_disk(std::FILE* file) {
  if (std::fflush(file) != 0) return false;
#ifdef TILEFOLD_POSIX
  return fsync(fileno(file)) == 0 || errno == EINVAL;
#else
  return true;
#endif
}

}  // namespace

FileContents read_file(const std::string& path, FilePart part) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail_to("open", path, std::strerror(errno));
  if (FileContents mapped = map_file(file.get(), path, part); mapped.owner) return mapped;

  for (std::uint64_t rest = part.offset; rest > 0;) {
    const std::uint64_t step = std::min<std::uint64_t>(rest, std::numeric_limits<long>::max());
    if (std::fseek(file.get(), static_cast<long>(step), SEEK_CUR) != 0)
      fail_to("read", path, std::strerror(errno));
    rest -= step;
  }
  return read_chunks(path, part.length, 1 << 12, [&](std::byte* to, std::size_t chunk) {
    const std::size_t count = std::feof(file.get()) != 0 ? 0 : std::fread(to, 1, chunk, file.get());
    if (std::ferror(file.get()) != 0) fail_to("read", path, std::strerror(errno));
    return count;
  });
}

void evict([[maybe_unused]] const FileContents& part) {
#if defined(TILEFOLD_POSIX) && defined(MADV_DONTNEED)
  if (part.bytes.size() < least_to_evict || std::get_deleter<Unmap>(part.owner) == nullptr) return;
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(part.bytes.data()) % page_size();
  madvise(const_cast<std::byte*>(part.bytes.data() - lead), lead + part.bytes.size(), MADV_DONTNEED);
#endif
}

void write_file(const std::string& path, std::span<const std::string_view> parts) {
  namespace fs = std::filesystem;
  std::error_code error;
  // A pipe or a device is written in place, and a link keeps leading to its file.
  const bool in_place = fs::is_other(path, error);
  fs::path target = fs::canonical(path, error);
  if (error) target = path;
  const std::string draft = in_place ? path : concat(target.string(), ".", std::random_device{}(), ".tmp");
  const fs::path from(draft);
  File file(std::fopen(draft.c_str(), in_place ? "wb" : "wbx"));
  if (!file) fail_to("write", path, std::strerror(errno));
  const auto put = [&](std::string_view part) {
    return part.empty() || std::fwrite(part.data(), 1, part.size(), file.get()) == part.size();
  };
  const bool written =
      std::ranges::all_of(parts, put) && flush_to_disk(file.get()) && std::fclose(file.release()) == 0;
  error.assign(written ? 0 : errno, std::generic_category());
  if (written && !in_place) fs::rename(from, target, error);
  if (written && !error) return;
  file.reset();
  if (!in_place) static_cast<void>(std::remove(draft.c_str()));
  fail_to("write", path, error.message());
}

}  // namespace tilefold
#endif
