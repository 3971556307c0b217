# The solver's state. With A = diag(root) (X - mean) and b = diag(root) (y - mean), it minimises
#
#     |b - A coef|^2 / 2 + alpha sum_j factor_j (l1_ratio |coef_j| + (1 - l1_ratio) coef_j^2 / 2).
#
# "Gradient" means A'(b - A coef) throughout, the correlation of each column with the residual.

from ..common.buffer cimport Scratch, Square
from ..common.watch cimport Watch


cdef struct Design:
    # X, read in place; NULL when the input is a Gram matrix. One of the strides is 1.
    const void* values
    bint single  # float32, not float64
    Py_ssize_t n, p, row_stride, column_stride
    Py_ssize_t rank  # the rows with weight, which bound the rank of A
    bint direct  # BLAS may read X itself, uncentred
    bint in_place  # a column of X is a contiguous float64 `Column`: the weights are equal
    double* root  # sqrt(weight / sum of weights)
    double* response  # b
    double response_mean
    double response_square  # b'b
    double* mean
    double* norm  # |A_j|; a column of norm 0 is ignored
    double* correlation  # A'b
    Scratch tile, weighted


cdef struct Column:
    # scale (values - mean)
    const double* values
    double mean, scale


cdef struct WorkingSet:
    # The columns that may have a coefficient, and what is known of each, by position in the set.
    Py_ssize_t size
    Py_ssize_t* column
    double* coef
    double* gradient
    double* correlation
    double* norm
    double* factor
    # `gradient` belongs to the penalty `alpha`, and a second one shows its trend.
    double* other_gradient
    double alpha, other_alpha
    Py_ssize_t* position  # of each column of A, or -1
    # The first `n_packed` columns of A_W, and the leading `n_gram` square of A_W'A_W.
    Scratch packed, panel
    Square gram
    double* loaded  # room for two columns that are not packed
    Py_ssize_t n_packed, max_packed, n_gram, max_gram


cdef struct Cholesky:
    # L L' = the damped Hessian of the members, which are positions in the working set.
    Py_ssize_t size
    Py_ssize_t* member
    double* sign
    double* forward  # L^-1 of the Newton step's right side, kept up through deletions
    Square lower
    double ridge  # the ridge penalty that L includes
    Scratch block


cdef struct Batch:
    # Solutions on the working set at falling penalties, a column each.
    Py_ssize_t size
    const double* alphas
    double* coefs
    double* gradients


cdef struct Record:
    Py_ssize_t size, length  # the columns used, and the solutions
    Py_ssize_t* column
    Py_ssize_t* slot  # of each column of A, or -1
    Scratch coefs  # `length` values a slot


cdef struct Solver:
    Design design
    WorkingSet work
    Cholesky cholesky
    Record record
    Watch watch
    double* factor
    double l1_ratio
    double tol
    bint descent_only
    Py_ssize_t max_iter, n_iter
    Py_ssize_t span  # the most penalties in the next batch
    double level  # the last penalty solved for
    double cancellation  # the most in any solution so far, relative to b'b
    # The gradient of every column at the last check, and at a second penalty, for its trend.
    double* gradient
    double* other_gradient
    double alpha, other_alpha
    # Room for one value or index a column, which no function keeps across a call to another.
    double* score
    double* spare
    Py_ssize_t* chosen
    Py_ssize_t* kept
    Scratch iterates, batch, residuals, gradients
