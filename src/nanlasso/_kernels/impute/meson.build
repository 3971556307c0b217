foreach nanlasso_kernel : [
  'blanket',
  'columns',
  'conjugate',
  'direct',
  'envelope',
  'families',
  'gibbs',
  'neighbours',
  'ordering',
  'plugin',
  'precision',
  'quantiles',
  'relaxation',
  'triangular',
  'variance',
]
  nanlasso_kernels += '_kernels/impute' / nanlasso_kernel
endforeach
