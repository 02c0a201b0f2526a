// A backend in plain C. It runs products with F32 or BF16 weights, and leaves the rest to others.
#include <stdlib.h>
#include <string.h>

#include "tensai/abi/backend.h"

static const tensai_status kFine = {0, NULL};
static const tensai_compiler_interface* host;

static int same(const char* a, const char* b) { return strcmp(a, b) == 0; }

static const tensai_value* input(const tensai_node* node, const char* name) {
  for (uint64_t i = 0; i < node->argument_count; ++i) {
    if (same(node->arguments[i].name, name)) return &node->arguments[i].value;
  }
  return NULL;
}

static uint32_t claims(void* self, const tensai_node* node) {
  (void)self;
  if (!same(node->op, "linear")) return 0;
  // An argument that a later host adds would change what the node means.
  if (node->argument_count != (input(node, "bias") ? 3 : 2)) return 0;
  const char* encoding = input(node, "weight")->encoding;
  return same(encoding, "F32") || same(encoding, "BF16");
}

// Each row is packed alone, as aligned floats.
static tensai_status layout(void* self, const tensai_node* node, const tensai_value* weight,
                            tensai_layout* out) {
  (void)self, (void)node;
  out->group_rows = 1;
  out->group_bytes = weight->dims[1] * sizeof(float);
  out->name = "floats/1";
  return kFine;
}

static tensai_status pack(void* self, const tensai_value* weight, const void* rows,
                          uint32_t row_count, void* packed) {
  (void)self;
  // BF16 is a float's upper half, and the packed memory starts as zeros.
  const size_t size = same(weight->encoding, "BF16") ? 2 : 4;
  for (uint64_t i = 0; i < row_count * weight->dims[1]; ++i) {
    memcpy((char*)packed + 4 * (i + 1) - size, (const char*)rows + size * i, size);
  }
  return kFine;
}

// One node. Everything is copied out of it, since nodes are only borrowed.
typedef struct Product {
  uint32_t buffers[2];  // the input's and the result's
  uint32_t kind;
  uint64_t inputs;
  uint64_t outputs;
  const float* weight;
  const float* bias;
} Product;

// A task is one output, for all rows.
static tensai_status prepare(void* context, const tensai_batch* batch, uint32_t* tasks,
                             uint64_t* scratch_bytes) {
  (void)batch;
  *tasks = (uint32_t)((const Product*)context)->outputs;
  *scratch_bytes = 0;
  return kFine;
}

static tensai_status run(void* context, const tensai_batch* batch, uint32_t task, void* scratch) {
  (void)scratch;
  const Product* product = context;
  const uint32_t rows = product->kind == TENSAI_VALUE_OUTPUTS ? batch->outputs : batch->rows;
  const float* weight = product->weight + task * product->inputs;
  const float* x = batch->buffers[product->buffers[0]];
  float* out = batch->buffers[product->buffers[1]];
  for (uint32_t row = 0; row < rows; ++row, x += product->inputs, out += product->outputs) {
    float sum = product->bias ? product->bias[task] : 0;
    for (uint64_t i = 0; i < product->inputs; ++i) sum += weight[i] * x[i];
    out[task] = sum;
  }
  return kFine;
}

static tensai_status compile(void* self, tensai_compiler* compiler, const tensai_node* const* nodes,
                             uint64_t node_count, void** program) {
  (void)self;
  Product* products = calloc(node_count, sizeof *products);
  if (!products) return (tensai_status){TENSAI_FAILED, "out of memory"};
  for (uint64_t i = 0; i < node_count; ++i) {
    const tensai_node* node = nodes[i];
    const tensai_value* weight = input(node, "weight");
    const tensai_value* bias = input(node, "bias");
    products[i] = (Product){.buffers = {input(node, "x")->id, node->result.id},
                            .kind = node->result.kind,
                            .inputs = weight->dims[1],
                            .outputs = weight->dims[0],
                            .weight = host->weight(compiler, weight->id),
                            .bias = bias ? host->weight(compiler, bias->id) : NULL};
    const tensai_step step = {sizeof step, 2, products[i].buffers, &products[i], prepare, run};
    host->add_step(compiler, &step);
  }
  *program = products;
  return kFine;
}

static void destroy_program(void* self, void* program) {
  (void)self;
  free(program);
}

static tensai_status devices(const tensai_device* const** list, uint32_t* count) {
  // It claims no state, so it needs none of the calls for one.
  static const tensai_device device = {.struct_size = sizeof device,
                                       .batch_invariant = 1,
                                       .name = "plain loops",
                                       .claims = claims,
                                       .layout = layout,
                                       .pack = pack,
                                       .compile = compile,
                                       .destroy_program = destroy_program};
  static const tensai_device* const all[] = {&device};
  *list = all;
  *count = 1;
  return kFine;
}

static tensai_status init(const tensai_host* services) {
  host = services->get_interface(TENSAI_COMPILER_ID);
  return host ? kFine : (tensai_status){TENSAI_FAILED, "the host lacks " TENSAI_COMPILER_ID};
}

static const void* get_interface(const char* id) {
  static const tensai_backend_interface backend = {sizeof backend, devices};
  return same(id, TENSAI_BACKEND_ID) ? &backend : NULL;
}

const tensai_plugin tensai_plugin_entry = {sizeof(tensai_plugin), TENSAI_ABI_MAJOR,
                                           TENSAI_ABI_MINOR, init, get_interface};
