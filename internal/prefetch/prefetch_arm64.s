//go:build !purego

#include "textflag.h"

// func Ahead(b []byte)
TEXT ·Ahead(SB), NOSPLIT, $0-24
	MOVD b_base+0(FP), R0
	PRFM 192(R0), PLDL1KEEP
	PRFM 256(R0), PLDL1KEEP
	RET

// func Addresses(addresses []*byte)
TEXT ·Addresses(SB), NOSPLIT, $0-24
	MOVD addresses_base+0(FP), R0
	MOVD addresses_len+8(FP), R1

loop:
	CBZ    R1, done
	MOVD.P 8(R0), R2
	PRFM   (R2), PLDL1KEEP
	SUB    $1, R1
	B      loop

done:
	RET
