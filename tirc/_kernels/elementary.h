/* exp, log, pow, tanh, atan and the waves over arrays, within 4 units in the last place.

   Each value comes from straight-line code, which GCC and clang vectorise. An argument is brought
   into a short range, where a polynomial stands for the function. Products that must be exact have
   factors of few bits, so nothing depends on whether the compiler fuses a product with a sum. */
#ifndef TIRC_ELEMENTARY_H
#define TIRC_ELEMENTARY_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "simd.h"

#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline))
#elif defined(_MSC_VER)
#define INLINE static __forceinline
#define OUTLINE static __declspec(noinline)
#else
#define INLINE static inline
#define OUTLINE static
#endif

/* Chebyshev fits, in rising powers of r, or of z = r*r. */
/* (exp(r) - 1 - r) / z, up to log(2)/2 */
static const double EXP_SERIES[] = {
    0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333326136, 0.0013888888888883748,
    0.00019841269874820627, 2.4801587325547743e-05, 2.7557255400206422e-06,
    2.75572736431103e-07, 2.5105217004720745e-08, 2.0914686968086876e-09,
};
/* (2 atanh(r)/r - 2) / z, up to 0.172 */
static const double LOG_SERIES[] = {
    0.6666666666666666, 0.4000000000000088, 0.2857142857080285, 0.22222222391887064,
    0.18181795621632782, 0.15386240708969665, 0.13268746195596595, 0.13086907887965027,
};
/* (sin(r)/r - 1) / z, up to pi/2 */
static const double SIN_SERIES[] = {
    -0.16666666666666666, 0.008333333333333316, -0.00019841269841254955, 2.755731921915843e-06,
    -2.5052107616384595e-08, 1.6058977272815506e-10, -7.643969031052769e-13,
    2.731428986122616e-15,
};
/* (cos(r) - 1) / z, up to pi/4 */
static const double COS_SERIES[] = {
    -0.5, 0.04166666666666664, -0.0013888888888880767, 2.480158729368715e-05,
    -2.755731556415141e-07, 2.0875886390883725e-09, -1.1367978191553177e-11,
};
/* (atan(r)/r - 1) / z, up to tan(pi/8) */
static const double ATAN_SERIES[] = {
    -0.3333333333333333, 0.19999999999999804, -0.14285714285659729, 0.11111111105145725,
    -0.09090908753017178, 0.07692296361048218, -0.06666424634599337, 0.05878926110528101,
    -0.052304330074828924, 0.0455149623749493, -0.034568068014968874, 0.016282993238924487,
};

/* Sums of pieces. Any but the last, times a whole number of 21 bits or for pi of 23, is exact. */
static const double LN2[] = {0x1.62e42feep-1, 0x1.a39ef35793c76p-33};
static const double HALF_PI[] = {
    0x1.921fb54p+0, 0x1.10b46118p-30, 0x1.313198ap-61, 0x1.701b839a25205p-92,
};
#define PER_LN2 1.4426950408889634
#define PER_PI 0.3183098861837907
#define QUARTER_PI 0.7853981633974483
#define WHOLE 0x1.8p52 /* a sum with it is rounded to a whole number, which its last bits hold */
#define LARGEST_ANGLE 4e6 /* beyond these, the C library takes over */
#define LARGEST_POWER 256
#define LARGEST_LOG 700
#define NO_EXP 746 /* beyond it, exp is zero or infinite */

INLINE uint64_t bits_of(double x) { uint64_t bits; memcpy(&bits, &x, sizeof x); return bits; }
INLINE double of_bits(uint64_t bits) { double x; memcpy(&x, &bits, sizeof x); return x; }
INLINE double head_of(double x) { return of_bits(bits_of(x) >> 27 << 27); } /* 26 bits */
INLINE double two_to(double rounded) { return of_bits((bits_of(rounded) + 1023) << 52); }

/* Up to 12 terms, without a loop. The even and the odd powers go apart, which halves the chain of
   dependent steps. */
INLINE double horner(double sum, double square, const double *c, int i, int count) {
    return i >= count ? 0 : i + 2 >= count ? c[i % count] : sum * square + c[i % count];
}

