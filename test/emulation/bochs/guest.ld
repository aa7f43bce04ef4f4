/* A flat image of the 32 sectors that boot.S loads. */
OUTPUT_FORMAT(binary)
SECTIONS {
  .all 0x7c00 : { *(.boot) *(.text* .rodata* .data* .bss*) }
  /DISCARD/ : { *(*) }
}
ASSERT(SIZEOF(.all) <= 32 * 512, "the guest is larger than what boot.S loads")
