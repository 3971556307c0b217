/* Vector loops that BLAS lacks. */
#ifndef NANLASSO_VECTOR_H
#define NANLASSO_VECTOR_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "nanlasso tests for NaN, which -ffast-math and -ffinite-math-only break"
#endif

/* One build serves every x86-64 machine: the loader picks the clone that the CPU can run. */
#if defined(__x86_64__) && defined(__GLIBC__) && (defined(__clang__) ? __clang_major__ >= 14 : __GNUC__ >= 12)
#define CLONES(...) __attribute__((target_clones(__VA_ARGS__, "default")))
#else
#define CLONES(...)
#endif
#define VECTOR_CLONES CLONES("arch=x86-64-v3")
#define VECTOR_LOOP VECTOR_CLONES static inline
/* AVX-512 pays only in loops that are long, or that do much with each number. */
#define WIDE_CLONES CLONES("arch=x86-64-v4", "arch=x86-64-v3")
#define WIDE_LOOP WIDE_CLONES static inline

/* With u = (x - shift) * root, put u'root, u'u and u'y in sum, square and cross: for two contiguous
   columns, of which the second's results go at `next`, or added up along four contiguous rows. */
#define MOMENT_LOOPS(T) \
VECTOR_LOOP void column_moments_##T(ptrdiff_t n, const T *x0, const T *x1, const double *shift, \
                                    const double *root, const double *y, ptrdiff_t next, \
                                    double *sum, double *square, double *cross) { \
    double s0 = 0, q0 = 0, c0 = 0, s1 = 0, q1 = 0, c1 = 0; \
    _Pragma("omp simd reduction(+:s0,q0,c0,s1,q1,c1)") \
    for (ptrdiff_t i = 0; i < n; i++) { \
        double u0 = (x0[i] - shift[0]) * root[i], u1 = (x1[i] - shift[next]) * root[i]; \
        s0 += u0 * root[i]; q0 += u0 * u0; c0 += u0 * y[i]; \
        s1 += u1 * root[i]; q1 += u1 * u1; c1 += u1 * y[i]; \
    } \
    sum[0] = s0; square[0] = q0; cross[0] = c0; \
    sum[next] = s1; square[next] = q1; cross[next] = c1; \
} \
VECTOR_LOOP void row_moments_##T(ptrdiff_t p, const T **rows, const double *shift, const double *root, \
                                 const double *y, double *sum, double *square, double *cross) { \
    const T *x0 = rows[0], *x1 = rows[1], *x2 = rows[2], *x3 = rows[3]; \
    const double r0 = root[0], r1 = root[1], r2 = root[2], r3 = root[3]; \
    const double y0 = y[0], y1 = y[1], y2 = y[2], y3 = y[3]; \
    _Pragma("omp simd") \
    for (ptrdiff_t j = 0; j < p; j++) { \
        double u0 = (x0[j] - shift[j]) * r0, u1 = (x1[j] - shift[j]) * r1; \
        double u2 = (x2[j] - shift[j]) * r2, u3 = (x3[j] - shift[j]) * r3; \
        sum[j] += u0 * r0 + u1 * r1 + u2 * r2 + u3 * r3; \
        square[j] += u0 * u0 + u1 * u1 + u2 * u2 + u3 * u3; \
        cross[j] += u0 * y0 + u1 * y1 + u2 * y2 + u3 * y3; \
    } \
}
MOMENT_LOOPS(float)
MOMENT_LOOPS(double)

/* y -= a[0] x[0] + ... + a[3] x[3], for columns that lie anywhere. */
VECTOR_LOOP void subtract_four(ptrdiff_t n, const double *a, const double **x, double *y) {
    const double *x0 = x[0], *x1 = x[1], *x2 = x[2], *x3 = x[3];
    const double a0 = a[0], a1 = a[1], a2 = a[2], a3 = a[3];
    _Pragma("omp simd")
    for (ptrdiff_t i = 0; i < n; i++)
        y[i] -= a0 * x0[i] + a1 * x1[i] + a2 * x2[i] + a3 * x3[i];
}

