pkg_check_modules(CPUINFO REQUIRED IMPORTED_TARGET libcpuinfo)
tensai_add_library(machine PRIVATE tensai_support PkgConfig::CPUINFO)
