tensai_add_plugin(olmo2 KIND family SOURCES olmo2.cpp ARCHITECTURES olmo2 olmo3)
