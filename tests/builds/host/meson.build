project('host', 'c', version: '1')

import('python').find_installation(pure: false).install_sources('host/__init__.py', subdir: 'host')

nanlasso_package = 'host/_vendor/nanlasso'
subdir('host/_vendor/nanlasso')
