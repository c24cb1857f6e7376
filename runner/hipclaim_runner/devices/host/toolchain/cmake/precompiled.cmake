# A library of precompiled GPU code, which the emulator cannot run. A project that can do without
# it does not find it. One that requires it gets a stand-in, so that the rest of its code builds.
if(NOT ${CMAKE_FIND_PACKAGE_NAME}_FIND_REQUIRED)
  set(${CMAKE_FIND_PACKAGE_NAME}_FOUND FALSE)
  set(${CMAKE_FIND_PACKAGE_NAME}_NOT_FOUND_MESSAGE "hipclaim's emulator cannot run its GPU code")
  return()
endif()
find_package(hip CONFIG REQUIRED PATHS "${CMAKE_CURRENT_LIST_DIR}/../hip" NO_DEFAULT_PATH)
if(NOT TARGET @TARGET@)
  message(STATUS "${CMAKE_FIND_PACKAGE_NAME} is a stand-in: hipclaim's emulator cannot run its GPU code")
  add_library(@TARGET@ INTERFACE IMPORTED)
  target_link_libraries(@TARGET@ INTERFACE hip::host)
endif()
