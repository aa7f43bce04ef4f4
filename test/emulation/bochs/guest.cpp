// Just enough of Linux to run one static, single-threaded test program on Bochs's bare machine. Pages are
// really protected, so a kernel that touches a guard page still faults. `run` lays out the disk.
#include <elf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdint>

namespace {

using Word = std::uint64_t;

constexpr Word page = 4096;
constexpr Word sector = 512;
constexpr Word command_position = 32 * sector;
constexpr Word program_position = 64 * sector;

// Addresses are physical. The first 2 MiB are this guest's, and the program's image lies below the heap.
constexpr Word page_directory = 0x3000;
constexpr Word command_address = 0x10000;
constexpr Word header_address = 0x20000;
constexpr Word page_tables = 0x100000;
constexpr Word directory_span = 2 << 20;
constexpr Word heap_begin = 32 << 20;
constexpr Word heap_end = 256 << 20;

constexpr Word accessible = 3;
constexpr Word taken = 1 << 9;  // a bit that the CPU ignores

template <class T>
T* at(Word address) {
  return reinterpret_cast<T*>(address);
}

void write_port(std::uint16_t port, std::uint8_t value) {
  asm volatile("outb %0, %1" : : "a"(value), "d"(port));
}

std::uint8_t read_port(std::uint16_t port) {
  std::uint8_t value = 0;
  asm volatile("inb %1, %0" : "=a"(value) : "d"(port));
  return value;
}

void write_text(std::uint16_t port, const char* text) {
  while (*text != 0) write_port(port, *text++);
}

void write_register(std::uint32_t index, Word value) {
  asm volatile("wrmsr" : : "c"(index), "a"(value), "d"(value >> 32));
}

void clear(Word address, Word bytes) {
  asm volatile("rep stosb" : "+D"(address), "+c"(bytes) : "a"(0) : "memory");
}

/// Reads whole sectors from the first ATA disk.
void read_disk(Word position, Word bytes, Word address) {
  for (Word number = position / sector; number * sector < position + bytes; ++number) {
    const Word request[] = {1, number, number >> 8, number >> 16, 0xe0, 0x20};
    std::uint16_t port = 0x1f2;
    for (const Word value : request) write_port(port++, value);
    while ((read_port(0x1f7) & 0x88) != 0x08) {
    }
    Word count = sector / 2;
    asm volatile("rep insw" : "+D"(address), "+c"(count) : "d"(0x1f0) : "memory");
  }
}

Word& page_entry(Word address) { return at<Word>(page_tables)[address / page]; }

void set_pages(Word begin, Word bytes, Word flags) {
  for (Word address = begin; address < begin + bytes; address += page) {
    page_entry(address) = address | flags;
    asm volatile("invlpg (%0)" : : "r"(address) : "memory");
  }
}

void protect(Word address, Word bytes, Word protection) {
  set_pages(address, bytes, protection == PROT_NONE ? taken : taken | accessible);
}

/// Takes the next free run of pages, in rotation.
long map(Word bytes, Word protection) {
  static Word next = heap_begin;
  bytes = (bytes + page - 1) / page * page;
  Word run = 0;
  for (Word tried = 0; run < bytes; tried += page, next += page) {
    if (tried > 2 * heap_end) return -ENOMEM;
    if (next == heap_end) {
      next = heap_begin;
      run = 0;
    }
    run = (page_entry(next) & taken) != 0 ? 0 : run + page;
  }
  const Word address = next - bytes;
  protect(address, bytes, PROT_WRITE);
  for (Word* word = at<Word>(address); word != at<Word>(next); ++word) *word = 0;
  protect(address, bytes, protection);
  return static_cast<long>(address);
}

void set_up_paging() {
  clear(page_tables, heap_end / page * sizeof(Word));
  for (Word address = directory_span; address < heap_end; address += directory_span) {
    at<Word>(page_directory)[address / directory_span] =
        reinterpret_cast<Word>(&page_entry(address)) | accessible;
  }
  protect(directory_span, heap_begin - directory_span, PROT_WRITE);
}

const Elf64_Ehdr& load_program() {
  read_disk(program_position, page, header_address);
  const Elf64_Ehdr& header = *at<Elf64_Ehdr>(header_address);
  for (int i = 0; i < header.e_phnum; ++i) {
    const Elf64_Phdr& segment = at<Elf64_Phdr>(header_address + header.e_phoff)[i];
    if (segment.p_type != PT_LOAD) continue;
    read_disk(program_position + segment.p_offset, segment.p_filesz, segment.p_vaddr / sector * sector);
    clear(segment.p_vaddr + segment.p_filesz, segment.p_memsz - segment.p_filesz);
  }
  return header;
}

/// The command is the arguments and then the environment: two lists of strings, each ended by an empty one.
Word* make_stack(const Elf64_Ehdr& header) {
  constexpr Word stack_bytes = 2 << 20;
  Word* const stack = at<Word>(map(stack_bytes, PROT_WRITE) + stack_bytes - page);
  read_disk(command_position, program_position - command_position, command_address);
  Word* next = stack + 1;
  Word text = command_address;
  for (int list = 0; list < 2; ++list, ++text, ++next) {
    while (*at<char>(text) != 0) {
      *next++ = text;
      while (*at<char>(text++) != 0) {
      }
    }
    if (list == 0) stack[0] = next - (stack + 1);
  }
  const Word auxiliary[] = {
      AT_PHDR,       header_address + header.e_phoff, AT_PHNUM, header.e_phnum, AT_PAGESZ, page, AT_RANDOM,
      header_address};
  for (const Word value : auxiliary) *next++ = value;
  return stack;
}

constexpr std::uint16_t console_port = 0xe9;

void shut_down(bool succeeded) {
  write_text(console_port, succeeded ? "\nguest: succeeded\n" : "\nguest: failed\n");
  write_text(0x8900, "Shutdown");
}

}  // namespace

extern "C" void system_call_entry();

extern "C" long system_call(Word first, Word second, Word third, Word number) {
  switch (number) {
    case SYS_write:
      for (Word i = 0; i < third; ++i) write_port(console_port, at<char>(second)[i]);
      return static_cast<long>(third);
    case SYS_mmap: return map(second, third);
    case SYS_mprotect: protect(first, second, third); return 0;
    case SYS_munmap: set_pages(first, second, 0); return 0;
    case SYS_arch_prctl: write_register(0xc0000100, second); return 0;  // the base of thread-local storage
    case SYS_getcwd: *at<std::uint16_t>(first) = '/'; return 2;
    case SYS_clock_gettime: clear(second, 2 * sizeof(Word)); return 0;
    case SYS_brk:  // never grows, so malloc turns to mmap
    case SYS_futex: return 0;
    case SYS_tgkill: shut_down(false); return 0;
    case SYS_exit_group: shut_down(first == 0); return 0;
    default: return -ENOSYS;
  }
}

extern "C" void start_program() {
  write_text(console_port, "\nguest: started\n");
  set_up_paging();
  write_register(0xc0000081, Word{8} << 32);  // the code segment for SYSCALL, and then its address
  write_register(0xc0000082, reinterpret_cast<Word>(&system_call_entry));
  const Elf64_Ehdr& header = load_program();
  asm volatile("mov %0, %%rsp; jmp *%1" : : "r"(make_stack(header)), "r"(header.e_entry), "d"(0) : "memory");
}
