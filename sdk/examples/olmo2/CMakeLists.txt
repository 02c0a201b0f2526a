cmake_minimum_required(VERSION 4.4)
project(olmo2 CXX)
find_package(tensai-sdk 1.0 REQUIRED)
tensai_add_plugin(olmo2 KIND family SOURCES olmo2.cpp ARCHITECTURES olmo2)
