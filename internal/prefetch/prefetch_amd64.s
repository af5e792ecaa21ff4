//go:build !purego

#include "textflag.h"

// func Ahead(b []byte)
TEXT ·Ahead(SB), NOSPLIT, $0-24
	MOVQ       b_base+0(FP), AX
	PREFETCHT0 192(AX)
	PREFETCHT0 256(AX)
	RET

// func Pair(address *byte, distance int)
TEXT ·Pair(SB), NOSPLIT, $0-16
	MOVQ       address+0(FP), AX
	MOVQ       distance+8(FP), BX
	PREFETCHT0 (AX)
	PREFETCHT0 (AX)(BX*1)
	RET

// func Pairs(addresses []*byte, distance int)
TEXT ·Pairs(SB), NOSPLIT, $0-32
	MOVQ addresses_base+0(FP), SI
	MOVQ addresses_len+8(FP), CX
	MOVQ distance+24(FP), BX
	JMP  more

pair:
	MOVQ       (SI), AX
	PREFETCHT0 (AX)
	PREFETCHT0 (AX)(BX*1)
	ADDQ       $8, SI

more:
	DECQ CX
	JGE  pair
	RET

// func All(b []byte)
TEXT ·All(SB), NOSPLIT, $0-24
	MOVQ b_base+0(FP), AX
	MOVQ b_len+8(FP), BX

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	SUBQ       $64, BX
	JGT        line
	RET
