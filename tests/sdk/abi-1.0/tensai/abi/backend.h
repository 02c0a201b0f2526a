// A backend claims nodes, packs their weights, holds their state and compiles them into steps,
// which the host runs on its own threads. A backend starts no threads.
#ifndef TENSAI_ABI_BACKEND_H
#define TENSAI_ABI_BACKEND_H

#include "tensai/abi/graph.h"
#include "tensai/abi/plugin.h"

#define TENSAI_BACKEND_ID "tensai.backend/1"
#define TENSAI_COMPILER_ID "tensai.compiler/1"

// Tokens in a page of keys and values.
#define TENSAI_PAGE_TOKENS 64
// Of buffers, scratch and packed weights.
#define TENSAI_ALIGNMENT 64
// In a page table: nothing is stored there, and no kernel needs it.
#define TENSAI_NO_PAGE UINT32_MAX

// Rows of several sequences, each sequence's rows together and in the order of their positions.
typedef struct tensai_batch {
  uint32_t struct_size;
  uint32_t rows;
  uint32_t outputs;
  uint32_t sequences;
  uint32_t threads;
  const int32_t* tokens;         // [rows]
  const uint32_t* positions;     // [rows]
  const uint32_t* row_sequence;  // [rows]
  const uint32_t* output_rows;   // [outputs], ascending
  const uint32_t* first_rows;    // [sequences + 1]
  const uint32_t* segments;      // [rows]: 1 in the second text of a pair, else 0
  // By table * sequences + sequence. For keys and values: the page of position /
  // TENSAI_PAGE_TOKENS. For recurrent state: the page with the state before the sequence's rows
  // (none: zeros), then for each row the page that gets the state after it. The last row always has
  // one.
  const uint32_t* const* page_tables;
  // By id: activations' rows, back to back, and added buffers. Set only while steps run.
  void* const* buffers;
  // If `top` is not 0, only that many of the largest values in each row of the activation `top_of`
  // matter, the first ones among equals. A backend may put minus infinity in place of the others.
  uint32_t top;
  uint32_t top_of;
} tensai_batch;

// Work whose tasks may run in any order, at once. All finish before the next step's begin.
typedef struct tensai_step {
  uint32_t struct_size;
  uint32_t buffer_count;
  const uint32_t* buffers;  // every one it reads or writes; the host reuses the others' memory
  void* context;
  // Once a batch, on the calling thread, before any step runs. Scratch is for each thread.
  tensai_status (*prepare)(void* context, const tensai_batch* batch, uint32_t* tasks,
                           uint64_t* scratch_bytes);
  // On any of the host's threads.
  tensai_status (*run)(void* context, const tensai_batch* batch, uint32_t task, void* scratch);
} tensai_step;

typedef struct tensai_compiler tensai_compiler;

// A host service. Call it only inside `compile`, on that thread. Contexts must live as long as
// the program.
typedef struct tensai_compiler_interface {
  uint32_t struct_size;
  // A weight in the layout that the backend chose. Outlives the program.
  const void* (*weight)(tensai_compiler* compiler, uint32_t id);
  // What `create_state` made, and which of a batch's page tables is for it. Outlives the program.
  void* (*state)(tensai_compiler* compiler, uint32_t id, uint32_t* table);
  // Whether an activation is read outside the region, and so cannot be fused away.
  uint32_t (*escapes)(tensai_compiler* compiler, uint32_t id);
  // The id of a new buffer. `bytes` is asked once a batch, after the steps are prepared.
  uint32_t (*add_buffer)(tensai_compiler* compiler, void* context,
                         uint64_t (*bytes)(void* context, const tensai_batch* batch));
  void (*add_step)(tensai_compiler* compiler, const tensai_step* step);
  // An existing folder for disposable files, such as compiled shaders, or "" for none.
  const char* (*cache_folder)(tensai_compiler* compiler);
} tensai_compiler_interface;

// How a matrix is packed: rows in groups, each packed alone and stored after the one before.
typedef struct tensai_layout {
  uint32_t struct_size;
  uint32_t group_rows;  // 0: the weight is read as it is stored
  uint64_t group_bytes;
  const char* name;  // static; changes whenever the bytes do
} tensai_layout;

enum {
  TENSAI_DEVICE_PLAIN,
  TENSAI_DEVICE_DISCRETE_GPU,  // used unasked, once it has agreed with the CPU on a small model
  TENSAI_DEVICE_SHARED_GPU,    // computes in the machine's own RAM; used only when asked for
  TENSAI_DEVICE_SOFTWARE_GPU,  // used only when its backend is named
};

// Every call takes `self` first. All are for one thread at a time, except `pack`.
typedef struct tensai_device {
  uint32_t struct_size;
  // A row's result is the same in any batch, on any number of threads.
  uint32_t batch_invariant;
  const char* name;
  // Free memory of its own, or 0 if it computes in the host's. A device with memory of its own
  // gets whole layers, and its steps copy what enters and leaves them.
  uint64_t memory_bytes;
  void* self;

  // Must decline a node with an argument that it does not know.
  uint32_t (*claims)(void* self, const tensai_node* node);
  // For a weight of rank 2 or more in a claimed node. All but tables and the matrices of products
  // arrive as aligned f32.
  tensai_status (*layout)(void* self, const tensai_node* node, const tensai_value* weight,
                          tensai_layout* out);
  // One group, from `row_count` rows in the weight's encoding into zeroed memory. Any thread.
  tensai_status (*pack)(void* self, const tensai_value* weight, const void* rows,
                        uint32_t row_count, void* packed);

  // For a claimed node that declares a state.
  uint64_t (*page_bytes)(void* self, const tensai_node* node);
  // Pages are numbered below `capacity`, and should cost nothing until they are written.
  tensai_status (*create_state)(void* self, const tensai_node* node, uint32_t capacity, void** out);
  tensai_status (*copy_page)(void* self, void* state, uint32_t from, uint32_t to);
  void (*destroy_state)(void* self, void* state);

  // Adds the steps for a region: a run of claimed nodes, in an order in which they can execute.
  tensai_status (*compile)(void* self, tensai_compiler* compiler, const tensai_node* const* nodes,
                           uint64_t node_count, void** program);
  void (*destroy_program)(void* self, void* program);

  uint64_t kind;
  // Changes whenever results might, as with a new driver. May be null.
  const char* revision;
} tensai_device;

typedef struct tensai_backend_interface {
  uint32_t struct_size;
  // The devices, best first. The list lives as long as the process. One thread at a time.
  tensai_status (*devices)(const tensai_device* const** list, uint32_t* count);
} tensai_backend_interface;

#endif
