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
  nanlasso_kernels += '_kernels/gaussian' / nanlasso_kernel
endforeach
