pkg_check_modules(OpenBLAS REQUIRED IMPORTED_TARGET openblas)

tensai_add_plugin(blas KIND backend SOURCES blas.cpp RANK 100)
target_link_libraries(blas PRIVATE PkgConfig::OpenBLAS)
target_compile_options(blas PRIVATE -O3 -fno-trapping-math)