/* sums = [x[0] ... x[7]]' v */
WIDE_LOOP void eight_dots(ptrdiff_t n, const double **x, const double *v, double *sums) {
    const double *x0 = x[0], *x1 = x[1], *x2 = x[2], *x3 = x[3];
    const double *x4 = x[4], *x5 = x[5], *x6 = x[6], *x7 = x[7];
    double a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0;
    _Pragma("omp simd reduction(+:a,b,c,d,e,f,g,h)")
    for (ptrdiff_t i = 0; i < n; i++) {
        a += x0[i] * v[i]; b += x1[i] * v[i]; c += x2[i] * v[i]; d += x3[i] * v[i];
        e += x4[i] * v[i]; f += x5[i] * v[i]; g += x6[i] * v[i]; h += x7[i] * v[i];
    }
    sums[0] = a; sums[1] = b; sums[2] = c; sums[3] = d;
    sums[4] = e; sums[5] = f; sums[6] = g; sums[7] = h;
}

WIDE_LOOP double sum_of(ptrdiff_t n, const double *x) {
    double sum = 0;
    _Pragma("omp simd reduction(+:sum) simdlen(16)")
    for (ptrdiff_t i = 0; i < n; i++)
        sum += x[i];
    return sum;
}

/* x *= a */
VECTOR_LOOP void multiply(ptrdiff_t n, const double *a, double *x) {
    _Pragma("omp simd")
    for (ptrdiff_t i = 0; i < n; i++)
        x[i] *= a[i];
}

/* |x - (1 - share) a - share b|^2 */
WIDE_LOOP double square_off_line(ptrdiff_t n, double share, const double *x, const double *a,
                                   const double *b) {
    double sum = 0;
    _Pragma("omp simd reduction(+:sum) simdlen(16)")
    for (ptrdiff_t i = 0; i < n; i++) {
        double off = x[i] - a[i] - share * (b[i] - a[i]);
        sum += off * off;
    }
    return sum;
}

/* exp and log to about one rounding. They have no branch, so a loop around them is vectorised. */
typedef union { double value; uint64_t bits; } double_bits;

/* exp(x) - less, with x held within +-600 so that sums cannot overflow. A `less` of 1 gives expm1.
   exp(x) = 2^k exp(r), where |r| <= log(2) / 2 and Taylor's series needs 14 terms. */
static inline double exp_less(double x, double less) {
    double bound = copysign(600, x);
    x = fabs(x) > 600 ? bound : x;
    /* Adding 1.5 * 2^52 rounds to a whole number, and leaves it in the lowest bits. */
    double_bits power = {x * 1.4426950408889634 + 0x1.8p52};
    double k = power.value - 0x1.8p52, sum = 1 / 6227020800.0, factorial = 6227020800.0;
    double r = x - k * 0x1.62e42feep-1 - k * 0x1.a39ef35793c76p-33;
    _Pragma("GCC unroll 12") for (int term = 13; term > 1; term--)
        sum = sum * r + 1 / (factorial /= term);
    power.bits = (power.bits + 1023) << 52;
    return power.value * r * sum + (power.value - less);
}

/* log(x), for a normal x > 0. With x = 2^k m and m within a factor of sqrt(2) of 1,
   log(m) = 2 atanh(s), where s = (m - 1) / (m + 1) and Taylor's series needs 11 terms. */
static inline double logarithm(double x) {
    double_bits m = {x}, power = {0x1p52}, one = {1}, least = {0.7071067811865476};
    uint64_t exponent = (m.bits + one.bits - least.bits) >> 52;
    m.bits -= (exponent - 1023) << 52;
    power.bits += exponent;
    double s = (m.value - 1) / (m.value + 1), sum = 0;
    _Pragma("GCC unroll 11") for (int term = 21; term > 0; term -= 2)
        sum = sum * (s * s) + 2.0 / term;
    return (power.value - (0x1p52 + 1023)) * 0.6931471805599453 + s * sum;
}

/* v[rows]'x, for a sparse x. Separate sums need not wait for each other. */
static inline double sparse_dot(ptrdiff_t n, const double *x, const int *rows, const double *v) {
    double a = 0, b = 0, c = 0, d = 0;
    ptrdiff_t i = 0;
    for (; i + 3 < n; i += 4) {
        a += x[i] * v[rows[i]]; b += x[i + 1] * v[rows[i + 1]];
        c += x[i + 2] * v[rows[i + 2]]; d += x[i + 3] * v[rows[i + 3]];
    }
    for (; i < n; i++)
        a += x[i] * v[rows[i]];
    return a + b + c + d;
}

