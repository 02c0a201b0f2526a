tensai_add_plugin(lfm2 KIND family SOURCES lfm2.cpp ARCHITECTURES lfm2)
