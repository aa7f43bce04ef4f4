#include "support/windows.hpp"

#include <windows.h>
// It needs the header above.
#include <tlhelp32.h>

#include <fstream>
#include <iterator>
#include <new>
#include <system_error>

namespace tilefold::test::windows {
namespace {

/// As the C library will split it again: backslashes are doubled only before a quote.
std::string quoted(const std::string& word) {
  std::string text = "\"";
  std::size_t backslashes = 0;
  for (const char letter : word) {
    if (letter == '"') text.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, '\\') + "\" ";
}

HANDLE inheritable(HANDLE handle) {
  SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  return handle;
}

HANDLE open_for_child(const std::string& path, DWORD access, DWORD disposition) {
  return inheritable(CreateFileA(path.c_str(), access, FILE_SHARE_READ, nullptr, disposition, 0, nullptr));
}

}  // namespace

std::shared_ptr<std::byte> guarded_pages(std::size_t bytes) {
  void* reserved = VirtualAlloc(nullptr, bytes + 2 * page_bytes, MEM_RESERVE, PAGE_NOACCESS);
  if (reserved == nullptr) throw std::bad_alloc();
  std::byte* first = static_cast<std::byte*>(reserved) + page_bytes;
  if (bytes > 0 && VirtualAlloc(first, bytes, MEM_COMMIT, PAGE_READWRITE) == nullptr) throw std::bad_alloc();
  return {first, [=](std::byte*) { VirtualFree(reserved, 0, MEM_RELEASE); }};
}

std::set<unsigned long> live_threads() {
  std::set<unsigned long> threads;
  HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
  THREADENTRY32 entry{};
  entry.dwSize = sizeof entry;
  for (bool more = Thread32First(snapshot, &entry); more; more = Thread32Next(snapshot, &entry)) {
    if (entry.th32OwnerProcessID == GetCurrentProcessId()) threads.insert(entry.th32ThreadID);
  }
  CloseHandle(snapshot);
  return threads;
}

int run(const std::string& folder, const std::vector<std::string>& words, const std::string& input) {
  const std::string input_file = input.empty() ? "NUL" : folder + "/" + input.substr(1);
  STARTUPINFOA start{};
  start.cb = sizeof start;
  start.dwFlags = STARTF_USESTDHANDLES;
  start.hStdOutput = open_for_child(folder + "/.out", GENERIC_WRITE, CREATE_ALWAYS);
  start.hStdError = open_for_child(folder + "/.err", GENERIC_WRITE, CREATE_ALWAYS);
  HANDLE pipe = nullptr;
  if (input.starts_with('|')) {
    CreatePipe(&start.hStdInput, &pipe, nullptr, 0);
    inheritable(start.hStdInput);
  } else {
    start.hStdInput = open_for_child(input_file, GENERIC_READ, OPEN_EXISTING);
  }

  std::string command;
  for (const std::string& word : words) command += quoted(word);
  PROCESS_INFORMATION child{};
  const bool started = CreateProcessA(words[0].c_str(), command.data(), nullptr, nullptr, TRUE, 0, nullptr,
                                      folder.c_str(), &start, &child);
  const DWORD error = GetLastError();
  for (HANDLE stream : {start.hStdInput, start.hStdOutput, start.hStdError}) CloseHandle(stream);
  if (!started)
    throw std::system_error(static_cast<int>(error), std::system_category(), "cannot start " + command);
  if (pipe != nullptr) {
    std::ifstream file(input_file, std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    DWORD written = 0;
    if (!bytes.empty()) WriteFile(pipe, bytes.data(), static_cast<DWORD>(bytes.size()), &written, nullptr);
    CloseHandle(pipe);
  }

  DWORD status = 0;
  WaitForSingleObject(child.hProcess, INFINITE);
  GetExitCodeProcess(child.hProcess, &status);
  CloseHandle(child.hThread);
  CloseHandle(child.hProcess);
  return static_cast<int>(status);
}

}  // namespace tilefold::test::windows
