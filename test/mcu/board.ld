/* QEMU starts at the bottom of RAM, which it has cleared. */
SECTIONS {
  . = 0x80000000;
  .text : { *(.text.start) *(.text*) *(.rodata* .srodata*) }
  .data : ALIGN(4096) { *(.data* .sdata*) *(.bss* .sbss*) }
  stack_top = ALIGN(16) + 4096;
}
