find_package(CURL 7.87 REQUIRED)
tensai_add_layer(models ABOVE text core LIBRARIES CURL::libcurl OpenSSL::Crypto)