/* sums = V[rows]'x, for a matrix V that has rows of four */
VECTOR_LOOP void sparse_four_dots(ptrdiff_t n, const double *x, const int *rows, const double *V,
                                  double *sums) {
    double even[4] = {0}, odd[4] = {0};
    ptrdiff_t i = 0;
    for (; i + 1 < n; i += 2) {
        const double *a = V + 4 * (ptrdiff_t)rows[i], *b = V + 4 * (ptrdiff_t)rows[i + 1];
        _Pragma("omp simd") for (int k = 0; k < 4; k++) {
            even[k] += x[i] * a[k];
            odd[k] += x[i + 1] * b[k];
        }
    }
    for (int k = 0; k < 4; k++)
        sums[k] = even[k] + odd[k] + (i < n ? x[i] * V[4 * (ptrdiff_t)rows[i] + k] : 0);
}

/* r -= a (x - x_mean), and then return (y - y_mean)' r. */
VECTOR_LOOP double subtract_and_dot(ptrdiff_t n, double a, const double *x, double x_mean,
                                    const double *y, double y_mean, double *r) {
    double low = 0, high = 0;
    ptrdiff_t half = n / 8 * 4;
    _Pragma("omp simd reduction(+:low,high)")
    for (ptrdiff_t i = 0; i < half; i++) {
        low += (y[i] - y_mean) * (r[i] -= a * (x[i] - x_mean));
        high += (y[half + i] - y_mean) * (r[half + i] -= a * (x[half + i] - x_mean));
    }
    for (ptrdiff_t i = 2 * half; i < n; i++)
        low += (y[i] - y_mean) * (r[i] -= a * (x[i] - x_mean));
    return low + high;
}

/* Products of eight vectors x with a matrix V that has rows of four. BLAS would first repack x,
   which takes three times as long. The four columns of the result lie `stride` apart. */

/* out += [x[0] ... x[7]]' V, of which `count` rows are kept */
VECTOR_LOOP void add_eight_dots(ptrdiff_t n, const double **x, const double *V, ptrdiff_t count,
                                double *out, ptrdiff_t stride) {
    double sum[8][4] = {{0}};
    for (ptrdiff_t i = 0; i < n; i++)
        _Pragma("GCC unroll 8") for (int j = 0; j < 8; j++)
            _Pragma("omp simd") for (int k = 0; k < 4; k++)
                sum[j][k] += x[j][i] * V[4 * i + k];
    for (ptrdiff_t j = 0; j < count; j++)
        for (int k = 0; k < 4; k++)
            out[k * stride + j] += sum[j][k];
}

/* out += [x[0] ... x[7]] V */
WIDE_LOOP void add_eight_multiples(ptrdiff_t n, const double **x, const double *V,
                                     double *out, ptrdiff_t stride) {
    _Pragma("omp simd simdlen(8)")
    for (ptrdiff_t i = 0; i < n; i++) {
        double a = out[i], b = out[stride + i], c = out[2 * stride + i], d = out[3 * stride + i];
        _Pragma("GCC unroll 8") for (int j = 0; j < 8; j++) {
            a += x[j][i] * V[4 * j]; b += x[j][i] * V[4 * j + 1];
            c += x[j][i] * V[4 * j + 2]; d += x[j][i] * V[4 * j + 3];
        }
        out[i] = a; out[stride + i] = b; out[2 * stride + i] = c; out[3 * stride + i] = d;
    }
}

/* A cdef function that returns `vectorised` in place of void gets the same clones, except under
   clang, which refuses them beside the `unused` that Cython writes. */
#ifdef __clang__
#define vectorised void
#define widely_vectorised void
#else
#define vectorised VECTOR_CLONES void
#define widely_vectorised WIDE_CLONES void
#endif

/* Numbers that +, - and * take all at once. PACKS of these fill a cache line. */
#ifdef __GNUC__
typedef float float_pack __attribute__((vector_size(32), aligned(4), may_alias));
typedef double double_pack __attribute__((vector_size(32), aligned(8), may_alias));
#else
typedef float float_pack;
typedef double double_pack;
#endif
#define PACKS(pack) (64 / (int)sizeof(pack))

#endif
