// A family in C: a token's logits are its embedding's products with all the others.
#include <string.h>

#include "tensai/abi/family.h"

#define TRY(call)                        \
  do {                                   \
    const tensai_status status = (call); \
    if (status.failed) return status;    \
  } while (0)

static const tensai_builder_interface* host;

static tensai_argument value(const char* name, tensai_value content) {
  return (tensai_argument){.name = name, .kind = TENSAI_ARGUMENT_VALUE, .value = content};
}

static tensai_status add(const tensai_model* model, const char* op,
                         const tensai_argument* arguments, uint64_t count, tensai_value* result) {
  const tensai_node node = {sizeof node, 0, op, arguments, count};
  return host->add_node(model->builder, &node, result);
}

static tensai_status describe(const tensai_model* model) {
  tensai_argument found;
  TRY(host->setting(model->builder, (tensai_name){"", "context"}, &found));
  found.name = "context_length";
  TRY(host->declare(model->builder, &found));

  TRY(host->tensor_shape(model->builder, (tensai_name){"", "table"}, &found));
  found.name = "shape";
  tensai_value table;
  const tensai_argument name = {.name = "hf", .kind = TENSAI_ARGUMENT_TEXT, .text = "table"};
  TRY(add(model, "weight", (tensai_argument[]){name, found}, 2, &table));

  tensai_value x;
  TRY(add(model, "embed", (tensai_argument[]){value("table", table)}, 1, &x));
  TRY(add(model, "linear", (tensai_argument[]){value("x", x), value("weight", table)}, 2, &x));
  found = value("logits", x);
  return host->declare(model->builder, &found);
}

static tensai_status init(const tensai_host* services) {
  host = services->get_interface(TENSAI_BUILDER_ID);
  return (tensai_status){host == NULL, "the host lacks " TENSAI_BUILDER_ID};
}

static const void* get_interface(const char* id) {
  static const tensai_family_interface family = {sizeof family, describe};
  return strcmp(id, TENSAI_FAMILY_ID) == 0 ? &family : NULL;
}

const tensai_plugin tensai_plugin_entry = {sizeof(tensai_plugin), TENSAI_ABI_MAJOR,
                                           TENSAI_ABI_MINOR, init, get_interface};
