tensai_add_library(graph PUBLIC tensai_checkpoint tensai_rounding)
# These loops convert whole models at load.
set_source_files_properties(weight.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math")
