# These two differ between the general and the ternary plugins. The rest is compiled once for each
# instruction set.
set(entry_sources ${CMAKE_CURRENT_SOURCE_DIR}/device.cpp ${CMAKE_CURRENT_SOURCE_DIR}/kernel.cpp)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB matmul_sources CONFIGURE_DEPENDS *_kernels.cpp)
list(REMOVE_ITEM sources ${entry_sources} ${matmul_sources})

# this_cpu_has(<result> <feature>...)
function(this_cpu_has result)
  list(TRANSFORM ARGN REPLACE "^.+$" "__builtin_cpu_supports(\"\\0\")" OUTPUT_VARIABLE tests)
  list(JOIN tests " && " all)
  try_run(status compiled SOURCE_FROM_CONTENT cpu.c "int main(void) { return !(${all}); }" NO_CACHE)
  string(COMPARE EQUAL "${status}" 0 has)
  set(${result} ${has} PARENT_SCOPE)
endfunction()

# add_cpu_backends(<name> <rank> [TERNARY <name>] [CPU_FEATURES <feature>...])
function(add_cpu_backends name rank)
  cmake_parse_arguments(arg "" TERNARY CPU_FEATURES ${ARGN})
  if(TENSAI_THIS_CPU_ONLY AND arg_CPU_FEATURES)
    this_cpu_has(usable ${arg_CPU_FEATURES})
    if(has_tuned_backend OR NOT usable)
      return()
    endif()
    set(has_tuned_backend ON PARENT_SCOPE)
  endif()
  add_library(${name}-matmuls OBJECT ${matmul_sources})
  add_library(${name}-kernels STATIC ${sources} $<TARGET_OBJECTS:${name}-matmuls>)
  # Instrumenting the unrolled matrix products takes a quarter of an hour to compile.
  get_directory_property(options COMPILE_OPTIONS)
  list(REMOVE_ITEM options ${TENSAI_SANITIZE_OPTIONS} "")
  set_target_properties(${name}-matmuls PROPERTIES COMPILE_OPTIONS "${options}")

  list(TRANSFORM arg_CPU_FEATURES PREPEND -m OUTPUT_VARIABLE feature_options)
  foreach(part ${name}-matmuls ${name}-kernels)
    set_target_properties(${part} PROPERTIES
      POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
    target_link_libraries(${part} PRIVATE tensai::sdk)
    # A multiply and an add fused in one tile size but not in another would break batch invariance.
    target_compile_options(${part} PRIVATE ${feature_options} -ffp-contract=off -fno-math-errno)
  endforeach()

  foreach(plugin ${name} ${arg_TERNARY})
    tensai_add_plugin(${plugin} KIND backend SOURCES ${entry_sources} RANK ${rank}
      CPU_FEATURES ${arg_CPU_FEATURES})
    target_link_libraries(${plugin} PRIVATE ${name}-kernels)
    math(EXPR rank "${rank} + 200")
  endforeach()
  if(arg_TERNARY)
    target_compile_definitions(${arg_TERNARY} PRIVATE TENSAI_TERNARY_ONLY)
  endif()
endfunction()

add_cpu_backends(cpu-generic 0)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # The best first.
  add_cpu_backends(cpu-avx512 300 TERNARY cpu-ternary-avx512
    CPU_FEATURES avx2 fma f16c avx512f avx512bw avx512dq avx512vl avx512vnni)
  add_cpu_backends(cpu-avx-vnni 250 TERNARY cpu-ternary-avx-vnni
    CPU_FEATURES avx2 fma f16c avxvnni)
  add_cpu_backends(cpu-avx2 200 TERNARY cpu-ternary CPU_FEATURES avx2 fma f16c)
endif()
