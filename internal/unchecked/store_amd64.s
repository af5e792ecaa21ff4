//go:build !purego

#include "textflag.h"

// func Publish(word *uint32, value uint32)
TEXT ·Publish(SB), NOSPLIT, $0-12
	MOVQ word+0(FP), AX
	MOVL value+8(FP), BX
	MOVL BX, (AX)
	RET
