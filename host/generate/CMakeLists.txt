tensai_add_library(generate
  PUBLIC tensai_chat tensai_constraint tensai_engine tensai_sampler tensai_speculate tensai_tokenizer
         tensai_tools
  PRIVATE tensai_hub tensai_jinja)
