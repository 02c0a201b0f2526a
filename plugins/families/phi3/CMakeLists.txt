tensai_add_plugin(phi3 KIND family SOURCES phi3.cpp ARCHITECTURES phi3)
