// The backend ABI as C++ classes. Every exception becomes a status.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "tensai/abi/backend.h"
#include "tensai/node.hpp"
#include "tensai/plugin.hpp"

namespace tensai {

inline constexpr size_t kPageTokens = TENSAI_PAGE_TOKENS;

using Batch = tensai_batch;

inline size_t row_count(const Batch& batch, Kind kind) {
  return kind == Kind::outputs ? batch.outputs : batch.rows;
}

// The row of the batch that a row of an activation belongs to.
inline size_t token_row(const Batch& batch, Kind kind, size_t row) {
  return kind == Kind::outputs ? batch.output_rows[row] : row;
}

// An activation's first row in a sequence; one past the last sequence gives the end.
inline size_t first_row(const Batch& batch, Kind kind, size_t sequence) {
  if (kind != Kind::outputs) return batch.first_rows[sequence];
  const std::span rows(batch.output_rows, batch.outputs);
  return std::ranges::lower_bound(rows, batch.first_rows[sequence]) - rows.begin();
}

inline const uint32_t* page_table(const Batch& batch, size_t table, size_t sequence) {
  return batch.page_tables[table * batch.sequences + sequence];
}

// Finds an activation's rows while a step runs.
struct Rows {
  uint32_t id = 0;
  size_t size = 0;

  Rows() = default;
  explicit Rows(const Operand& operand) : id(operand.id), size(operand.size()) {}

  float* operator()(const Batch& batch, size_t row) const {
    return static_cast<float*>(batch.buffers[id]) + row * size;
  }
};

struct Work {
  size_t tasks = 0;
  size_t scratch_bytes = 0;
};

class Step {
 public:
  virtual ~Step() = default;
  virtual Work prepare(const Batch& batch) = 0;
  virtual void run(const Batch& batch, size_t task, std::byte* scratch) = 0;

  // Every buffer that the step reads or writes must be listed before `compile` returns.
  void uses(uint32_t buffer) { buffers_.push_back(buffer); }
  Rows uses(const Operand& activation) {
    uses(activation.id);
    return Rows(activation);
  }
  std::span<const uint32_t> buffers() const { return buffers_; }

 private:
  std::vector<uint32_t> buffers_;
};

class State {
 public:
  virtual ~State() = default;
  virtual void copy_page(uint32_t from, uint32_t to) = 0;
};

template <class Derived>
struct BoundState {
  Derived* state;
  uint32_t table;
};

// The steps of one region. Its questions can be asked only during `compile`.
class Program {
 public:
  using BufferSize = std::function<size_t(const Batch&)>;

  explicit Program(tensai_compiler* compiler) : compiler_(compiler) {}

  const void* weight(const Operand& weight) const { return host().weight(compiler_, weight.id); }
  // Null if the node lacks it.
  const float* vector(const Node& node, std::string_view name) const {
    return node.has(name) ? static_cast<const float*>(weight(node.input(name))) : nullptr;
  }
  template <class Derived>
  BoundState<Derived> state(const Operand& state) const {
    uint32_t table = 0;
    auto* made = static_cast<State*>(host().state(compiler_, state.id, &table));
    return {static_cast<Derived*>(made), table};
  }
  bool escapes(const Operand& value) const { return host().escapes(compiler_, value.id) != 0; }
  std::string cache_folder() const { return host().cache_folder(compiler_); }

  uint32_t add_buffer(BufferSize bytes) {
    return host().add_buffer(compiler_, &buffer_sizes_.emplace_back(std::move(bytes)),
                             [](void* context, const Batch* batch) -> uint64_t {
                               return (*static_cast<BufferSize*>(context))(adopt(batch));
                             });
  }

  template <class Derived, class... Arguments>
  Derived& add_step(Arguments&&... arguments) {
    steps_.push_back(std::make_unique<Derived>(std::forward<Arguments>(arguments)...));
    return static_cast<Derived&>(*steps_.back());
  }
  const Step* last_step() const { return steps_.empty() ? nullptr : steps_.back().get(); }

  void hand_over_steps() const {
    for (const auto& step : steps_) {
      const auto count = static_cast<uint32_t>(step->buffers().size());
      const tensai_step abi{sizeof abi, count, step->buffers().data(), step.get(), prepare, run};
      host().add_step(compiler_, &abi);
    }
  }

 private:
  static const tensai_compiler_interface& host() {
    return *detail::host_service<tensai_compiler_interface>;
  }
  static tensai_status prepare(void* step, const Batch* batch, uint32_t* tasks, uint64_t* scratch) {
    return guarded([&] {
      const Work work = static_cast<Step*>(step)->prepare(adopt(batch));
      *tasks = static_cast<uint32_t>(work.tasks);
      *scratch = work.scratch_bytes;
    });
  }
  static tensai_status run(void* step, const Batch* batch, uint32_t task, void* scratch) {
    // A task can be too short to pay for a copy.
    if (batch->struct_size < sizeof(Batch)) {
      Batch whole = adopt(batch);
      whole.struct_size = sizeof whole;
      return run(step, &whole, task, scratch);
    }
    return guarded(
        [&] { static_cast<Step*>(step)->run(*batch, task, static_cast<std::byte*>(scratch)); });
  }

