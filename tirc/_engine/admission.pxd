# Whether the rules admit a compound, and what the search needs to know of it then.

from .._kernels.program cimport Program
from .compound cimport Compound
from .problem cimport Data, Rules
from .profile cimport Profile

cdef size_t admission_bytes() noexcept nogil

# On success, `program` gives the term's values. Its steps are in the scratch.
cdef bint admit_compound(
    const Data *data, const Rules *rules, Compound *compound, Profile *profile, Program *program,
    void *scratch,
) noexcept nogil
