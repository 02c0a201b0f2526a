// What families describe and backends compile: nodes, each an op with named arguments. New ops,
// inputs and attributes are new names, so they need no change here.
#ifndef TENSAI_ABI_GRAPH_H
#define TENSAI_ABI_GRAPH_H

#include <stdint.h>

#define TENSAI_MAX_RANK 4

enum {
  TENSAI_VALUE_NONE,     // the result of a node that only changes a state
  TENSAI_VALUE_TOKENS,   // an activation: one row of f32 for each token of the batch
  TENSAI_VALUE_OUTPUTS,  // an activation: one row for each token whose result is wanted
  TENSAI_VALUE_WEIGHT,
  TENSAI_VALUE_STATE,
};

// A view of a value. Reshaping makes another view with the same id.
typedef struct tensai_value {
  uint32_t id;
  uint32_t kind;
  uint64_t rank;
  uint64_t dims[TENSAI_MAX_RANK];  // outermost first; of one row, for an activation
  const char* encoding;            // of a weight or a state, such as "Q4_K"; otherwise ""
} tensai_value;

enum {
  TENSAI_ARGUMENT_ABSENT,
  TENSAI_ARGUMENT_VALUE,
  TENSAI_ARGUMENT_NUMBERS,  // a number or a flag is a list of one
  TENSAI_ARGUMENT_TEXT,
};

typedef struct tensai_argument {
  const char* name;
  uint64_t kind;
  tensai_value value;
  const double* numbers;
  uint64_t number_count;
  const char* text;
} tensai_argument;

typedef struct tensai_node {
  uint32_t struct_size;
  uint32_t layer;
  const char* op;
  const tensai_argument* arguments;  // those at their default are left out
  uint64_t argument_count;
  tensai_value result;  // decided by the host
} tensai_node;

#endif
