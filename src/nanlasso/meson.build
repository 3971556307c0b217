# Self-contained, so that a host package can vendor this folder. The caller sets
# `nanlasso_package`, the folder's path below site-packages, and calls subdir().

add_languages('c', 'cython', native: false)
nanlasso_py = import('python').find_installation(pure: false)

# scipy built for ILP64 exports its BLAS integer type; every other build uses int.
nanlasso_blas_int = run_command(
  nanlasso_py,
  '-c', '''
import pathlib, scipy.linalg
declared = pathlib.Path(scipy.linalg.__file__).with_name("cython_blas.pxd").read_text()
print("from scipy.linalg.cython_blas cimport blas_int" if "blas_int" in declared else "ctypedef int blas_int")
''',
  check: true,
).stdout().strip()
configure_file(
  input: '_kernels/common/blas_int.pxd.in',
  output: 'nanlasso_blas_int.pxd',
  configuration: {'DECLARATION': nanlasso_blas_int},
)

# Cython would guess module names from __init__.py files, which a host's folders may lack.
nanlasso_root = meson.current_source_dir()
foreach nanlasso_folder : nanlasso_package.split('/')
  nanlasso_root = import('fs').parent(nanlasso_root)
endforeach

nanlasso_checks = get_variable('nanlasso_boundscheck', false) ? 'True' : 'False'
nanlasso_cython_args = [
  '-I' + meson.current_build_dir(),
  '-I' + nanlasso_root,
  '-Xboundscheck=' + nanlasso_checks,
  '-Xinitializedcheck=' + nanlasso_checks,
  '-Xwraparound=False',
  '-Xcdivision=True',
]
nanlasso_c_args = meson.get_compiler('c').get_supported_arguments('-fopenmp-simd', '-fno-math-errno')

# Each .pyx file is an extension module. After adding one, reconfigure.
nanlasso_kernels = run_command(
  nanlasso_py,
  '-c', '''
import glob, sys
for name in sorted(glob.glob("**/*.pyx", root_dir=sys.argv[1], recursive=True)):
    print(name.removesuffix(".pyx").replace(chr(92), "/"))
''',
  meson.current_source_dir(),
  check: true,
).stdout().split()

nanlasso_build_files = ['meson.build', '_kernels/common/blas_int.pxd.in']
foreach nanlasso_kernel : nanlasso_kernels
  nanlasso_build_files += nanlasso_kernel + '.pyx'
  nanlasso_py.extension_module(
    import('fs').name(nanlasso_kernel),
    nanlasso_kernel + '.pyx',
    cython_args: [
      nanlasso_cython_args,
      '--module-name=' + (nanlasso_package / nanlasso_kernel).replace('/', '.'),
    ],
    c_args: nanlasso_c_args,
    include_directories: '_kernels/common',
    override_options: ['optimization=3'],
    subdir: import('fs').parent(nanlasso_package / nanlasso_kernel),
    install: true,
  )
endforeach

nanlasso_caches = run_command(
  nanlasso_py,
  '-c', '''
import os, sys
for folder, _, _ in os.walk(sys.argv[1]):
    print(os.path.relpath(os.path.join(folder, "__pycache__"), sys.argv[1]))
''',
  meson.current_source_dir(),
  check: true,
).stdout().split()
install_subdir(
  '.',
  install_dir: nanlasso_py.get_install_dir() / nanlasso_package,
  install_tag: 'python-runtime',
  strip_directory: true,
  exclude_files: nanlasso_build_files,
  exclude_directories: nanlasso_caches,
)
