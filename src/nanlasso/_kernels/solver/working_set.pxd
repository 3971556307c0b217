from .state cimport Solver

cdef void admit(Solver* s, Py_ssize_t column) noexcept nogil
cdef void retain(Solver* s, const Py_ssize_t* kept, Py_ssize_t count) noexcept nogil
cdef Py_ssize_t support_size(const Solver* s) noexcept nogil
cdef int pack(Solver* s) except -1 nogil
cdef const double* column_at(Solver* s, Py_ssize_t k) except NULL nogil
cdef const double* panel(
    Solver* s, Py_ssize_t row, Py_ssize_t* n_rows, Py_ssize_t* stride) except NULL nogil
cdef int complete_gram(Solver* s) except -1 nogil
cdef int gram_gradient(Solver* s, const double* coef, double* gradient) except -1 nogil
cdef int residual(Solver* s, const double* coef, double* out) except -1 nogil
