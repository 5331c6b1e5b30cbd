# A cache of inner products that all threads share without a lock. An entry that two threads
# tore fails its checksum, and is then only a miss.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef struct Entry:
    volatile uint64_t checksum
    volatile uint64_t product

cdef struct ProductTable:
    Entry *entries  # 2^bits of them, zeroed
    int bits


cdef inline Entry *entry_of(const ProductTable *table, uint64_t key) noexcept nogil:
    return table.entries + (key >> (64 - table.bits))


cdef inline bint recall(const ProductTable *table, uint64_t key, double *out) noexcept nogil:
    cdef const Entry *entry = entry_of(table, key)
    cdef uint64_t word = entry.product
    memcpy(out, &word, sizeof(double))
    return entry.checksum == key ^ word


cdef inline void remember(const ProductTable *table, uint64_t key, double product) noexcept nogil:
    cdef Entry *entry = entry_of(table, key)
    cdef uint64_t word
    memcpy(&word, &product, sizeof(double))
    entry.product, entry.checksum = word, key ^ word
