from .component cimport Component

cdef enum Status:
    SOLVED = 0
    NOT_POSITIVE_DEFINITE = 1
    OUT_OF_MEMORY = 2


cdef int check(int status) except -1 nogil
cdef int solve(Component* c) noexcept nogil
cdef int impute_rows(
    Py_ssize_t n, Py_ssize_t p, const Py_ssize_t* indptr, const Py_ssize_t* indices,
    const double* values, double* Z,
) noexcept nogil
