foreach nanlasso_kernel : [
  'band',
  'blanket',
  'columns',
  'conjugate',
  'direct',
  'families',
  'neighbours',
  'ordering',
  'plugin',
  'precision',
]
  nanlasso_kernels += '_kernels/impute' / nanlasso_kernel
endforeach
