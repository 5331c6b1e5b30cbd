# What the search knows of a term without looking at the rows.

from .._kernels.intervals cimport Interval
from .dimensions cimport Dimension

cdef struct Profile:
    double nats
    double periods  # of its fastest wave, on the box
    Interval bounds  # on the wide box; undefined if it may have no value somewhere there
    Interval reach  # the values that it was seen to take there
    bint has_pole  # it may have no value somewhere between the rows
    int constants  # that are fitted
    int occurrences  # of variables
    int size
    Dimension dimension
