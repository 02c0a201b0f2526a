tensai_add_plugin(modern-bert KIND family SOURCES modern_bert.cpp
  ARCHITECTURES modern-bert modernbert)
