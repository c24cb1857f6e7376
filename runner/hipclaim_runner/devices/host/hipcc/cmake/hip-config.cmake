# The version file beside this one has asked the compiler where the package really is.
get_property(_hipclaim_prefix GLOBAL PROPERTY HIPCLAIM_PREFIX)
include("${_hipclaim_prefix}/lib/cmake/hip/hip-config.cmake")
