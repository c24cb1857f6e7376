# A library that is all headers, which lie beside HIP's.
find_package(hip CONFIG REQUIRED PATHS "${CMAKE_CURRENT_LIST_DIR}/../hip" NO_DEFAULT_PATH)
foreach(_hip_library roc::rocprim roc::rocprim_hip roc::rocthrust hip::hipcub)
  if(NOT TARGET ${_hip_library})
    add_library(${_hip_library} INTERFACE IMPORTED)
    target_link_libraries(${_hip_library} INTERFACE hip::device)
  endif()
endforeach()
