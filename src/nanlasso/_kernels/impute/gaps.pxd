from libc.math cimport isnan


cdef inline Py_ssize_t list_gaps(Py_ssize_t p, const double* z, Py_ssize_t* gaps) noexcept nogil:
    """Write the places of z's NaN to `gaps`, which has room for p, and return their number."""
    cdef Py_ssize_t j, count = 0
    for j in range(p):
        gaps[count] = j  # written and then kept or not, as a branch would be mispredicted
        count += isnan(z[j]) != 0
    return count
