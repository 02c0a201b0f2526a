// A family reads a checkpoint's settings and describes its graph, once, at load.
#ifndef TENSAI_ABI_FAMILY_H
#define TENSAI_ABI_FAMILY_H

#include "tensai/abi/graph.h"
#include "tensai/abi/plugin.h"

#define TENSAI_FAMILY_ID "tensai.family/1"
#define TENSAI_BUILDER_ID "tensai.builder/1"

typedef struct tensai_builder tensai_builder;

// A setting's key or a tensor's name in each container; "" where that container has none.
typedef struct tensai_name {
  const char* gguf;
  const char* hf;
} tensai_name;

typedef struct tensai_model {
  uint32_t struct_size;
  uint32_t is_gguf;
  const char* architecture;
  uint64_t context;  // that the user asked for, or 0
  tensai_builder* builder;
  // The host is converting, and takes the nodes `gguf_setting`, `gguf_tensor` and `gguf_order`.
  uint64_t wants_notes;
  // Since 1.1: which of its pipeline's programs to describe. Null or "" for the text model.
  const char* program;
} tensai_model;

// A host service. Call it only inside `describe`, on that thread. What it returns stays valid
// until the next call; a value, until `describe` returns.
typedef struct tensai_builder_interface {
  uint32_t struct_size;
  // Numbers, text or absent. A list of texts is joined by commas.
  tensai_status (*setting)(tensai_builder* builder, tensai_name key, tensai_argument* out);
  // Numbers, or absent if the checkpoint has no such tensor.
  tensai_status (*tensor_shape)(tensai_builder* builder, tensai_name name, tensai_argument* out);
  // The values of a small tensor, as numbers.
  tensai_status (*read_tensor)(tensai_builder* builder, tensai_name name, tensai_argument* out);
  // Checks the node against its op's rule. Weights, states and inputs are declared by ops too.
  tensai_status (*add_node)(tensai_builder* builder, const tensai_node* node, tensai_value* result);
  // States a fact about the model, such as "logits" or "context_length". With
  // "accounts_for_settings", the family has asked for every setting that it obeys or may ignore.
  // In a program, each value that is declared is an output, and "settings_prefix" tells which
  // settings are its own.
  tensai_status (*declare)(tensai_builder* builder, const tensai_argument* fact);
} tensai_builder_interface;

typedef struct tensai_family_interface {
  uint32_t struct_size;
  // May run on several threads at once, for different models. Keeps nothing.
  tensai_status (*describe)(const tensai_model* model);
} tensai_family_interface;

#endif
