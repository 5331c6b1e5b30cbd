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

#if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__)
#include <dlfcn.h>
#include <immintrin.h>

/* The loader picks the widest clone that the processor runs. */
#define TIRC_CLONED __attribute__((target_clones("avx512f", "avx2", "default")))

static int tirc_widest_lanes(void) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) return 8;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? 4 : 1;
}

static void *tirc_find_vector_function(const char *symbol) {
    void *library = dlopen("libmvec.so.1", RTLD_NOW | RTLD_LOCAL);
    return library ? dlsym(library, symbol) : NULL;
}

/* The tail is padded to a whole vector, so a value never depends on its position. */
#define TIRC_DEFINE_MAP(LANES, TARGET, VECTOR, LOAD, STORE)                                \
    __attribute__((target(TARGET)))                                                        \
    static void tirc_map##LANES(void *function, double *x, ptrdiff_t n) {                  \
        VECTOR (*call)(VECTOR) = (VECTOR (*)(VECTOR))function;                             \
        for (; n >= LANES; n -= LANES, x += LANES) STORE(x, call(LOAD(x)));                \
        if (n > 0) {                                                                       \
            double tail[LANES];                                                            \
            for (int i = 0; i < LANES; i++) tail[i] = i < n ? x[i] : 1.0;                  \
            STORE(tail, call(LOAD(tail)));                                                 \
            memcpy(x, tail, (size_t)n * sizeof(double));                                   \
        }                                                                                  \
    }                                                                                      \
    __attribute__((target(TARGET)))                                                        \
    static void tirc_zip##LANES(                                                           \
        void *function, const double *x, const double *y, ptrdiff_t n, double *out         \
    ) {                                                                                    \
        VECTOR (*call)(VECTOR, VECTOR) = (VECTOR (*)(VECTOR, VECTOR))function;             \
        for (; n >= LANES; n -= LANES, x += LANES, y += LANES, out += LANES)               \
            STORE(out, call(LOAD(x), LOAD(y)));                                            \
        if (n > 0) {                                                                       \
            double a[LANES], b[LANES];                                                     \
            for (int i = 0; i < LANES; i++) a[i] = i < n ? x[i] : 1.0;                     \
            for (int i = 0; i < LANES; i++) b[i] = i < n ? y[i] : 1.0;                     \
            STORE(a, call(LOAD(a), LOAD(b)));                                              \
            memcpy(out, a, (size_t)n * sizeof(double));                                    \
        }                                                                                  \
    }
TIRC_DEFINE_MAP(4, "avx2,fma", __m256d, _mm256_loadu_pd, _mm256_storeu_pd)
TIRC_DEFINE_MAP(8, "avx512f", __m512d, _mm512_loadu_pd, _mm512_storeu_pd)

#else

#define TIRC_CLONED
#define tirc_widest_lanes() 1
#define tirc_find_vector_function(symbol) NULL
#define tirc_map4(function, x, n) ((void)0)
#define tirc_map8(function, x, n) ((void)0)
#define tirc_zip4(function, x, y, n, out) ((void)0)
#define tirc_zip8(function, x, y, n, out) ((void)0)

#endif
#ifdef __GNUC__
typedef double tirc_lanes __attribute__((vector_size(32), aligned(8), may_alias));
#else
typedef double tirc_lanes;
#endif

/* The inner products of columns 0 and 1 with columns 2 to 5. No compiler may reorder a sum, so
   each lane keeps one of its own. */
TIRC_CLONED static inline void tirc_eight_products(const double **columns, ptrdiff_t n, double *out) {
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
