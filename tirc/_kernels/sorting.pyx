"""A radix sort on the bits of the keys that vary."""

from libc.string cimport memset

cdef enum:
    FEW = 32  # up to here, insertion beats counting
    RADIX = 256


cdef void insertion_sort(Item *items, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef Item item
    for i in range(1, n):
        item, j = items[i], i
        while j > 0 and items[j - 1].key > item.key:
            items[j] = items[j - 1]
            j -= 1
        items[j] = item


cdef void sort_by_byte(const Item *items, Py_ssize_t n, int shift, Item *out) noexcept nogil:
    cdef Py_ssize_t places[<int>RADIX]
    cdef Py_ssize_t i, byte, total = 0
    memset(places, 0, sizeof(places))
    for i in range(n):
        places[items[i].key >> shift & 255] += 1
    for byte in range(RADIX):
        places[byte], total = total, total + places[byte]
    for i in range(n):
        byte = items[i].key >> shift & 255
        out[places[byte]] = items[i]
        places[byte] += 1


cdef void sort_items(Item *items, Py_ssize_t n, Item *spare) noexcept nogil:
    if n <= FEW:
        insertion_sort(items, n)
        return
    cdef Py_ssize_t i, start = 0
    cdef uint64_t varying = 0
    for i in range(n):
        varying |= items[i].key ^ items[0].key
    if varying == 0:
        return
    # The top 24 bits that vary separate nearly all rows; runs that share them are sorted after.
    cdef int shift, lowest = 40
    while lowest > 0 and varying >> (lowest + 23) == 0:
        lowest -= 1
    cdef Item *source = items
    for shift in range(lowest, lowest + 24, 8):
        if varying >> shift & 255:
            sort_by_byte(source, n, shift, spare)
            source, spare = spare, source
    if source != items:
        memcpy(items, source, n * sizeof(Item))
        spare = source
    if varying & ((1ULL << lowest) - 1) == 0:
        return
    for i in range(1, n + 1):
        if i == n or (items[i].key ^ items[start].key) >> lowest:
            if i - start > 1:
                sort_items(items + start, i - start, spare)
            start = i
