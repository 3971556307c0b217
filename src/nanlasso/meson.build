# Self-contained, so that a host package can vendor this folder. The caller sets
# `nanlasso_package`, the folder's path below site-packages, and calls subdir().

add_languages('c', native: false)
nanlasso_py = import('python').find_installation(pure: false)

# Each .pyx file is an extension module. After adding a .pyx or .pxd file, reconfigure.
nanlasso_sources = run_command(
  nanlasso_py,
  '-c', '''
import glob, sys
for name in sorted(glob.glob("**/*.p[xy][dx]", root_dir=sys.argv[1], recursive=True)):
    print(name.replace(chr(92), "/"))
''',
  meson.current_source_dir(),
  check: true,
).stdout().split()

nanlasso_build_files = ['meson.build', 'translate.py']
nanlasso_modules = ['_kernels._cyutility']
nanlasso_c_files = ['_kernels._cyutility.c']
foreach nanlasso_source : nanlasso_sources
  if nanlasso_source.endswith('.pyx')
    nanlasso_build_files += nanlasso_source
    nanlasso_modules += nanlasso_source.replace('.pyx', '').replace('/', '.')
    nanlasso_c_files += nanlasso_modules[-1] + '.c'
  endif
endforeach

nanlasso_c = custom_target(
  input: 'translate.py',
  output: nanlasso_c_files,
  depend_files: nanlasso_sources,
  command: [
    nanlasso_py,
    '@INPUT@',
    '@OUTDIR@',
    nanlasso_package.replace('/', '.'),
    get_variable('nanlasso_boundscheck', false).to_string('True', 'False'),
    nanlasso_modules,
  ],
)

nanlasso_c_args = meson.get_compiler('c').get_supported_arguments(
  '-fopenmp-simd',
  '-fno-math-errno',
  '-ffp-contract=fast',  # as without c_std, which would turn off fused multiply-adds in gcc
)
foreach nanlasso_index : range(nanlasso_modules.length())
  nanlasso_path = nanlasso_package / nanlasso_modules[nanlasso_index].replace('.', '/')
  nanlasso_py.extension_module(
    import('fs').name(nanlasso_path),
    nanlasso_c[nanlasso_index],
    c_args: nanlasso_c_args,
    include_directories: '_kernels/common',
    # MSVC accepts the _Pragma of vector.h only as C11.
    override_options: ['optimization=3', 'c_std=c11'],
    subdir: import('fs').parent(nanlasso_path),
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
