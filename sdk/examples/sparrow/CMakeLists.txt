cmake_minimum_required(VERSION 4.4)
project(sparrow CXX)
find_package(tensai-sdk 1.0 REQUIRED)
tensai_add_plugin(sparrow KIND family SOURCES sparrow.cpp ARCHITECTURES sparrow)