INLINE double half_series(const double *c, int i, int count, double square) {
    double sum = horner(horner(0, square, c, i + 10, count), square, c, i + 8, count);
    sum = horner(horner(sum, square, c, i + 6, count), square, c, i + 4, count);
    return horner(horner(sum, square, c, i + 2, count), square, c, i, count);
}

INLINE double polynomial(const double *c, int count, double x) {
    return half_series(c, 0, count, x * x) + x * half_series(c, 1, count, x * x);
}
#define SERIES(name, x) polynomial(name##_SERIES, sizeof name##_SERIES / sizeof(double), x)

/* exp(x - k log 2) - 1 */
INLINE double exp_rest(double x, double k) {
    double r = x - k * LN2[0] - k * LN2[1];
    return r + r * r * SERIES(EXP, r);
}

INLINE double near_exp(double x) {
    double rounded = x * PER_LN2 + WHOLE;
    double found = (1 + exp_rest(x, rounded - WHOLE)) * two_to(rounded);
    return fabs(x) > NO_EXP ? (x > 0 ? INFINITY : 0) : found;
}

INLINE double near_tanh(double x) {
    double twice = fabs(x) > 20 ? 40 : 2 * fabs(x);
    double rounded = twice * PER_LN2 + WHOLE, scale = two_to(rounded);
    double rise = scale * exp_rest(twice, rounded - WHOLE) + (scale - 1);
    return copysign(rise / (rise + 2), x);
}

/* A positive, normal x is (1 + f) 2^e, where 1 + f is within a factor of sqrt(2) of 1. */
INLINE double fraction_of(double x, double *e) {
    uint64_t biased = (bits_of(x) + bits_of(1) - bits_of(0.7071067811865476)) >> 52;
    *e = of_bits(bits_of(WHOLE) + biased) - (WHOLE + 1023);
    return of_bits(bits_of(x) - (biased << 52) + bits_of(1)) - 1;
}

INLINE double near_log(double x) {
    double e, f = fraction_of(x, &e), r = f / (2 + f), z = r * r;
    double found = e * LN2[0] + (f - (r * (f - z * SERIES(LOG, z)) - e * LN2[1]));
    return found + (x >= 0 ? 0 : NAN) - (x == 0 ? INFINITY : 0);
}

/* exp(y log x), where the logarithm and the product have a head and a tail. */
INLINE double near_pow(double x, double y) {
    double e, f = fraction_of(x, &e), inverse = 1 / (2 + f), r = head_of(f * inverse);
    double r_tail = (f - 2 * r - r * head_of(f) - r * (f - head_of(f))) * inverse;
    double whole = r + r_tail, z = whole * whole, head = e * LN2[0] + 2 * r;
    double tail = (e * LN2[0] - head + 2 * r) + (2 * r_tail + e * LN2[1]) + whole * z * SERIES(LOG, z);
    double logarithm = head_of(head + tail), product = head_of(y) * logarithm;
    double rest = (y - head_of(y)) * logarithm + y * (head - logarithm + tail);
    double rounded = (product + rest) * PER_LN2 + WHOLE, k = rounded - WHOLE;
    double first = product - k * LN2[0], second = rest - k * LN2[1], u = first + second;
    double sum = 1 + u, lost = (first - u + second) * sum + (1 - sum + u);
    double found = (sum + (lost + u * u * SERIES(EXP, u))) * two_to(rounded);
    return found + (fabs(product) < LARGEST_LOG ? 0 : NAN);
}

INLINE double less_quarter_turns(double x, double n) {
    return x - n * HALF_PI[0] - n * HALF_PI[1] - n * HALF_PI[2] - n * HALF_PI[3];
}

INLINE double small_sin(double r) { return r + r * (r * r) * SERIES(SIN, r * r); }

/* sin(x + shift pi/2). Rounding must not take it past 1, where asin or a root would fail. */
INLINE double wave(double x, double shift) {
    double rounded = x * PER_PI + shift / 2 + WHOLE;
    double found = small_sin(less_quarter_turns(x, 2 * (rounded - WHOLE) - shift));
    found = copysign(fabs(found) > 1 ? 1 : found, found);
    return of_bits(bits_of(found) ^ bits_of(rounded) << 63);
}

