"""The solver as Python sees it. Callers validate every argument and allocate the results."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport sqrt

from ..common.buffer cimport copy
from . cimport lifecycle, state
from .path cimport largest_alpha, solve_path
from .record cimport spread_record
from .sqrt_lasso cimport solve_sqrt_lasso


cdef inline const double* _first(const double[::1] values) noexcept:
    if values is None:
        return NULL
    return &values[0]


cdef class Solver:
    """One problem, and the solution at its last penalty, from which the next call starts."""

    cdef state.Solver s
    cdef Py_buffer source
    cdef bytearray stop

    def __cinit__(self, double l1_ratio, double tol, Py_ssize_t max_iter, bint descent_only):
        lifecycle.configure(&self.s, l1_ratio, tol, max_iter, descent_only)

    def __dealloc__(self):
        lifecycle.close(&self.s)
        PyBuffer_Release(&self.source)

    def watch(self, bytearray stop):
        """Until the next call, end any work once this byte is set."""
        self.stop, self.s.watch.stop = stop, NULL
        if stop is not None:
            self.s.watch.stop = stop

    def open_data(
        self, X, const double[::1] y, const double[::1] weight, const double[::1] factor,
        bint centre, double memory=0,
    ):
        """X is float32 or float64, with a unit stride. False if X or y is not finite."""
        PyObject_GetBuffer(X, &self.source, PyBUF_STRIDES)
        cdef Py_ssize_t n = self.source.shape[0], p = self.source.shape[1]
        cdef Py_ssize_t size = self.source.itemsize
        # The stride of an axis of length 1 is arbitrary.
        cdef Py_ssize_t row_stride = self.source.strides[0] // size if n > 1 else p
        cdef Py_ssize_t column_stride = self.source.strides[1] // size if p > 1 else 1
        if row_stride == 1 and p == 1:
            column_stride = n
        cdef const double* weights = _first(weight)
        cdef const double* factors = _first(factor)
        cdef bint finite
        memory = memory or lifecycle.default_memory(self.source.len)
        with nogil:
            finite = lifecycle.open_data(
                &self.s, self.source.buf, size == sizeof(float), n, p, row_stride, column_stride,
                &y[0], weights, factors, centre, memory)
        return finite

    def open_gram(
        self, gram, const double[::1] correlation, double response_square, Py_ssize_t n,
        const double[::1] factor,
    ):
        """`gram` is a contiguous, symmetric float64 matrix."""
        PyObject_GetBuffer(gram, &self.source, PyBUF_STRIDES)
        lifecycle.open_gram(
            &self.s, <double*>self.source.buf, &correlation[0], response_square, n,
            correlation.shape[0], _first(factor), lifecycle.default_memory(self.source.len))

    def warm_start(self, const double[::1] coef):
        with nogil:
            lifecycle.warm_start(&self.s, &coef[0])

    def largest_alpha(self):
        cdef double alpha
        with nogil:
            alpha = largest_alpha(&self.s)
        return alpha

    def solve(self, double alpha):
        cdef double intercept, gap
        with nogil:
            solve_path(&self.s, &alpha, 1, &intercept, &gap)
        return intercept, gap

    def solve_path(self, const double[::1] alphas, double[::1] intercepts, double[::1] gaps):
        with nogil:
            solve_path(&self.s, &alphas[0], alphas.shape[0], &intercepts[0], &gaps[0])

    def solve_sqrt(self, double alpha):
        cdef double intercept, gap, sigma
        with nogil:
            solve_sqrt_lasso(&self.s, alpha, &intercept, &sigma, &gap)
        return intercept, gap, sigma

    def spread_coefs(self, double[::1] out):
        """Write the last call's solutions to a zeroed, flattened array with a row a column."""
        spread_record(&self.s, &out[0])

    def used_coefs(self):
        """The bytes of the columns that the last call's solutions use, and of their rows."""
        cdef state.Record* r = &self.s.record
        if r.size == 0:
            return b"", b""
        return (
            (<char*>r.column)[:r.size * sizeof(Py_ssize_t)],
            (<char*>r.coefs.values)[:r.size * r.length * sizeof(double)],
        )

    def faintest_alpha(self, bint square_root):
        """At or below this, some column's penalty is lost in its gradient's rounding."""
        cdef state.WorkingSet* w = &self.s.work
        cdef double reach = 0
        cdef Py_ssize_t k
        for k in range(w.size):
            if w.factor[k] > 0:
                reach = max(reach, w.norm[k] / w.factor[k])
        return 1e-10 * reach * (1 if square_root else sqrt(self.s.design.response_square))

    @property
    def n_iter(self):
        return self.s.n_iter

    @property
    def cancellation(self):
        return self.s.cancellation

    def column_norms(self, double[::1] out):
        copy(self.s.design.p, self.s.design.norm, &out[0])

    @property
    def n_rows(self):
        return self.s.design.rank
