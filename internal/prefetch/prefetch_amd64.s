//go:build !purego

#include "textflag.h"

// func Ahead(b []byte)
TEXT ·Ahead(SB), NOSPLIT, $0-24
	MOVQ       b_base+0(FP), AX
	PREFETCHT0 192(AX)
	PREFETCHT0 256(AX)
	RET

// func Addresses(addresses []*byte)
TEXT ·Addresses(SB), NOSPLIT, $0-24
	MOVQ addresses_base+0(FP), AX
	MOVQ addresses_len+8(FP), CX

loop:
	SUBQ       $1, CX
	JLT        done
	MOVQ       (AX), BX
	PREFETCHT0 (BX)
	ADDQ       $8, AX
	JMP        loop

done:
	RET
