/* What the files of stubs have in common. */
#define RED_ZONE 128
#define DWARF_RIP 16

.macro function name
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm
