#include "host/core/scheduler/executable.hpp"

#include <deque>

#include "tensai/adopt.hpp"
#include "tensai/status.hpp"

struct tensai_compiler {
  const tensai::PackedWeights& weights;
  const tensai::States& states;
  tensai::Arena& arena;
  std::vector<tensai_step>& steps;
  std::vector<size_t> last_reader;  // by value id: a node's index
  std::filesystem::path cache_folder;
  size_t device = 0;
  size_t region_end = 0;
};

namespace tensai {
namespace {

void add_activations(const Graph& graph, Arena& arena) {
  std::vector<Operand> values(graph.value_count);
  for (const Node& node : graph.nodes) values[node.result.id] = node.result;
  for (const auto& [name, input] : graph.inputs) values[input.id] = input;
  for (const Operand& value : values) {
    const auto rows = value.kind == Kind::outputs ? &tensai_batch::outputs : &tensai_batch::rows;
    arena.add_buffer([rows, row_bytes = value.size() * sizeof(float)](const tensai_batch& batch) {
      return batch.*rows * row_bytes;
    });
  }
}

std::vector<size_t> find_last_readers(const Graph& graph) {
  std::vector<size_t> readers(graph.value_count);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const Operand* input : graph.nodes[index].inputs()) readers[input->id] = index;
  }
  readers[graph.output.id] = graph.nodes.size();
  for (const Operand& value : graph.exposed) readers[value.id] = graph.nodes.size();
  return readers;
}

// The activations that are given or made before a node, and read by it or after it.
std::vector<Operand> values_crossing(const Graph& graph, std::span<const size_t> last_reader,
                                     size_t cut) {
  std::vector<Operand> values;
  for (const auto& [name, input] : graph.inputs) {
    if (last_reader[input.id] >= cut) values.push_back(input);
  }
  for (const Node& node : std::span(graph.nodes).first(cut)) {
    const Operand& value = node.result;
    if (value.is_activation() && last_reader[value.id] >= cut) values.push_back(value);
  }
  return values;
}

uint32_t count(const auto& list) { return static_cast<uint32_t>(list.size()); }

std::shared_ptr<void> compile(const DeviceHandle& handle, std::span<const Node> region,
                              tensai_compiler& compiler) {
  const tensai_device* device = handle.table;
  std::deque<NodeView> views;
  std::vector<const tensai_node*> nodes;
  for (const Node& node : region) nodes.push_back(views.emplace_back(node).get());
  void* program = nullptr;
  std::unique_lock lock(mutex_of(device));
  handle.check_loading(
      device->compile(device->self, &compiler, nodes.data(), nodes.size(), &program));
  lock.unlock();
  return {program, [device](void* old) {
            const std::scoped_lock own(mutex_of(device));
            device->destroy_program(device->self, old);
          }};
}

}  // namespace

const tensai_compiler_interface& compiler_service() {
  static constexpr tensai_compiler_interface kService{
      .struct_size = sizeof kService,
      .weight = [](tensai_compiler* compiler,
                   uint32_t id) { return compiler->weights.find(id, compiler->device); },
      .state = [](tensai_compiler* compiler, uint32_t id,
                  uint32_t* table) { return compiler->states.find(id, table); },
      .escapes = [](tensai_compiler* compiler, uint32_t id) -> uint32_t {
        return compiler->last_reader.at(id) >= compiler->region_end;
      },
      .add_buffer =
          [](tensai_compiler* compiler, void* context,
             uint64_t (*bytes)(void*, const tensai_batch*)) {
            return compiler->arena.add_buffer(
                [=](const tensai_batch& batch) { return bytes(context, &batch); });
          },
      .add_step =
          [](tensai_compiler* compiler, const tensai_step* given) {
            const tensai_step step = adopt(given);
            for (const uint32_t buffer : std::span(step.buffers, step.buffer_count)) {
              compiler->arena.use(buffer, compiler->steps.size());
            }
            compiler->steps.push_back(step);
          },
      .cache_folder =
          [](tensai_compiler* compiler) {
            std::error_code unwritable;
            std::filesystem::create_directories(compiler->cache_folder, unwritable);
            return unwritable ? "" : compiler->cache_folder.c_str();
          }};
  return kService;
}

