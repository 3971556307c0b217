from ..common.watch cimport Watch
from .state cimport Design

cdef int survey(
    Design* d, const double* y, const double* weight, bint centre, Watch* watch,
) except -1 nogil
