;; @file
;  CRC-64 by carry-less multiplication, in the Microsoft x64 calling convention.
;
;  The message is a polynomial, and its CRC is (message * x^64) mod P. A 128-bit
;  accumulator H:L moves n bits further down the message as
;  H * (x^(n+64) mod P) + L * (x^n mod P), which is again 128 bits.
;
;  SPDX-License-Identifier: BSD-2-Clause-Patent
;;

    DEFAULT REL
    SECTION .text

%define LANES 8

; Loads 16 message bytes as a polynomial. xmm15 reverses bytes.
%macro LOAD 2
    movdqu    %1, [%2]
    pshufb    %1, xmm15
%endmacro

; Moves accumulator %1 on by the distance whose constants are in xmm14, and adds %2.
%macro FOLD 2
    movdqa    xmm8, %1
    pclmulqdq %1, xmm14, 0x00
    pclmulqdq xmm8, xmm14, 0x11
    pxor      %1, %2
    pxor      %1, xmm8
%endmacro

; Halves the lanes to %1, whose distance has its constants at %2. These folds do not wait for each other.
%macro JOIN 2
    movdqu    xmm14, [%2]
%assign Lane 0
%rep %1
%assign Partner Lane + %1
    FOLD      xmm %+ Lane, xmm %+ Partner
%assign Lane Lane + 1
%endrep
%endmacro

; Runs "%1 register, slot" for the registers that we use and the caller keeps.
%macro EACH_KEPT 1
    %1 xmm6, 0
    %1 xmm7, 1
    %1 xmm8, 2
    %1 xmm9, 3
    %1 xmm14, 4
    %1 xmm15, 5
%endmacro
%define KEPT_BYTES (6 * 16)

%macro SAVE 2
    movdqu    [rsp + %2 * 16], %1
%endmacro

%macro RESTORE 2
    movdqu    %1, [rsp + %2 * 16]
%endmacro

; UINT32 Crc64ProcessorFeatures (VOID)
global ASM_PFX(Crc64ProcessorFeatures)
ASM_PFX(Crc64ProcessorFeatures):
    push      rbx
    mov       eax, 1
    cpuid
    mov       eax, ecx
    pop       rbx
    ret

; UINT64 Crc64FoldWords (UINT64 Crc in rcx, CONST VOID *Data in rdx, UINTN Words in r8)
global ASM_PFX(Crc64FoldWords)
ASM_PFX(Crc64FoldWords):
    sub       rsp, KEPT_BYTES
    EACH_KEPT SAVE
    movdqu    xmm15, [ByteReversal]

    ; The CRC so far joins the first word. An odd count starts with that word alone, in the low half.
    movq      xmm1, rcx
    shr       r8, 1
    jnc       .Even
    mov       rax, [rdx]
    bswap     rax
    movq      xmm0, rax
    add       rdx, 8
    jmp       .Started
.Even:
    LOAD      xmm0, rdx
    pslldq    xmm1, 8
    add       rdx, 16
    dec       r8
.Started:
    pxor      xmm0, xmm1

    ; From here r8 counts 16-byte blocks.
    cmp       r8, LANES - 1
    jb        .Narrow
%assign Lane 1
%rep LANES - 1
    LOAD      xmm %+ Lane, rdx + (Lane - 1) * 16
%assign Lane Lane + 1
%endrep
    add       rdx, (LANES - 1) * 16
    sub       r8, 2 * LANES - 1
    jb        .JoinLanes
    movdqu    xmm14, [Ahead1024]
.Wide:
%assign Lane 0
%rep LANES
    LOAD      xmm9, rdx + Lane * 16
    FOLD      xmm %+ Lane, xmm9
%assign Lane Lane + 1
%endrep
    add       rdx, LANES * 16
    sub       r8, LANES
    jae       .Wide
.JoinLanes:
    add       r8, LANES
    JOIN      4, Ahead512
    JOIN      2, Ahead256
    JOIN      1, Ahead128

.Narrow:
    movdqu    xmm14, [Ahead128]
    test      r8, r8
    jz        .Reduce
.NextBlock:
    LOAD      xmm9, rdx
    FOLD      xmm0, xmm9
    add       rdx, 16
    dec       r8
    jnz       .NextBlock

.Reduce:
    ; Times x^64: H * (x^128 mod P) + L * x^64.
    movdqa    xmm1, xmm0
    pclmulqdq xmm0, xmm14, 0x01
    pslldq    xmm1, 8
    pxor      xmm0, xmm1

    ; Barrett reduction. Both constants have an implied top bit, hence the extra addition.
    movdqu    xmm14, [Barrett]
    movdqa    xmm1, xmm0
    pclmulqdq xmm1, xmm14, 0x01
    pxor      xmm1, xmm0
    pclmulqdq xmm1, xmm14, 0x11
    pxor      xmm0, xmm1
    movq      rax, xmm0

    EACH_KEPT RESTORE
    add       rsp, KEPT_BYTES
    ret

ByteReversal:
    db        15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0
Ahead1024:    ; x^1024 mod P, x^1088 mod P
    dq        0x05CF79DEA9AC37D6, 0x001067E571D7D5C2
Ahead512:     ; x^512 mod P, x^576 mod P
    dq        0x5F6843CA540DF020, 0xDDF4B6981205B83F
Ahead256:     ; x^256 mod P, x^320 mod P
    dq        0x571BEE0A227EF92B, 0x44BEF2A201B5200C
Ahead128:     ; x^128 mod P, x^192 mod P
    dq        0x05F5C3C7EB52FAB6, 0x4EB938A7D257740E
Barrett:      ; x^128 / P, P
    dq        0x578D29D06CC4F872, 0x42F0E1EBA9EA3693

%ifdef HOST_BUILD
    SECTION .note.GNU-stack noalloc noexec nowrite progbits
%endif
