find_package(OpenSSL REQUIRED COMPONENTS Crypto)
tensai_add_tests(hub tensai_models OpenSSL::Crypto rapidcheck)
