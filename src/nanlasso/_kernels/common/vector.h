/* Vector loops that BLAS lacks. */
#ifndef NANLASSO_VECTOR_H
#define NANLASSO_VECTOR_H

#include <math.h>
#include <stddef.h>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "nanlasso tests for NaN, which -ffast-math and -ffinite-math-only break"
#endif

/* One build serves every x86-64 machine: the loader picks the clone that the CPU can run. */
#if defined(__x86_64__) && defined(__GLIBC__) && (defined(__clang__) ? __clang_major__ >= 14 : __GNUC__ >= 12)
#define VECTOR_LOOP __attribute__((target_clones("arch=x86-64-v3", "default"), unused)) static
#else
#define VECTOR_LOOP static
#endif

#endif
