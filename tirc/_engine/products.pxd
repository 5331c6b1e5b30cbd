# A cache of inner products that all threads share without a lock. An entry that two threads
# tore fails its checksum, and is then only a miss.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef struct Product:
    double fitted  # over the fitted rows
    double scored

cdef struct Entry:
    volatile uint64_t checksum
    volatile uint64_t fitted
    volatile uint64_t scored

cdef struct ProductTable:
    Entry *entries  # 2^bits of them, zeroed
    int bits


cdef inline uint64_t checksum(uint64_t key, const uint64_t *words) noexcept nogil:
    return key + (words[0] ^ words[0] >> 32) * 0x9E3779B97F4A7C15ULL + words[1]


cdef inline Entry *entry_of(const ProductTable *table, uint64_t key) noexcept nogil:
    return table.entries + (key >> (64 - table.bits))


cdef inline bint recall(const ProductTable *table, uint64_t key, Product *out) noexcept nogil:
    cdef const Entry *entry = entry_of(table, key)
    cdef uint64_t words[2]
    words[0], words[1] = entry.fitted, entry.scored
    memcpy(out, words, sizeof(Product))
    return entry.checksum == checksum(key, words)


cdef inline void remember(const ProductTable *table, uint64_t key, Product product) noexcept nogil:
    cdef Entry *entry = entry_of(table, key)
    cdef uint64_t words[2]
    memcpy(words, &product, sizeof(Product))
    entry.fitted, entry.scored, entry.checksum = words[0], words[1], checksum(key, words)
