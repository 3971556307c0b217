foreach nanlasso_kernel : [
  'blanket',
  'columns',
  'conjugate',
  'dense',
  'families',
  'neighbours',
  'ordering',
  'plugin',
  'precision',
]
  nanlasso_kernels += '_kernels/impute' / nanlasso_kernel
endforeach
