// A region's dispatches for one shape of batch, and the memory between them.
#pragma once

#include <array>
#include <cstring>

#include "resident.hpp"

namespace tensai::vulkan {

// All that recorded commands depend on. Positions and page numbers are read from buffers.
struct BatchShape {
  size_t rows;
  size_t outputs;
  size_t sequences;
  size_t pages;  // a power of two that no sequence exceeds
  size_t top;
  uint32_t top_of;

  static BatchShape of(const Batch& batch);
  size_t count(Kind kind) const { return kind == Kind::outputs ? outputs : rows; }
  auto operator<=>(const BatchShape&) const = default;
};

// Names a Storage.
using Slot = uint32_t;

// Memory that the host or one launch writes.
struct Storage {
  size_t bytes = 0;
  std::function<void(const Batch&, std::byte*)> fill;  // before each run
  const GpuPages* pages = nullptr;
  size_t offset = 0;  // in the workspace, unless it is a state's pages
};

struct Download {
  Slot slot;
  std::function<void(const Batch&, const std::byte*)> drain;  // after each run
  size_t offset = 0;                                          // in the staging buffer
};

// A shader's unused bindings repeat one that it uses.
struct Launch {
  Variant variant;
  std::vector<Slot> reads;
  std::vector<Slot> writes;
  Groups groups;
  double matmuls = 0;  // roughly; if not 0, the shader must not read its count of workgroups
  std::string detail;  // follows the shader's name in a profile
  std::array<std::byte, kParameterBytes> parameters{};
  size_t stage = 0;
};

struct Schedule {
  std::vector<Storage> storage;
  std::vector<Launch> launches;
  std::vector<Download> downloads;
  size_t upload_bytes = 0;  // at the start of both the workspace and the staging buffer
  size_t staging_bytes = 0;
  size_t workspace_bytes = 0;

  Slot add(Storage more) {
    storage.push_back(std::move(more));
    return static_cast<Slot>(storage.size() - 1);
  }

  // In any order.
  template <class Parameters>
  void launch(Launch more, const Parameters& parameters) {
    static_assert(sizeof parameters <= kParameterBytes);
    std::memcpy(more.parameters.data(), &parameters, sizeof parameters);
    if (element_count(more.groups) != 0) launches.push_back(std::move(more));
  }

  // Sorts the launches into as few stages as possible, with no dependence inside one, and lets
  // values share memory if their stages do not meet.
  void arrange();
};

}  // namespace tensai::vulkan
