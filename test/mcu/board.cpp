// All the system that the checks have on QEMU's `virt` board: a stack, a serial port and a power switch.
#include <stdint.h>

extern "C" int run_checks();

// The trap entry saves every register as x[0..31] below the stack pointer, and restores them afterwards.
asm(R"(
  .section .text.start, "ax"
  .globl _start
_start:
  la sp, stack_top
  la t0, trap_entry
  csrw mtvec, t0
  j run

  .macro each_register instruction
  .irp n, 0,1,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  \instruction x\n, 4*\n(sp)
  .endr
  .endm

  .balign 4
trap_entry:
  addi sp, sp, -128
  each_register sw
  mv a0, sp
  csrr a1, mcause
  csrr a2, mtval
  call trap
  csrr t0, mepc
  addi t0, t0, 4
  csrw mepc, t0
  each_register lw
  addi sp, sp, 128
  mret
  .text
)");

namespace {

#ifdef __riscv_xcvsimd
constexpr bool has_dot_product = true;
#else
constexpr bool has_dot_product = false;
#endif
bool used_dot_product = false;

[[noreturn]] void power_off(bool passed) {
  *reinterpret_cast<volatile uint32_t*>(0x100000) = passed ? 0x5555 : 0x13333;
  for (;;) asm volatile("wfi");
}

}  // namespace

extern "C" int puts(const char* line) {
  volatile char& port = *reinterpret_cast<volatile char*>(0x10000000);
  while (*line != 0) port = *line++;
  port = '\n';
  return 0;
}

/// QEMU lacks CORE-V's cv.sdotsp.b, so it traps, and is carried out here. Any other trap is a failure.
extern "C" void trap(uint32_t* x, uint32_t cause, uint32_t instruction) {
  constexpr uint32_t illegal_instruction = 2;
  if (!has_dot_product || cause != illegal_instruction || (instruction & 0xfe00707f) != 0xa800107b) {
    puts("FAILED: an unexpected trap");
    power_off(false);
  }
  const auto* a = reinterpret_cast<const int8_t*>(&x[instruction >> 15 & 31]);
  const auto* b = reinterpret_cast<const int8_t*>(&x[instruction >> 20 & 31]);
  x[instruction >> 7 & 31] += static_cast<uint32_t>(a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]);
  used_dot_product = true;
}

extern "C" void run() {
  const bool passed = run_checks() == 0;
  if (used_dot_product != has_dot_product) puts("FAILED: the dot-product instruction is not used");
  power_off(passed && used_dot_product == has_dot_product);
}
