cmake_minimum_required(VERSION 4.4)
project(plain-c C)
find_package(tensai-sdk 1.0 REQUIRED)
tensai_add_plugin(plain-c KIND backend SOURCES plain.c RANK 50)
