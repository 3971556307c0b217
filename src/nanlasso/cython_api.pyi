# Nothing for Python: cython_api.pxd declares what other Cython modules may cimport.
