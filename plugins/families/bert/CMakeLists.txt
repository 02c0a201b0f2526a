tensai_add_plugin(bert KIND family SOURCES bert.cpp ARCHITECTURES bert roberta xlm-roberta)
