# The emulator's runtime has hiprtc's functions too.
find_package(hip CONFIG REQUIRED PATHS "${CMAKE_CURRENT_LIST_DIR}/../hip" NO_DEFAULT_PATH)
if(NOT TARGET hiprtc::hiprtc)
  add_library(hiprtc::hiprtc INTERFACE IMPORTED)
  target_link_libraries(hiprtc::hiprtc INTERFACE hip::host)
endif()
