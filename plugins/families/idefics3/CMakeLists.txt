tensai_add_plugin(idefics3 KIND family SOURCES idefics3.cpp ARCHITECTURES idefics3 PICTURES)
