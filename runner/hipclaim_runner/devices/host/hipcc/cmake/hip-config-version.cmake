# Installed with hipclaim, so that a project needs no change but its compiler. For any other
# compiler this package steps aside, and CMake goes on to look for ROCm's.
set(PACKAGE_VERSION_UNSUITABLE TRUE)
foreach(_compiler "${CMAKE_CXX_COMPILER}" "${CMAKE_HIP_COMPILER}")
  if(_compiler MATCHES "hipclaim-(hipcc|clang)$")
    execute_process(COMMAND "${_compiler}" --print-prefix
      OUTPUT_VARIABLE _prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
    set(PACKAGE_VERSION_UNSUITABLE FALSE)
    set_property(GLOBAL PROPERTY HIPCLAIM_PREFIX "${_prefix}")
    include("${_prefix}/lib/cmake/hip/hip-config-version.cmake")
    break()
  endif()
endforeach()
