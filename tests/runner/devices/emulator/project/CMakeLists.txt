cmake_minimum_required(VERSION 3.21)
project(parts LANGUAGES ${LANGUAGE})

set_source_files_properties(library.cpp main.hip device.cu PROPERTIES LANGUAGE ${LANGUAGE})
enable_language(C)
add_library(parts SHARED library.cpp)
add_executable(program main.hip device.cu plain.c)
target_compile_options(program PRIVATE $<$<COMPILE_LANGUAGE:${LANGUAGE}>:-fgpu-rdc>)

find_package(hip 6 REQUIRED)
find_package(hipcub REQUIRED)
target_link_libraries(parts PUBLIC hip::device hip::hipcub)
target_link_libraries(program PRIVATE parts)
