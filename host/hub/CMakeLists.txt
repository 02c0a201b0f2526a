find_package(CURL 7.87 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
tensai_add_library(hub PUBLIC tensai_support PRIVATE tensai_checkpoint CURL::libcurl OpenSSL::Crypto)
