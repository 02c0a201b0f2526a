// A family's own loops and preprocessing, which ask the host to run the family's programs. A family
// need not offer this interface. Since ABI 1.1.
#ifndef TENSAI_ABI_PIPELINE_H
#define TENSAI_ABI_PIPELINE_H

#include "tensai/abi/family.h"

#define TENSAI_PIPELINE_ID "tensai.pipeline/1"

// Inputs of the text model: a picture's rows with zeros elsewhere, and one value that is 1 in those
// rows. If the family declares neither, the host puts the rows in place of the tokens' embeddings.
#define TENSAI_MEDIA_ROWS "media_rows"
#define TENSAI_IS_MEDIA "is_media"

// An input or an output of a program.
typedef struct tensai_rows {
  const char* name;
  const float* values;  // [count, width]
  uint64_t count;
  uint64_t width;
} tensai_rows;

// A host service. Call it only inside the call that it was given to, on that thread.
typedef struct tensai_runner {
  uint32_t struct_size;
  void* self;
  // Runs a program on the inputs' rows, as one sequence, and fills in the outputs that have the
  // given names. Those stay valid until the same program runs again.
  tensai_status (*run)(void* self, const char* program, const tensai_rows* inputs,
                       uint64_t input_count, tensai_rows* outputs, uint64_t output_count);
} tensai_runner;

// A decoded picture. It and its strings live until `close`. One thread uses it at a time.
typedef struct tensai_picture {
  uint32_t struct_size;
  // Each part, such as a tile, is encoded alone. Between two, the host may serve others or give up.
  uint32_t part_count;
  const uint32_t* part_rows;  // [part_count]
  // What stands for it in a prompt. For each part in turn it has a run of the row marker.
  const char* text;
  void* self;
  // The part's rows for the text model, valid until the next call or run.
  tensai_status (*encode)(void* self, uint32_t part, const tensai_runner* runner, tensai_rows* out);
  void (*close)(void* self);
} tensai_picture;

// It and its strings live until `close`, which comes after its pictures'.
typedef struct tensai_pipeline {
  uint32_t struct_size;
  uint32_t program_count;
  const char* const* programs;  // that it runs, as `describe` knows them
  const char* picture_marker;   // what the chat template prints for a picture
  const char* row_marker;       // the control token in whose place a row goes
  void* self;
  // From the bytes of a file, which are not trusted. Any thread, and several at once.
  tensai_status (*open_picture)(void* self, const void* bytes, uint64_t size,
                                const tensai_picture** out);
  void (*close)(void* self);
} tensai_pipeline;

typedef struct tensai_pipeline_interface {
  uint32_t struct_size;
  // Reads the settings of the checkpoint that has the programs, as `describe` would. Gives null if
  // this one has none.
  tensai_status (*open)(const tensai_model* model, const tensai_pipeline** out);
} tensai_pipeline_interface;

#endif
