from ..common.blas cimport dot, gemm


def f(double[::1] x):
    return dot(x.shape[0], &x[0], &x[0])