  tensai_compiler* compiler_;
  std::vector<std::unique_ptr<Step>> steps_;
  std::deque<BufferSize> buffer_sizes_;
};

struct DeviceInfo {
  const char* name;
  bool batch_invariant = false;
  size_t memory_bytes = 0;
  uint32_t kind = TENSAI_DEVICE_PLAIN;
  const char* revision = nullptr;
};

struct Layout {
  const char* name = "";
  size_t group_rows = 0;
  size_t group_bytes = 0;
};

// abi/backend.h states what each call must do.
class Device {
 public:
  virtual ~Device() = default;
  virtual DeviceInfo info() const = 0;
  virtual bool claims(const Node& node) const = 0;
  virtual Layout layout(const Node& /*node*/, const Operand& /*weight*/) const { return {}; }
  virtual void pack(const Operand& /*weight*/, const std::byte* /*rows*/, size_t /*row_count*/,
                    std::byte* /*packed*/) const {
    throw Error("this backend packs nothing");
  }
  virtual size_t page_bytes(const Node& /*node*/) const { return 0; }
  virtual std::unique_ptr<State> create_state(const Node& /*node*/, size_t /*capacity*/) {
    throw Error("this backend holds no state");
  }
  virtual void compile(std::span<const Node> nodes, Program& program) = 0;
};

using Devices = std::vector<std::unique_ptr<Device>>;

namespace detail {

inline Device& device(void* self) { return *static_cast<Device*>(self); }

inline tensai_device device_table(Device& source) {
  const DeviceInfo info = source.info();
  tensai_device table{sizeof table, info.batch_invariant, info.name, info.memory_bytes, &source};
  table.kind = info.kind;
  table.revision = info.revision;
  table.claims = [](void* self, const tensai_node* node) {
    uint32_t claimed = 0;
    guarded([&] { claimed = device(self).claims(Node::from_abi(adopt(node))); });
    return claimed;
  };
  table.layout = [](void* self, const tensai_node* node, const tensai_value* weight,
                    tensai_layout* out) {
    return guarded([&] {
      const Layout layout =
          device(self).layout(Node::from_abi(adopt(node)), Operand::from_abi(*weight));
      out->group_rows = static_cast<uint32_t>(layout.group_rows);
      out->group_bytes = layout.group_bytes;
      out->name = layout.name;
    });
  };
  table.pack = [](void* self, const tensai_value* weight, const void* rows, uint32_t count,
                  void* packed) {
    return guarded([&] {
      device(self).pack(Operand::from_abi(*weight), static_cast<const std::byte*>(rows), count,
                        static_cast<std::byte*>(packed));
    });
  };
  table.page_bytes = [](void* self, const tensai_node* node) {
    uint64_t bytes = 0;
    guarded([&] { bytes = device(self).page_bytes(Node::from_abi(adopt(node))); });
    return bytes;
  };
  table.create_state = [](void* self, const tensai_node* node, uint32_t capacity, void** out) {
    return guarded(
        [&] { *out = device(self).create_state(Node::from_abi(adopt(node)), capacity).release(); });
  };
  table.copy_page = [](void*, void* state, uint32_t from, uint32_t to) {
    return guarded([&] { static_cast<State*>(state)->copy_page(from, to); });
  };
  table.destroy_state = [](void*, void* state) { delete static_cast<State*>(state); };
  table.compile = [](void* self, tensai_compiler* compiler, const tensai_node* const* nodes,
                     uint64_t count, void** out) {
    return guarded([&] {
      std::vector<Node> region;
      for (const tensai_node* node : std::span(nodes, count)) {
        region.push_back(Node::from_abi(adopt(node)));
      }
      auto program = std::make_unique<Program>(compiler);
      device(self).compile(region, *program);
      program->hand_over_steps();
      *out = program.release();
    });
  };
  table.destroy_program = [](void*, void* program) { delete static_cast<Program*>(program); };
  return table;
}

struct DeviceList {
  Devices devices;
  std::deque<tensai_device> tables;
  std::vector<const tensai_device*> pointers;

  explicit DeviceList(Devices found) : devices(std::move(found)) {
    for (const auto& each : devices) pointers.push_back(&tables.emplace_back(device_table(*each)));
  }
};

template <Devices (*Find)()>
struct BackendKind {
  static tensai_status devices(const tensai_device* const** list, uint32_t* count) {
    return guarded([&] {
      static const DeviceList found(Find());
      *list = found.pointers.data();
      *count = static_cast<uint32_t>(found.pointers.size());
    });
  }

  using Service = tensai_compiler_interface;
  static constexpr auto kLastServiceField = &Service::cache_folder;
  static constexpr const char* kServiceId = TENSAI_COMPILER_ID;
  static constexpr const char* kId = TENSAI_BACKEND_ID;
  static constexpr tensai_backend_interface kInterface{sizeof(tensai_backend_interface), devices};
};

}  // namespace detail

// For a backend that is always exactly one device.
template <class Only>
Devices one_device() {
  Devices devices;
  devices.push_back(std::make_unique<Only>());
  return devices;
}

}  // namespace tensai

// Makes this library a backend plugin. `find_devices` is a `tensai::Devices()`.
#define TENSAI_BACKEND(find_devices)                   \
  extern "C" const tensai_plugin tensai_plugin_entry = \
      tensai::detail::plugin_entry<tensai::detail::BackendKind<(find_devices)>>()
