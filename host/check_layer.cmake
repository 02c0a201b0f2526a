# cmake -DFOLDER=<folder> "-DALLOWED=<layer> <layer>..." -P check_layer.cmake
#
# Fails if a source below the folder includes any other layer of the host, the CLI or a plugin.
cmake_minimum_required(VERSION 4.4)
separate_arguments(ALLOWED)
file(GLOB_RECURSE files ${FOLDER}/*.cpp ${FOLDER}/*.hpp)
foreach(file IN LISTS files)
  file(STRINGS ${file} lines REGEX "^#include \"(host|cli|plugins|tests|\\.\\.)/")
  foreach(line IN LISTS lines)
    string(REGEX MATCH "\"host/([^/]+)/" unused "${line}")
    if(NOT CMAKE_MATCH_1 IN_LIST ALLOWED)
      list(JOIN ALLOWED ", " names)
      message(SEND_ERROR "${file} has ${line}, but may depend only on: ${names}")
    endif()
  endforeach()
endforeach()
