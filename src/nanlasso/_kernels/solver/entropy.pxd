# What one choice between outcomes adds to the Kullback-Leibler divergence, when its masses change.

from libc.math cimport INFINITY, fabs, log1p

cdef extern from *:
    # The rounding of a mass, as a share of the average row's.
    const double MASS_ROUNDING "1e-13"
    # A dual point may take this share of a mass away. If it leaves some of each, an optimum exists.
    const double LARGEST_FALL "0.9"


cdef inline double second_order(double variance, double change) noexcept nogil:
    """(1 + u) log(1 + u) - u <= u^2 / (2 - |u|), for each mass's |u| <= |change| / variance"""
    return change * change / (2 * variance - fabs(change))


cdef inline double entropy(double mass, double change, double noise) noexcept nogil:
    """(mass + change) log(1 + change / mass) - change, with changes within rounding taken as 0"""
    if fabs(change) <= noise:
        return fabs(change)
    if not (mass > 0 and change >= -LARGEST_FALL * mass):
        return INFINITY
    return (mass + change) * log1p(change / mass) - change
