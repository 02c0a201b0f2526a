tensai_add_plugin(smollm3 KIND family SOURCES smollm3.cpp ARCHITECTURES smollm3)
