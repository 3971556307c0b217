project('nanlasso', 'c', meson_version: '>=1.2', default_options: ['buildtype=release'])

nanlasso_boundscheck = get_option('boundscheck')
nanlasso_package = 'nanlasso'
subdir('src/nanlasso')
