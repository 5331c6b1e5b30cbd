/* What Cython cannot say: instruction sets, calls with vector arguments, and prefetching. */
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
    }
TIRC_DEFINE_MAP(4, "avx2,fma", __m256d, _mm256_loadu_pd, _mm256_storeu_pd)
TIRC_DEFINE_MAP(8, "avx512f", __m512d, _mm512_loadu_pd, _mm512_storeu_pd)

#else

#define TIRC_CLONED
#define tirc_widest_lanes() 1
#define tirc_find_vector_function(symbol) NULL
#define tirc_map4(function, x, n) ((void)0)
#define tirc_map8(function, x, n) ((void)0)

#endif
#endif
