#include "core/platform.hpp"
#include "core/platform/system.hpp"

#ifdef TILEFOLD_WINDOWS
#include <algorithm>
#include <array>
#include <random>

#include "core/platform/files.hpp"
#include "core/platform/windows/paths.hpp"

namespace tilefold {
namespace {

using windows::Handle;

/// In the user's language.
std::string describe(DWORD error) {
  std::array<wchar_t, 512> text{};
  const DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr,
                                      error, 0, text.data(), text.size(), nullptr);
  const std::wstring_view sentence(text.data(), length);
  if (sentence.empty()) return concat("error ", error);
  return windows::to_utf8(sentence.substr(0, sentence.find_last_not_of(L". \r\n") + 1));
}

bool has_attribute(const std::wstring& path, DWORD any_of) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & any_of) != 0;
}

/// Windows itself says only that access to a folder is denied, and that a bad name is not found.
[[noreturn]] void cannot(const char* action, const std::string& path, DWORD error) {
  const std::wstring native = windows::native_path(path);
  if (native.empty() && !path.empty()) fail_to(action, path, "its name is not valid, or not UTF-8");
  fail_to(action, path,
          has_attribute(native, FILE_ATTRIBUTE_DIRECTORY) ? "it is a directory" : describe(error));
}

struct UnmapView {
  void operator()(void* view) const { UnmapViewOfFile(view); }
};

FileContents map_part(HANDLE file, const std::string& path, FilePart part) {
  LARGE_INTEGER file_size{};
  if (!GetFileSizeEx(file, &file_size)) cannot("read", path, GetLastError());
  const auto end = static_cast<std::uint64_t>(file_size.QuadPart);
  const std::uint64_t length = std::min(part.length, end - std::min(part.offset, end));
  if (length == 0) return {{}, std::make_shared<char>()};

  // A view starts on a multiple of this, which is several pages.
  SYSTEM_INFO system{};
  GetSystemInfo(&system);
  const auto lead = static_cast<std::size_t>(part.offset % system.dwAllocationGranularity);
  const std::uint64_t start = part.offset - lead;
  const auto size = static_cast<std::size_t>(lead + length);
  const Handle mapping(CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr));
  if (!mapping) cannot("read", path, GetLastError());
  const bool has_addresses = size == lead + length;
  void* view = has_addresses ? MapViewOfFile(mapping.get(), FILE_MAP_READ, static_cast<DWORD>(start >> 32),
                                             static_cast<DWORD>(start), size)
                             : nullptr;
  if (view == nullptr) {
    const DWORD error = GetLastError();
    if (!has_addresses || error == ERROR_NOT_ENOUGH_MEMORY) fail_to_map(path, length);
    cannot("read", path, error);
  }
  return {{static_cast<const std::byte*>(view) + lead, size - lead},
          std::shared_ptr<void>(view, UnmapView{})};
}

FileContents read_stream(HANDLE stream, const std::string& path, FilePart part) {
  if (part.offset != 0) cannot("read", path, ERROR_SEEK_ON_DEVICE);
  return read_chunks(path, part.length, 1 << 16, [&](std::byte* to, std::size_t chunk) {
    DWORD count = 0;
    // A pipe ends by breaking.
    if (!ReadFile(stream, to, static_cast<DWORD>(chunk), &count, nullptr) &&
        GetLastError() != ERROR_BROKEN_PIPE)
      cannot("read", path, GetLastError());
    return count;
  });
}

bool write_parts(HANDLE file, std::span<const std::string_view> parts) {
  constexpr std::size_t most_at_once = 1 << 24;
  for (std::string_view rest : parts) {
    for (DWORD written = 0; !rest.empty(); rest.remove_prefix(written)) {
      const auto count = static_cast<DWORD>(std::min(rest.size(), most_at_once));
      if (!WriteFile(file, rest.data(), count, &written, nullptr)) return false;
    }
  }
  return true;
}

std::wstring temporary_name(const std::wstring& path) {
  const std::wstring name = path + L"." + std::to_wstring(std::random_device{}()) + L".tmp";
  return windows::native_path(windows::to_utf8(name));
}

/// Returns the error, or 0.
DWORD move_file(const std::wstring& from, const std::wstring& to) {
  return MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING) ? 0 : GetLastError();
}

/// Returns the error, or 0.
DWORD replace_file(const std::wstring& draft, const std::wstring& target) {
  const DWORD refusal = move_file(draft, target);
  if (refusal == 0 || has_attribute(target, FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY))
    return refusal;
  // A mapped file cannot be replaced, but it can be moved out of the way.
  const std::wstring old = temporary_name(target);
  if (const DWORD error = move_file(target, old); error != 0)
    return error == ERROR_SHARING_VIOLATION ? error : refusal;
  if (const DWORD error = move_file(draft, target); error != 0) {
    if (const DWORD stuck = move_file(old, target)) cannot("move back", windows::to_utf8(old), stuck);
    return error;
  }
  // DeleteFile would refuse it too. This way it goes, at the latest, with its last view.
  windows::open(old, DELETE, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE);
  return 0;
}

}  // namespace

FileContents read_file(const std::string& path, FilePart part) {
  const Handle file = windows::open(windows::native_path(path), GENERIC_READ);
  if (!file) cannot("open", path, GetLastError());
  return GetFileType(file.get()) == FILE_TYPE_DISK ? map_part(file.get(), path, part)
                                                   : read_stream(file.get(), path, part);
}

void evict(const FileContents& part) {
  if (part.bytes.size() < least_to_evict || std::get_deleter<UnmapView>(part.owner) == nullptr) return;
  // On pages that are not locked, this is documented to take them out of the working set.
  VirtualUnlock(const_cast<std::byte*>(part.bytes.data()), part.bytes.size());
}

void write_file(const std::string& path, std::span<const std::string_view> parts) {
  const std::wstring named = windows::native_path(path);
  if (named.empty()) cannot("write", path, ERROR_PATH_NOT_FOUND);
  // A pipe or a device is written in place, and a link keeps leading to its file.
  if (named.starts_with(LR"(\\.\)")) {
    const Handle stream = windows::open(named, GENERIC_WRITE);
    if (stream && GetFileType(stream.get()) != FILE_TYPE_DISK) {
      if (!write_parts(stream.get(), parts)) cannot("write", path, GetLastError());
      return;
    }
  }
  const std::wstring target = windows::follow_links(named);
  const std::wstring draft = temporary_name(target);
  Handle file = windows::open(draft, GENERIC_WRITE, CREATE_NEW);
  if (!file) cannot("write", path, GetLastError());
  // Without the flush, a power cut could leave the new name on a file whose contents never reached the disk.
  DWORD error = write_parts(file.get(), parts) && FlushFileBuffers(file.get()) ? 0 : GetLastError();
  file.reset();
  if (error == 0) error = replace_file(draft, target);
  if (error == 0) return;
  DeleteFileW(draft.c_str());
  cannot("write", path, error);
}

}  // namespace tilefold
#endif
