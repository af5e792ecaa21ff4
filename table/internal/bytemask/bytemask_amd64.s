//go:build !purego

#include "textflag.h"

// func betweenAVX2(masks []uint64, text []byte, low, count byte)
// AVX2 compares only signed bytes, so the wanted values are first moved to the bottom of that range.
TEXT ·betweenAVX2(SB), NOSPLIT, $0-50
	MOVQ         masks_base+0(FP), DI
	MOVQ         masks_len+8(FP), CX
	MOVQ         text_base+24(FP), SI
	MOVBLZX      low+48(FP), AX
	MOVBLZX      count+49(FP), BX
	SUBL         $128, AX
	SUBL         $128, BX
	VMOVD        AX, X0
	VMOVD        BX, X1
	VPBROADCASTB X0, Y0
	VPBROADCASTB X1, Y1
	JMP          more

block:
	VMOVDQU   (SI), Y2
	VMOVDQU   32(SI), Y3
	VPSUBB    Y0, Y2, Y2
	VPSUBB    Y0, Y3, Y3
	VPCMPGTB  Y2, Y1, Y2
	VPCMPGTB  Y3, Y1, Y3
	VPMOVMSKB Y2, AX
	VPMOVMSKB Y3, BX
	MOVL      AX, (DI)
	MOVL      BX, 4(DI)
	ADDQ      $64, SI
	ADDQ      $8, DI

more:
	DECQ CX
	JGE  block
	VZEROUPPER
	RET

// NEXT takes the lowest bit of AX, and shifts its number into the top of R9.
#define NEXT \
	TZCNTQ AX, R8 \
	BLSRQ  AX, AX \
	ORQ    R8, R9 \
	RORQ   $16, R9

// FOUR stores the next four offsets. Those past the last bit are overwritten or ignored.
#define FOUR(at) \
	XORL R9, R9 \
	NEXT        \
	NEXT        \
	NEXT        \
	NEXT        \
	ADDQ DX, R9 \
	MOVQ R9, at(R10)

// func offsetsBMI(dst []uint16, masks []uint64, first int) int
// It takes twelve bits of a mask before it asks for more, since a branch on their count would often be mispredicted.
TEXT ·offsetsBMI(SB), NOSPLIT, $0-64
	MOVQ  dst_base+0(FP), DI
	MOVQ  masks_base+24(FP), SI
	MOVQ  masks_len+32(FP), CX
	MOVQ  $0x0001000100010001, R11
	MOVQ  first+48(FP), DX
	IMULQ R11, DX                  // the number of the mask's first bit, four times
	SHLQ  $6, R11
	JMP   more

mask:
	MOVQ    (SI), AX
	MOVQ    DI, R10
	POPCNTQ AX, BX
	LEAQ    (DI)(BX*2), DI
	FOUR(0)
	FOUR(8)

rest:
	FOUR(16)
	ADDQ  $8, R10
	TESTQ AX, AX
	JNZ   rest
	ADDQ  R11, DX
	ADDQ  $8, SI

more:
	DECQ CX
	JGE  mask
	SUBQ dst_base+0(FP), DI
	SHRQ $1, DI
	MOVQ DI, ret+56(FP)
	RET

// func offsetsAVX512(dst []uint16, masks []uint64, first int) int
// One instruction gathers the numbers of all of a mask's bits, as bytes.
TEXT ·offsetsAVX512(SB), NOSPLIT, $0-64
	MOVQ         dst_base+0(FP), DI
	MOVQ         masks_base+24(FP), SI
	MOVQ         masks_len+32(FP), CX
	MOVQ         first+48(FP), DX
	MOVL         $64, AX
	VMOVDQU8     ·bitNumbers(SB), Z0
	VPBROADCASTW DX, Z1
	VPBROADCASTW AX, Z2
	JMP          more

mask:
	MOVQ        (SI), AX
	KMOVQ       AX, K1
	POPCNTQ     AX, BX
	VMOVDQA64   Z0, Z3
	VPCOMPRESSB Z0, K1, Z3
	VPMOVZXBW   Y3, Z4
	VPADDW      Z1, Z4, Z4
	VMOVDQU16   Z4, (DI)
	CMPQ        BX, $32
	JLE         next
	VEXTRACTI64X4 $1, Z3, Y3
	VPMOVZXBW   Y3, Z4
	VPADDW      Z1, Z4, Z4
	VMOVDQU16   Z4, 64(DI)

next:
	LEAQ   (DI)(BX*2), DI
	VPADDW Z2, Z1, Z1
	ADDQ   $8, SI

more:
	DECQ CX
	JGE  mask
	VZEROUPPER
	SUBQ dst_base+0(FP), DI
	SHRQ $1, DI
	MOVQ DI, ret+56(FP)
	RET
