tensai_add_library(quantize
  PUBLIC tensai_engine
  PRIVATE tensai_embed tensai_hub tensai_tokenizer nlohmann_json::nlohmann_json)
