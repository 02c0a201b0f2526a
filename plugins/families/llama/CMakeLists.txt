tensai_add_plugin(llama KIND family SOURCES llama.cpp ARCHITECTURES llama mistral mixtral)
