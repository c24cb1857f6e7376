# CMake's HIP language looks for this. The compiler itself adds HIP's headers and runtime.
if(NOT TARGET hip-lang::device)
  add_library(hip-lang::device INTERFACE IMPORTED)
endif()
get_filename_component(_hip_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
list(PREPEND CMAKE_PREFIX_PATH "${_hip_prefix}")  # For the packages beside this one.
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)
