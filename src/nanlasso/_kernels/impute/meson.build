foreach nanlasso_kernel : []
  nanlasso_kernels += '_kernels/impute' / nanlasso_kernel
endforeach
