foreach nanlasso_kernel : [
  'active_set',
  'check',
  'cholesky',
  'core',
  'descent',
  'design',
  'gap',
  'lifecycle',
  'path',
  'restricted',
  'scaled',
  'screening',
  'survey',
  'working_set',
]
  nanlasso_kernels += '_kernels/solver' / nanlasso_kernel
endforeach