Executable::Executable(const Graph& graph, const Placement& placement, const PackedWeights& weights,
                       const States& states, NodeRange range)
    : output_id_(graph.output.id) {
  add_activations(graph, arena_);
  tensai_compiler compiler{
      weights, states, arena_, steps_, find_last_readers(graph), placement.cache.device_folder()};
  range.end = std::min(range.end, graph.nodes.size());
  arriving_ = values_crossing(graph, compiler.last_reader, range.begin);
  leaving_ = values_crossing(graph, compiler.last_reader, range.end);
  for (const Operand& value : arriving_) arena_.use(value.id, 0);
  const std::vector<size_t>& devices = placement.node_devices;
  for (size_t begin = range.begin; begin < range.end; begin = compiler.region_end) {
    compiler.device = devices[begin];
    size_t& end = compiler.region_end = begin;
    while (end < range.end && devices[end] == compiler.device) ++end;
    const DeviceHandle& device = placement.devices[compiler.device];
    if (device.has_own_memory()) device_mutexes_.insert(&mutex_of(device.table));
    programs_.push_back(
        compile(device, std::span(graph.nodes).subspan(begin, end - begin), compiler));
  }
  for (const Operand& value : leaving_) arena_.use(value.id, steps_.size());
  arena_.assign_slots();
  task_counts_.resize(steps_.size());
}

void Executable::run(const BatchArrays& arrays, ThreadPool& pool, WireReader* arriving) {
  std::vector<const uint32_t*> page_tables;
  page_tables.reserve(arrays.page_tables.size());
  for (const std::vector<uint32_t>& pages : arrays.page_tables) page_tables.push_back(pages.data());
  tensai_batch batch{.struct_size = sizeof batch,
                     .rows = count(arrays.tokens),
                     .outputs = count(arrays.output_rows),
                     .sequences = count(arrays.first_rows) - 1,
                     .threads = count(pool),
                     .tokens = arrays.tokens.data(),
                     .positions = arrays.positions.data(),
                     .row_sequence = arrays.row_sequence.data(),
                     .output_rows = arrays.output_rows.data(),
                     .first_rows = arrays.first_rows.data(),
                     .segments = arrays.segments.data(),
                     .page_tables = page_tables.data(),
                     .top = arrays.top,
                     .top_of = output_id_};
  std::vector<std::unique_lock<std::mutex>> locks;
  locks.reserve(device_mutexes_.size());
  for (std::mutex* mutex : device_mutexes_) locks.emplace_back(*mutex);
  uint64_t scratch_bytes = 0;
  for (size_t index = 0; index < steps_.size(); ++index) {
    uint64_t needed = 0;
    check(steps_[index].prepare(steps_[index].context, &batch, &task_counts_[index], &needed));
    scratch_bytes = std::max(scratch_bytes, needed);
  }
  batch.buffers = arena_.lay_out(batch, scratch_bytes);
  last_batch_ = batch;
  for (const Operand& value : arriving_) {
    if (arriving != nullptr) {
      arriving->raw(std::as_writable_bytes(rows_of(value)));
    } else {
      std::ranges::fill(rows_of(value), 0);
    }
  }
  for (const BatchArrays::Input& input : arrays.inputs) {
    if (arriving == nullptr)
      std::ranges::copy(input.values, static_cast<float*>(batch.buffers[input.id]) + input.offset);
  }
  pool.run(task_counts_, [&](size_t index, size_t task, size_t thread) {
    const tensai_step& step = steps_[index];
    check(step.run(step.context, &batch, static_cast<uint32_t>(task), arena_.scratch(thread)));
  });
}

void Executable::write_leaving(WireWriter& leaving) const {
  for (const Operand& value : leaving_) leaving.raw(std::as_bytes(rows_of(value)));
}

std::span<float> Executable::rows_of(const Operand& value) const {
  const size_t rows = value.kind == Kind::outputs ? last_batch_.outputs : last_batch_.rows;
  return {static_cast<float*>(last_batch_.buffers[value.id]), rows * value.size()};
}

}  // namespace tensai
