cdef Py_ssize_t search_blanket(
    const Py_ssize_t* indptr, const Py_ssize_t* indices, const unsigned char* observed,
    Py_ssize_t node, Py_ssize_t limit, unsigned char* seen, Py_ssize_t* found,
) noexcept nogil
