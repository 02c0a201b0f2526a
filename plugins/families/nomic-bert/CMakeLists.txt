tensai_add_plugin(nomic-bert KIND family SOURCES nomic_bert.cpp
  ARCHITECTURES nomic-bert nomic_bert)
