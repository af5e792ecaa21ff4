//go:build !purego

#include "textflag.h"

// func Ahead(b []byte)
TEXT ·Ahead(SB), NOSPLIT, $0-24
	MOVD b_base+0(FP), R0
	PRFM 192(R0), PLDL1KEEP
	PRFM 256(R0), PLDL1KEEP
	RET

// func Pair(address *byte, distance int)
TEXT ·Pair(SB), NOSPLIT, $0-16
	MOVD address+0(FP), R0
	MOVD distance+8(FP), R1
	PRFM (R0), PLDL1KEEP
	ADD  R1, R0
	PRFM (R0), PLDL1KEEP
	RET

// func Pairs(addresses []*byte, distance int)
TEXT ·Pairs(SB), NOSPLIT, $0-32
	MOVD addresses_base+0(FP), R2
	MOVD addresses_len+8(FP), R3
	MOVD distance+24(FP), R1
	CBZ  R3, done

pair:
	MOVD.P 8(R2), R0
	PRFM   (R0), PLDL1KEEP
	ADD    R1, R0
	PRFM   (R0), PLDL1KEEP
	SUB    $1, R3
	CBNZ   R3, pair

done:
	RET

// func All(b []byte)
TEXT ·All(SB), NOSPLIT, $0-24
	MOVD b_base+0(FP), R0
	MOVD b_len+8(FP), R1

line:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	SUBS $64, R1
	BGT  line
	RET
