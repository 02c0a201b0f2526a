#include "host/workbench/conformance/sketch.hpp"

#include <sys/mman.h>

#include <cstdio>
#include <cstring>
#include <memory>

#include "host/core/checkpoint/gguf_format.hpp"
#include "host/core/graph/builder.hpp"
#include "host/core/support/fail.hpp"
#include "host/workbench/quantize/gguf_writer.hpp"

namespace tensai::conformance {
namespace {

thread_local const Sketch::Describe* current = nullptr;

void describe_current(Model& model) {
  model.declare({"logits", (*current)(model)});
  model.declare({"context_length", 4096});
}

uint32_t type_id(std::string_view encoding) {
  using Type = std::pair<uint32_t, std::string_view>;
  return std::ranges::find(gguf::kTensorTypes, encoding, &Type::second)->first;
}

// From a file that exists only in memory, and goes with its mapping.
Checkpoint open_bytes(std::string_view bytes) {
  const int descriptor = memfd_create("sketch", MFD_CLOEXEC);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fdopen(descriptor, "w"), std::fclose);
  if (!file || std::fwrite(bytes.data(), bytes.size(), 1, file.get()) != 1 ||
      std::fflush(file.get()) != 0) {
    fail("cannot make a file in memory: {}", std::strerror(errno));
  }
  return Checkpoint::open(fmt::format("/proc/self/fd/{}", descriptor));
}

}  // namespace

void Sketch::add_bytes(const std::string& name, const Shape& shape, std::string_view encoding,
                       std::string bytes) {
  bytes.resize(round_up(bytes.size(), gguf::kDefaultAlignment));
  entries_.push_back({name, shape, encoding, std::move(bytes)});
}

void Sketch::add_floats(const std::string& name, const Shape& shape,
                        std::span<const float> values) {
  add_bytes(name, shape, "F32",
            {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

std::vector<float> Sketch::add_random(const std::string& name, const Shape& shape,
                                      float deviation) {
  std::vector<float> values(element_count(shape));
  std::normal_distribution<float> normal(0, deviation);
  for (float& value : values) value = normal(random);
  add_floats(name, shape, values);
  return values;
}

Value Sketch::weight(Model& model, const std::string& name) {
  return model.weight({name}, model.tensor_shape({name}));
}

Value Sketch::input(Model& model, const std::string& name, const Shape& shape) {
  const Value rows = embed(weight(model, name));
  return shape.empty() ? rows : reshape(rows, shape);
}

std::string Sketch::gguf() const {
  std::string out = "GGUF";
  const auto put = [&](const auto&... values) { (GgufMetadata::append(out, values), ...); };
  put(uint32_t{3}, uint64_t{entries_.size()}, uint64_t{1});
  put("general.architecture", static_cast<uint32_t>(gguf::ValueType::string), "sketch");
  std::string data;
  for (const Entry& entry : entries_) {
    put(entry.name, static_cast<uint32_t>(entry.shape.size()));
    for (size_t axis = entry.shape.size(); axis-- > 0;) put(uint64_t{entry.shape[axis]});
    put(type_id(entry.encoding), uint64_t{data.size()});
    data += entry.bytes;
  }
  out.resize(round_up(out.size(), gguf::kDefaultAlignment));
  return out + data;
}

Graph Sketch::graph(const Describe& describe, Precision precision) {
  if (!checkpoint_) checkpoint_ = open_bytes(gguf());
  current = &describe;
  detail::host_service<tensai_builder_interface> = &builder_service();
  return build_graph(detail::FamilyKind<describe_current>::kInterface, *checkpoint_, {precision});
}

}  // namespace tensai::conformance
