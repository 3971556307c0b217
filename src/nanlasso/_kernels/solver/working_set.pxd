# The members of the working set W.

from .blocked cimport keep_columns
from .state cimport DENSE, SPARSE, Solver, WorkingSet


cdef inline Py_ssize_t _entries(const Solver* s, Py_ssize_t j) noexcept nogil:
    return s.design.start[j + 1] - s.design.start[j] if s.design.kind == SPARSE else s.design.n


cdef inline void admit(Solver* s, Py_ssize_t column) noexcept nogil:
    """Add a column with coefficient 0, and the gradient that it had at the last check."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t k = w.size
    w.column[k] = column
    w.position[column] = k
    w.coef[k] = w.earlier[k] = w.former[k] = 0
    w.gradient[k] = s.gradient[column]
    w.other_gradient[k] = s.other_gradient[column]
    w.correlation[k] = s.design.correlation[column]
    w.norm[k] = s.design.norm[column]
    w.factor[k] = s.factor[column]
    w.entries += _entries(s, column)
    w.size += 1


cdef inline int retain(Solver* s, const Py_ssize_t* kept, Py_ssize_t count) except -1 nogil:
    """Evict all but the ascending positions `kept`, among which are the Cholesky members."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t k, old, n_packed = 0, n_weighed = 0
    for k in range(s.cholesky.size):
        s.cholesky.member[k] = w.column[s.cholesky.member[k]]
    for k in range(w.size):
        w.position[w.column[k]] = -1
    w.entries = 0
    for k in range(count):
        old = kept[k]
        w.column[k] = w.column[old]
        w.position[w.column[k]] = k
        w.coef[k], w.earlier[k], w.former[k] = w.coef[old], w.earlier[old], w.former[old]
        w.gradient[k] = w.gradient[old]
        w.other_gradient[k] = w.other_gradient[old]
        w.correlation[k] = w.correlation[old]
        w.norm[k] = w.norm[old]
        w.factor[k] = w.factor[old]
        w.entries += _entries(s, w.column[k])
        n_weighed += old < w.n_weighed
        n_packed += old < w.n_packed and s.design.kind == DENSE
    keep_columns(s.design.n, w.packed.values, kept, n_packed, &s.watch)
    for k in range(s.cholesky.size):
        s.cholesky.member[k] = w.position[s.cholesky.member[k]]
    _retain_gram(w, kept, count)
    w.size, w.n_packed, w.n_weighed = count, n_packed, n_weighed
    return 0


cdef inline void _retain_gram(
    WorkingSet* w, const Py_ssize_t* kept, Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t i, j, stride = w.gram.stride
    while count > 0 and kept[count - 1] >= w.n_gram:
        count -= 1
    if count < w.n_gram:
        for j in range(count):
            for i in range(count):
                w.gram.values[j * stride + i] = w.gram.values[kept[j] * stride + kept[i]]
    w.n_gram = count


cdef inline Py_ssize_t support_size(const Solver* s) noexcept nogil:
    cdef Py_ssize_t k, count = 0
    for k in range(s.work.size):
        count += s.work.coef[k] != 0
    return count
