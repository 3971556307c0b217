# The solver's state. With A = diag(root) (X - mean) and b = diag(root) (y - mean), it minimises
#
#     |b - A coef|^2 / 2 + alpha sum_j factor_j (l1_ratio |coef_j| + (1 - l1_ratio) coef_j^2 / 2).
#
# "Gradient" means A'(b - A coef) throughout, the correlation of each column with the residual.
# Any other loss is solved through a series of such problems: see model.pxd.

from ..common.buffer cimport Scratch, Square
from ..common.watch cimport Watch, boundary

cdef enum:  # the kinds of design
    DENSE
    SPARSE
    GRAM

cdef enum:  # the kinds of loss
    SQUARED
    BINOMIAL
    POISSON
    BRESLOW
    EFRON

cdef enum:
    # Products of uncentred columns lose the digits of mean / norm. Up to this, that is harmless.
    MAX_OFFSET = 64


cdef struct Joins:
    # How Cox's risk sets are built: see contrasts.pxd.
    Py_ssize_t size  # the rows in any risk set
    const Py_ssize_t* order
    Py_ssize_t* terms  # of the likelihood, at a join that closes a block; else -1
    Py_ssize_t* place  # the join that reads each row, for a sparse X
    double* share  # of the risk, in the set that joins


cdef struct Design:
    int kind
    # X, read in place. If it is dense, one of the strides is 1.
    const void* values
    const Py_ssize_t* start  # of each sparse column's entries; Cox's model of them may be DENSE
    const int* rows  # of each sparse entry, rising within a column
    bint single  # float32, not float64
    Py_ssize_t n, p, row_stride, column_stride
    Py_ssize_t rank  # the rows with weight, which bound the rank of A
    bint direct  # BLAS may read X itself, uncentred
    bint in_place  # a column of X is a contiguous float64 `Column`: the weights are equal
    bint centred
    double* root  # of the rows' weights
    double weight  # their sum, which is 1 for squared error
    Joins* joins  # if not NULL, A = diag(root) C X
    double* running  # then C's two running means for each column, between blocks of rows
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
    double* earlier  # the coefficient at the penalty before
    double* former  # during a Newton step, the coefficient before it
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
    Py_ssize_t n_weighed  # the first columns, whose means and norms are those of a Newton model
    Py_ssize_t entries  # that X stores for these columns
    # Packed sparse columns: where each starts, the entries' rows, and the mean yet to be taken off.
    Py_ssize_t* start
    int* rows
    double* shift


cdef struct Cholesky:
    # L L' = the damped Hessian of the members, which are positions in the working set.
    Py_ssize_t size
    Py_ssize_t* member
    double* sign
    double* forward  # L^-1 of the Newton step's right side, kept up through deletions
    Square lower
    double ridge  # the ridge penalty that L includes
    Scratch block


cdef struct Rows:
    # The n x n form of an elastic net: see wide.pyx.
    bint valid
    double* product  # the sum of weight_j A_j A_j'
    double* weight  # of each column of A
    double* factor
    double* last  # the residual over alpha, at the last two penalties
    double* earlier
    double alpha, earlier_alpha
    double wasted  # the work since the factor was made, in solves that a fresh one would spare
    double failed  # the last penalty at which this form did not converge
    Scratch memory


cdef struct Basis:
    # The subspace in which pure ridge is solved: see ridge.pyx.
    bint failed
    Py_ssize_t size, most
    Scratch vectors  # each v, and then -Gv
    Scratch fit, ridge  # V'GV and V'FV


cdef struct Batch:
    # Solutions on the working set at falling penalties, a column each.
    Py_ssize_t size
    const double* alphas
    double* coefs
    double* gradients
    double* intercepts
    double* residuals  # the dual points of a likelihood, or NULL
    double* etas


cdef struct Record:
    Py_ssize_t size, length  # the columns used, and the solutions
    Py_ssize_t* column
    Py_ssize_t* slot  # of each column of A, or -1
    Scratch coefs  # `length` values a slot


cdef struct Family:
    int kind
    Py_ssize_t n
    const double* y
    const double* offset
    double* weight  # which sums to 1
    double unit  # the average row's mass; of two classes, the rarer one's
    Joins joins
    double* deaths  # the weight of a closed block's
    # At the eta last evaluated. `score` is minus the loss's slope; Cox's `curvature` is by join.
    double* score
    double* curvature
    # Cox's alone, by join
    double* mass
    double* keep
    double* spare


cdef struct Newton:
    Design data
    Joins joins  # frozen
    double* inverse_root
    double progress  # the fall of the objective in the last step, or 0 if that was certified
    bint in_step  # the working set's gradient and correlation are those of the last model
    double wasted  # the work of the steps that a fresh Hessian might have spared
    # The present solution, and the one at the penalty before. No eta includes the offset.
    double* eta
    double* earlier
    double intercept, alpha, earlier_alpha
    double* trial
    double* theta
    double* move  # the last long step without a penalty
    double* dual  # after a rough step, the score as a residual of `data`
    double* spare
    Scratch batch


cdef struct Solver:
    Design design
    Design* data  # what the checks read: `design` itself, unless that is a Newton model
    Family family
    Newton newton
    double at_zero  # the objective at zero coefficients
    WorkingSet work
    Cholesky cholesky
    Rows rows
    Basis basis
    Record record
    Watch watch
    double* factor
    double l1_ratio
    double tol
    bint descent_only
    bint may_evict
    Py_ssize_t descent_rests  # for this many more solves, having lost one
    Py_ssize_t max_iter, n_iter
    Py_ssize_t span, max_span  # the most penalties in the next batch, and in any
    double solved, solved_earlier  # the penalties of the working set's `coef` and `earlier`
    double solve_work  # of each solve in the last batch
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


cdef inline Py_ssize_t narrow(Design* d, Py_ssize_t part, Py_ssize_t parts) noexcept nogil:
    """Turn a copy of a design into one part of its columns, and return the first of them."""
    cdef Py_ssize_t first = boundary(d.p, part, parts)
    d.p = boundary(d.p, part + 1, parts) - first
    d.mean, d.norm, d.correlation = d.mean + first, d.norm + first, d.correlation + first
    if d.kind == SPARSE:
        d.start += first
    else:
        d.values = <const char*>d.values + first * d.column_stride * (4 if d.single else 8)
    return first
