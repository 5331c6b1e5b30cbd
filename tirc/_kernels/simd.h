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
/* The loader picks the widest clone that the processor runs. */
#define TIRC_CLONED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define TIRC_CLONED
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