INLINE double near_sin(double x) { return x == 0 ? x : wave(x, 0); } /* -0 keeps its sign */
INLINE double near_cos(double x) { return wave(x, 1); }

INLINE double near_tan(double x) {
    double rounded = x * (2 * PER_PI) + WHOLE, r = less_quarter_turns(x, rounded - WHOLE);
    double sine = small_sin(r), cosine = 1 + r * r * SERIES(COS, r * r);
    double side = of_bits(bits_of(1) | bits_of(rounded) << 63);
    return x == 0 ? x : (side > 0 ? sine : -cosine) / (side > 0 ? cosine : sine);
}

INLINE double near_atan(double x) {
    double a = fabs(x), low = 0.41421356237309503, high = 1 / low;
    double r = (a > high ? -1 : a > low ? a - 1 : a) / (a > high ? a : a > low ? a + 1 : 1);
    double eighths = a > high ? 2 : a > low ? 1 : 0;
    return copysign(eighths * QUARTER_PI + (r + r * (r * r) * SERIES(ATAN, r * r)), x);
}

/* Not zero where the code above does not hold. Sums of doubles vectorise where logic would not. */
#define UNLESS(holds) ((holds) ? 0.0 : 1.0)
#define FAR_exp (fabs(fabs(x) - 724) < 24 ? 1.0 : 0.0) /* from LARGEST_LOG to NO_EXP */
#define FAR_log (UNLESS(x < 0x1p1023) + (fabs(x) < 0x1p-1022 ? x : 0))
#define FAR_sin UNLESS(fabs(x) < LARGEST_ANGLE)
#define FAR_cos FAR_sin
#define FAR_tan FAR_sin
#define FAR_tanh 0
#define FAR_atan 0
#define FAR_pow \
    (UNLESS(x > 0x1p-1022) + UNLESS(x < 0x1p1023) + UNLESS(fabs(y) < LARGEST_POWER) + 0 * found)

/* For a multiple of 8 rows, so that a value never depends on its position. `out` is no input. */
typedef void (*tirc_loop)(const double *xs, const double *ys, ptrdiff_t n, double *out);

#define LOOP(name, suffix, target, ...)                                                    \
    target OUTLINE void name##suffix(                                                      \
        const double *__restrict xs, const double *__restrict ys, ptrdiff_t n,             \
        double *__restrict out                                                             \
    ) {                                                                                    \
        uint64_t has_far = 0;                                                              \
        for (ptrdiff_t i = 0; i < n / 8 * 8; i++) {                                        \
            double x = xs[i], y = ys[i], found = near_##name(__VA_ARGS__);                 \
            out[i] = found, has_far |= bits_of(FAR_##name), (void)y;                       \
        }                                                                                  \
        for (ptrdiff_t i = 0; has_far && i < n; i++) {                                     \
            double x = xs[i], y = ys[i], found = out[i];                                   \
            if (FAR_##name != 0) out[i] = name(__VA_ARGS__);                               \
            (void)y, (void)found;                                                          \
        }                                                                                  \
    }

#define LOOPS(suffix, target)                                                              \
    LOOP(exp, suffix, target, x) LOOP(log, suffix, target, x) LOOP(sin, suffix, target, x) \
    LOOP(cos, suffix, target, x) LOOP(tan, suffix, target, x) LOOP(tanh, suffix, target, x) \
    LOOP(atan, suffix, target, x) LOOP(pow, suffix, target, x, y)                          \
    static const tirc_loop loops##suffix[] = {                                             \
        exp##suffix, log##suffix, sin##suffix, cos##suffix, tan##suffix, tanh##suffix,     \
        atan##suffix, pow##suffix,                                                         \
    };

LOOPS(_plain, )
#ifdef TIRC_AVX
LOOPS(_avx2, __attribute__((target("avx2,fma"))))
LOOPS(_avx512, __attribute__((target("avx512f,avx512dq"))))
#endif
#define tirc_loops(lanes) TIRC_BY_LANES(lanes, loops)

#endif
