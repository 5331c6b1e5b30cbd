# Starts loading memory that is wanted soon. On few rows, a fit mostly waits for its caches.

cdef extern from "simd.h" nogil:
    void prefetch "tirc_prefetch"(const void *address)
