/* What Cython cannot say: instruction sets, vectors, and prefetching. */
#ifndef TIRC_SIMD_H
#define TIRC_SIMD_H

#include <stddef.h>
#include <string.h>

#ifdef __GNUC__
#define tirc_prefetch(address) __builtin_prefetch(address)
#else
#define tirc_prefetch(address) ((void)0)
#endif

/* MSVC cannot give one function its own instruction set. On Windows, GCC spills AVX registers to a
   stack that it has not aligned for them (its bug 54412). */
#if defined(__x86_64__) && defined(__GNUC__) \
    && (defined(__clang__) || !(defined(_WIN32) || defined(__CYGWIN__)))
#define TIRC_AVX

/* The widest that the processor runs, of those with at most so many lanes. */
static inline int tirc_lanes_up_to(int most) {
    if (most >= 8 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) return 8;
    return most >= 4 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? 4 : 1;
}
#define TIRC_BY_LANES(lanes, name) \
    ((lanes) == 8 ? name##_avx512 : (lanes) == 4 ? name##_avx2 : name##_plain)
#else
#define tirc_lanes_up_to(most) 1
#define TIRC_BY_LANES(lanes, name) name##_plain
#endif

/* A loop for each instruction set is declared with TIRC_CLONES, defined as TIRC_CLONED, and called
   through tirc_widest. Only glibc's loader can be relied on to pick a clone, so elsewhere the loop
   is inlined into a function for each set, and the call picks. */
#if defined(TIRC_AVX) && !defined(__GLIBC__)
#define TIRC_CLONED __attribute__((always_inline))
#define TIRC_CLONES(name, parameters, ...)                                                         \
    static inline TIRC_CLONED void name parameters;                                                \
    static inline void name##_plain parameters { name(__VA_ARGS__); }                              \
    __attribute__((target("avx2"))) static inline void name##_avx2 parameters { name(__VA_ARGS__); } \
    __attribute__((target("avx512f"))) static inline void name##_avx512 parameters { name(__VA_ARGS__); }
#define tirc_widest(name, ...) TIRC_BY_LANES(tirc_lanes_up_to(8), name)(__VA_ARGS__)
#else
#ifdef TIRC_AVX
#define TIRC_CLONED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define TIRC_CLONED
#endif
#define TIRC_CLONES(name, parameters, ...)
#define tirc_widest(name, ...) name(__VA_ARGS__)
#endif

#ifdef __GNUC__
typedef double tirc_lanes __attribute__((vector_size(32), aligned(8), may_alias));
#else
typedef double tirc_lanes;
#endif

/* The inner products of columns 0 and 1 with columns 2 to 5. No compiler may reorder a sum, so
   each lane keeps one of its own. */
TIRC_CLONES(tirc_eight_products, (const double **columns, ptrdiff_t n, double *out), columns, n, out)
static inline TIRC_CLONED void tirc_eight_products(const double **columns, ptrdiff_t n, double *out) {
    enum { LANES = sizeof(tirc_lanes) / sizeof(double) };
    tirc_lanes sums[8] = {0};
    ptrdiff_t row = 0;
    for (; row + LANES <= n; row += LANES)
        for (int k = 0; k < 8; k++)
            sums[k] += *(const tirc_lanes *)(columns[k / 4] + row)
                       * *(const tirc_lanes *)(columns[2 + k % 4] + row);
    for (int k = 0; k < 8; k++) {
        double lanes[LANES], total = 0;
        memcpy(lanes, sums + k, sizeof lanes);
        for (int i = 0; i < LANES; i++) total += lanes[i];
        for (ptrdiff_t i = row; i < n; i++) total += columns[k / 4][i] * columns[2 + k % 4][i];
        out[k] = total;
    }
}

#endif
