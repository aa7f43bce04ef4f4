// The boot sector, which loads the rest of the guest and enters 64-bit mode with AVX-512 enabled.

.section .boot, "ax"
.code16
    xor %ax, %ax
    mov %ax, %ds
    mov %ax, %es
    mov %ax, %ss
    mov $0x7c00, %sp

    // The BIOS reads the next 31 sectors, to just after this one.
    mov $0x7e00, %bx
    mov $0x021f, %ax
    mov $2, %cx
    xor %dh, %dh
    int $0x13
    cli

    // Three levels of page table, from 0x1000, map the first 2 MiB to themselves.
    xor %ax, %ax
    mov $0x1000, %di
    mov $0x1800, %cx
    rep stosw
    movl $0x2003, 0x1000
    movl $0x3003, 0x2000
    movl $0x83, 0x3000
    mov $0x1000, %eax
    mov %eax, %cr3

    mov $0x40620, %eax  // OSXSAVE, OSXMMEXCPT, OSFXSR, PAE
    mov %eax, %cr4
    mov $0xc0000080, %ecx
    rdmsr
    or $0x101, %eax  // long mode, SYSCALL
    wrmsr
    lgdt segments_pointer
    mov $0x80000023, %eax  // paging, protection
    mov %eax, %cr0
    ljmp $8, $long_mode

.code64
long_mode:
    mov $0x90000, %rsp
    lidt no_handlers  // so that any fault ends the emulator
    fninit
    xor %ecx, %ecx
    xor %edx, %edx
    mov $0xe7, %eax  // x87, SSE, AVX, and AVX-512's three parts
    xsetbv
    call start_program

segments: .quad 0, 0x209a0000000000
segments_pointer: .word 15
    .long segments
no_handlers: .word 0
    .quad 0

.org 510
.word 0xaa55

// SYSCALL comes here. The program runs in ring 0 too, so a jump returns to it.
.text
.globl system_call_entry
system_call_entry:
    lea -128(%rsp), %rsp  // past the red zone
    .irp register, rcx, r11, rdi, rsi, rdx, r8, r9, r10
    push %\register
    .endr
    mov %rax, %rcx
    call system_call
    .irp register, r10, r9, r8, rdx, rsi, rdi
    pop %\register
    .endr
    popfq
    pop %rcx
    lea 128(%rsp), %rsp
    jmp *%rcx

.section .note.GNU-stack, "", @progbits
