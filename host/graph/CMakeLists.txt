tensai_add_library(graph PUBLIC tensai_checkpoint)
# These loops convert whole models at load.
set_source_files_properties(weight.cpp rounding.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math")
