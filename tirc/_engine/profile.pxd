# What the search knows of a term without looking at the rows.

from libc.stdint cimport uint64_t

from .._kernels.intervals cimport Interval
from .dimensions cimport Dimension
from .prior cimport Price

cdef struct Profile:
    Price price
    double data_nats  # for what depends on the data: its waves, units and origins
    double periods  # of its fastest wave, on the box
    Interval bounds  # on the wide box; undefined if it may have no value somewhere there
    Interval reach  # the values that it was seen to take there
    bint has_pole  # it may have no value somewhere between the rows
    uint64_t switch  # the same for terms that switch at one place, to either side; or 0
    double switch_nats  # which only the first of them pays
    int size
    Dimension dimension
