//go:build !purego

#include "textflag.h"

// MARK leaves in each wanted byte of v its bit of the mask, and clears the others.
#define MARK(v) \
	VSUB  V4.B16, v.B16, v.B16  \
	VUMIN V5.B16, v.B16, V7.B16 \
	VCMEQ V7.B16, v.B16, v.B16  \
	VAND  V6.B16, v.B16, v.B16

// func between(masks []uint64, text []byte, low, count byte)
TEXT ·between(SB), NOSPLIT, $0-50
	MOVD  masks_base+0(FP), R0
	MOVD  masks_len+8(FP), R1
	MOVD  text_base+24(FP), R2
	MOVBU low+48(FP), R3
	MOVBU count+49(FP), R4
	CBZ   R1, done
	SUB   $1, R4
	MOVD  $0x8040201008040201, R5
	VDUP  R3, V4.B16
	VDUP  R4, V5.B16
	VDUP  R5, V6.D2

block:
	VLD1.P 64(R2), [V0.B16, V1.B16, V2.B16, V3.B16]
	MARK(V0)
	MARK(V1)
	MARK(V2)
	MARK(V3)

	// Three rounds of adding neighbours gather eight bits into each byte.
	VADDP  V1.B16, V0.B16, V0.B16
	VADDP  V3.B16, V2.B16, V2.B16
	VADDP  V2.B16, V0.B16, V0.B16
	VADDP  V0.B16, V0.B16, V0.B16
	VMOV   V0.D[0], R5
	MOVD.P R5, 8(R0)
	SUB    $1, R1
	CBNZ   R1, block

done:
	RET
