# The system K_CC x = b of one connected component C of a row's missing entries, and its factor.
#
# Nodes are numbered as a breadth-first search finds them, and eliminated from last to first. That
# is the reverse Cuthill-McKee order: the factor's row h ends at h's last neighbour, and chains,
# bands and hubs give short rows.

from libc.float cimport DBL_EPSILON
from libc.stdlib cimport free, malloc

from ..common.blas cimport dot

cdef enum:
    # A node's place is its number in the component, or one of these.
    OBSERVED = -1
    UNSEEN = -2
    # The most entries that a factor may have.
    LARGEST_FACTOR = 1 << 24

cdef struct Component:
    # The whole symmetric K, in CSR form with its diagonal.
    const Py_ssize_t* indptr
    const Py_ssize_t* indices
    const double* values
    Py_ssize_t* place
    Py_ssize_t size
    Py_ssize_t* node
    # The upper triangle of K_CC: the diagonal, and the rest in CSR form.
    double* diagonal
    Py_ssize_t* row
    Py_ssize_t* column
    double* entry
    # K_CC = U D U', with U unit upper triangular. Row h holds 1 / D_h and then U_ht for
    # h < t <= last[h], at factor[start[h] + t].
    Py_ssize_t* last
    Py_ssize_t* start
    double* factor
    Py_ssize_t capacity
    Py_ssize_t factor_size
    double factor_cost
    # The right-hand side, then the solution.
    double* x
    # Room for one index and four numbers a node.
    Py_ssize_t* spare_indices
    double* spare


cdef inline bint allocate(
    Component* c, Py_ssize_t p, const Py_ssize_t* indptr, const Py_ssize_t* indices,
    const double* values,
) noexcept nogil:
    """Reserve room for any component of K. Call `release` even if this returns False."""
    cdef Py_ssize_t n = p + 1, n_entries = indptr[p] + 1
    c.indptr, c.indices, c.values = indptr, indices, values
    c.factor, c.capacity = NULL, 0
    c.place = <Py_ssize_t*>malloc((6 * n + n_entries) * sizeof(Py_ssize_t))
    c.x = <double*>malloc((6 * n + n_entries) * sizeof(double))
    if c.place == NULL or c.x == NULL:
        return False
    c.node, c.row, c.last = c.place + n, c.place + 2 * n, c.place + 3 * n
    c.start, c.spare_indices, c.column = c.place + 4 * n, c.place + 5 * n, c.place + 6 * n
    c.diagonal, c.spare, c.entry = c.x + n, c.x + 2 * n, c.x + 6 * n
    return True


cdef inline void release(Component* c) noexcept nogil:
    free(c.place)
    free(c.x)
    free(c.factor)


cdef inline void mark(Component* c, Py_ssize_t p, const unsigned char* missing) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(p):
        c.place[j] = UNSEEN if missing[j] else OBSERVED


cdef inline void gather(Component* c, Py_ssize_t root, const double* z) noexcept nogil:
    """Search from `root` for unseen nodes, and set up K_CC x = -K_C. z."""
    cdef Py_ssize_t h = 0, size = 1, count = 0, edge, j, other, t, last
    cdef double load, diagonal, value
    c.node[0], c.place[root] = root, 0
    c.factor_size, c.factor_cost = 0, 0
    while h < size:
        j, last, load, diagonal = c.node[h], h, 0, 0
        c.row[h] = count
        for edge in range(c.indptr[j], c.indptr[j + 1]):
            other, value = c.indices[edge], c.values[edge]
            t = c.place[other]
            if t == UNSEEN:
                t = c.place[other] = size
                c.node[size] = other
                size += 1
            if t > h:
                c.column[count], c.entry[count] = t, value
                count += 1
                last = max(last, t)
            diagonal += (other == j) * value
            load -= value * z[other]
        c.x[h], c.diagonal[h], c.last[h], c.start[h] = load, diagonal, last, c.factor_size - h
        c.factor_size += last - h + 1
        c.factor_cost += 0.5 * (last - h + 1) * (last - h + 1)
        h += 1
    c.size, c.row[size] = size, count


cdef inline bint reserve_factor(Component* c, Py_ssize_t size) noexcept nogil:
    if size > c.capacity:
        free(c.factor)
        c.factor = <double*>malloc(2 * size * sizeof(double))
        c.capacity = 0 if c.factor == NULL else 2 * size
    return c.factor != NULL


cdef inline double inner(Py_ssize_t n, const double* x, const double* y) noexcept nogil:
    """x'y, without the cost of a BLAS call on short vectors."""
    cdef Py_ssize_t i
    cdef double total = 0
    if n >= 16:
        return dot(n, x, y)
    for i in range(n):
        total += x[i] * y[i]
    return total


cdef inline bint factorize_row(Component* c, Py_ssize_t h) noexcept nogil:
    """Row h of K_CC = U D U', from the rows after it. False if its pivot is not positive."""
    cdef Py_ssize_t t, edge, last = c.last[h]
    cdef double pivot = c.diagonal[h]
    cdef double* w = c.spare
    cdef double* U_h = c.factor + c.start[h]
    cdef const double* U_t
    for t in range(h + 1, last + 1):
        U_h[t] = 0
    for edge in range(c.row[h], c.row[h + 1]):
        U_h[c.column[edge]] = c.entry[edge]
    for t in range(last, h, -1):
        # w_t = U_ht D_t = K_ht - sum of w_s U_ts over s > t
        U_t = c.factor + c.start[t]
        w[t] = U_h[t] - inner(min(last, c.last[t]) - t, w + t + 1, U_t + t + 1)
        U_h[t] = w[t] * U_t[t]
        pivot -= w[t] * U_h[t]
    U_h[h] = 1 / pivot
    return pivot > 4 * c.size * DBL_EPSILON * c.diagonal[h]


cdef inline void substitute(Component* c) noexcept nogil:
    """x = (U D U')^-1 x"""
    cdef Py_ssize_t h, t
    cdef const double* U_h
    cdef double* x = c.x
    cdef double value
    for h in reversed(range(c.size)):
        x[h] -= inner(c.last[h] - h, c.factor + c.start[h] + h + 1, x + h + 1)
    for h in range(c.size):
        x[h] *= c.factor[c.start[h] + h]
    for h in range(c.size):
        U_h, value = c.factor + c.start[h], x[h]
        for t in range(h + 1, c.last[h] + 1):
            x[t] -= U_h[t] * value
