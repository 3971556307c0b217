foreach nanlasso_kernel : ['probe']
  nanlasso_kernels += '_kernels/solver' / nanlasso_kernel
endforeach
