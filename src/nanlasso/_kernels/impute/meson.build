foreach nanlasso_kernel : [
  'columns',
  'dense',
]
  nanlasso_kernels += '_kernels/impute' / nanlasso_kernel
endforeach
