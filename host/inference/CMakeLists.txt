tensai_add_layer(inference ABOVE models text core)

# At -O2, or with floating-point traps possible, GCC leaves these loops scalar.
set_source_files_properties(sampler/candidates.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-trapping-math")
target_compile_definitions(tensai_wikipedia PRIVATE TENSAI_VERSION="${PROJECT_VERSION}")
