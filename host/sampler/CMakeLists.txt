tensai_add_library(sampler PUBLIC tensai_support)
# At -O2, or with floating-point traps possible, GCC leaves these loops scalar.
set_source_files_properties(candidates.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
