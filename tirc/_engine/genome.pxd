# The structure of one model: g, the genes of p, and then the genes of q.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memmove

from .genes cimport Gene
from .problem cimport GENOME_CAPACITY
from .rng cimport mix

cdef struct Genome:
    int g
    int p_count
    int count
    Gene *genes[<int>GENOME_CAPACITY]


cdef inline void start_genome(Genome *genome, int g) noexcept nogil:
    genome.g, genome.p_count, genome.count = g, 0, 0


cdef inline void copy_genome(const Genome *source, Genome *out) noexcept nogil:
    out.g, out.p_count, out.count = source.g, source.p_count, source.count
    memcpy(out.genes, source.genes, source.count * sizeof(Gene *))


cdef inline int side_start(const Genome *genome, bint in_q) noexcept nogil:
    return genome.p_count if in_q else 0


cdef inline int side_end(const Genome *genome, bint in_q) noexcept nogil:
    return genome.count if in_q else genome.p_count


cdef inline bint has_gene(const Genome *genome, const Gene *gene) noexcept nogil:
    cdef int j
    for j in range(genome.count):
        if genome.genes[j].key == gene.key:
            return True
    return False


cdef inline bint insert_gene(Genome *genome, int place, bint in_q, Gene *gene) noexcept nogil:
    """Leaves out NULL, which stands for an invalid term, and a gene that its side has."""
    cdef int j
    if gene == NULL or genome.count == GENOME_CAPACITY:
        return False
    for j in range(side_start(genome, in_q), side_end(genome, in_q)):
        if genome.genes[j].key == gene.key:
            return False
    memmove(genome.genes + place + 1, genome.genes + place, (genome.count - place) * sizeof(Gene *))
    genome.genes[place] = gene
    genome.count += 1
    genome.p_count += not in_q
    return True


cdef inline bint append_gene(Genome *genome, bint in_q, Gene *gene) noexcept nogil:
    return insert_gene(genome, side_end(genome, in_q), in_q, gene)


cdef inline void remove_gene(Genome *genome, int place) noexcept nogil:
    genome.count -= 1
    genome.p_count -= place < genome.p_count
    memmove(genome.genes + place, genome.genes + place + 1, (genome.count - place) * sizeof(Gene *))


cdef inline int occurrences(const Genome *genome) noexcept nogil:
    cdef int j, total = 0
    for j in range(genome.count):
        total += genome.genes[j].profile.price.occurrences
    return total


cdef inline int fitted_constants(const Genome *genome) noexcept nogil:
    """Those inside its terms."""
    cdef int j, total = 0
    for j in range(genome.count):
        total += genome.genes[j].profile.price.constants
    return total


cdef inline double repeated_switch_nats(const Genome *genome) noexcept nogil:
    cdef double nats = 0
    cdef int i, j
    for j in range(genome.count):
        for i in range(j if genome.genes[j].profile.switch else 0):
            if genome.genes[i].profile.switch == genome.genes[j].profile.switch:
                nats += genome.genes[j].profile.switch_nats
                break
    return nats


cdef inline int genome_size(const Genome *genome) noexcept nogil:
    cdef int j, size = 2 + 2 * (genome.count > genome.p_count)
    for j in range(genome.count):
        size += genome.genes[j].profile.size
    return size


cdef inline uint64_t genome_form(const Genome *genome) noexcept nogil:
    """Equal for genomes that differ only in their fitted values."""
    cdef uint64_t form = mix(genome.g + 1)
    cdef int j
    for j in range(genome.count):
        form += genome.genes[j].form * (1 if j < genome.p_count else 3)
    return form


cdef inline uint64_t genome_key(const Genome *genome) noexcept nogil:
    cdef uint64_t key = mix(genome.g * 1024 + genome.p_count)
    cdef int j
    for j in range(genome.count):
        key = (key ^ key >> 29) * 0x9E3779B97F4A7C15ULL + genome.genes[j].key
    return mix(key)
