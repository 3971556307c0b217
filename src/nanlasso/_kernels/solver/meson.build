foreach nanlasso_kernel : [
  'active_set',
  'kkt',
  'cholesky',
  'core',
  'descent',
  'design',
  'gap',
  'lifecycle',
  'path',
  'restricted',
  'sqrt_lasso',
  'screening',
  'survey',
  'working_set',
]
  nanlasso_kernels += '_kernels/solver' / nanlasso_kernel
endforeach
