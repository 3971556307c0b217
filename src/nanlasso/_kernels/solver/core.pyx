"""The solver as Python sees it. Callers validate every argument and allocate the results."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport sqrt

from ..common.buffer cimport copy
from . cimport lifecycle, state
from .crew cimport Crew
from .family cimport open_family
from .path cimport largest_alpha, solve_path
from .record cimport spread_record
from .sqrt_lasso cimport solve_sqrt_lasso

cdef dict FAMILIES = {
    "binomial": state.BINOMIAL, "poisson": state.POISSON,
    "breslow": state.BRESLOW, "efron": state.EFRON,
}


cdef class Solver:
    """One problem, and the solution at its last penalty, from which the next call starts."""

    cdef state.Solver s
    cdef Py_buffer source
    cdef bytearray stop
    cdef list arrays
    cdef Crew crew

    def __cinit__(self, double l1_ratio, double tol, Py_ssize_t max_iter, bint descent_only):
        lifecycle.configure(&self.s, l1_ratio, tol, max_iter, descent_only)
        self.arrays = []

    def __dealloc__(self):
        lifecycle.close(&self.s)
        PyBuffer_Release(&self.source)

    def watch(self, bytearray stop, Crew crew):
        """Until the next call, end any work once this byte is set, and share it with any `crew`."""
        self.stop, self.s.watch.stop, self.crew, self.s.watch.crew = stop, NULL, crew, NULL
        if crew is not None:
            crew.attach(&self.s.watch)
        if stop is not None:
            self.s.watch.stop = stop

    cdef void _dismiss(self) noexcept:
        """The helpers may have other work, and would go on spinning for a while."""
        if self.crew is not None:
            self.crew.wanted = False

    def set_dense(self, X):
        """X is float32 or float64, with a unit stride."""
        cdef state.Design* d = &self.s.design
        PyObject_GetBuffer(X, &self.source, PyBUF_STRIDES)
        cdef Py_ssize_t size = self.source.itemsize
        d.kind, d.values, d.single = state.DENSE, self.source.buf, size == sizeof(float)
        d.n, d.p = self.source.shape[0], self.source.shape[1]
        # The stride of an axis of length 1 is arbitrary.
        d.row_stride = self.source.strides[0] // size if d.n > 1 else d.p
        d.column_stride = self.source.strides[1] // size if d.p > 1 else 1
        if d.row_stride == 1 and d.p == 1:
            d.column_stride = d.n

    def set_sparse(self, Py_ssize_t n, values, rows, starts):
        """Compressed columns, of float64, C int and intp. Rows rise strictly within a column."""
        cdef state.Design* d = &self.s.design
        PyObject_GetBuffer(values, &self.source, PyBUF_SIMPLE)
        d.kind, d.values, d.n, d.p = state.SPARSE, self.source.buf, n, len(starts) - 1
        d.rows, d.start = <const int*>self._held(rows), <const Py_ssize_t*>self._held(starts)

    def set_family(self, str name, y, weight, offset, order):
        """After X. For Cox, `name` is the rule for ties, and `order` is `falling_order`."""
        open_family(
            &self.s.family, FAMILIES[name], self.s.design.n, <const double*>self._held(y),
            <const double*>self._held(weight), <const double*>self._held(offset),
            <const Py_ssize_t*>self._held(order), 0 if order is None else len(order))

    cdef const void* _held(self, array) except? NULL:
        """The memory of a contiguous array, which then lives as long as the solver."""
        cdef Py_buffer view
        if array is None:
            return NULL
        self.arrays.append(array)
        PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
        cdef const void* values = view.buf
        PyBuffer_Release(&view)
        return values

    def open_data(self, y, weight, factor, bint centre, double intercept=0, double memory=0):
        """After X and any family. False if the data is not finite."""
        cdef const double* response = <const double*>self._held(y)
        cdef const double* weights = <const double*>self._held(weight)
        cdef const double* factors = <const double*>self._held(factor)
        cdef bint finite
        memory = memory or lifecycle.default_memory(self.source.len)
        with nogil:
            finite = lifecycle.open_data(
                &self.s, response, weights, factors, centre, intercept, memory)
        self._dismiss()
        return finite

    def open_gram(
        self, gram, const double[::1] correlation, double response_square, Py_ssize_t n, factor,
    ):
        """`gram` is a contiguous, symmetric float64 matrix."""
        PyObject_GetBuffer(gram, &self.source, PyBUF_STRIDES)
        lifecycle.open_gram(
            &self.s, <double*>self.source.buf, &correlation[0], response_square, n,
            correlation.shape[0], <const double*>self._held(factor),
            lifecycle.default_memory(self.source.len))

    def warm_start(self, const double[::1] coef):
        with nogil:
            lifecycle.warm_start(&self.s, &coef[0])

    def largest_alpha(self):
        cdef double alpha
        with nogil:
            alpha = largest_alpha(&self.s)
        self._dismiss()
        return alpha

    def solve(self, double alpha):
        cdef double intercept, gap
        with nogil:
            solve_path(&self.s, &alpha, 1, &intercept, &gap)
        self._dismiss()
        return intercept, gap

    def solve_path(self, const double[::1] alphas, double[::1] intercepts, double[::1] gaps):
        with nogil:
            solve_path(&self.s, &alphas[0], alphas.shape[0], &intercepts[0], &gaps[0])
        self._dismiss()

    def solve_sqrt(self, double alpha):
        cdef double intercept, gap, sigma
        with nogil:
            solve_sqrt_lasso(&self.s, alpha, &intercept, &sigma, &gap)
        self._dismiss()
        return intercept, gap, sigma

    def spread_coefs(self, double[::1] out):
        """Write the last call's solutions to a zeroed, flattened array with a row a column."""
        with nogil:
            spread_record(&self.s, &out[0])
        self._dismiss()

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
        return 1e-10 * reach * (1 if square_root else sqrt(2 * self.s.at_zero))

    @property
    def n_iter(self):
        return self.s.n_iter

    @property
    def cancellation(self):
        return self.s.cancellation

    def column_norms(self, double[::1] out):
        copy(self.s.design.p, self.s.design.norm, &out[0])

    def last_predictor(self, double[::1] eta, double[::1] move):
        """A likelihood's last solution, less any offset, and its last long step at alpha = 0."""
        copy(self.s.design.n, self.s.newton.eta, &eta[0])
        copy(self.s.design.n, self.s.newton.move, &move[0])

    @property
    def n_rows(self):
        return self.s.design.rank
