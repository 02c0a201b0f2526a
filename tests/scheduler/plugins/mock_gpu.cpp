// cpu-generic, dressed up as the GPUs that MOCK_GPUS lists: "NAME KIND BYTES FAULT" for each. It
// appends what it is asked for to the file MOCK_LOG.
#include <dlfcn.h>

#include <cstdlib>
#include <deque>
#include <fstream>
#include <map>

#include "tensai/abi/backend.h"
#include "tensai/node.hpp"
#include "tensai/status.hpp"

namespace {

using namespace tensai;

struct MockGpu {
  std::string name;
  std::string fault;
  tensai_device table;
  size_t steps = 0;
};

const tensai_compiler_interface* service;
const tensai_device* cpu;
std::deque<MockGpu> gpus;
std::vector<const tensai_device*> tables;

MockGpu& gpu_of(void* self) { return *static_cast<MockGpu*>(self); }

void note(void* self, const auto&... words) {
  std::ofstream(std::getenv("MOCK_LOG"), std::ios::app)
      << text(gpu_of(self).name, " ", words..., "\n");
}

// Calls cpu-generic's function in place of a mock's.
template <auto Member, class... Arguments>
auto forward(void* /*self*/, Arguments... arguments) {
  return (cpu->*Member)(cpu->self, arguments...);
}

tensai_status prepare(void* self, const tensai_batch* batch, uint32_t* tasks, uint64_t* scratch) {
  *tasks = 0;
  *scratch = 0;
  note(self, "top ", batch->top);
  constexpr size_t kLastStep = 5;
  const bool lost = gpu_of(self).fault == "lost" && ++gpu_of(self).steps == kLastStep;
  return {lost ? TENSAI_DEVICE_LOST : 0, "the mock was unplugged"};
}

tensai_status compile(void* self, tensai_compiler* compiler, const tensai_node* const* nodes,
                      uint64_t count, void** program) {
  const std::string& fault = gpu_of(self).fault;
  if (fault == "full" || (fault == "holds-one-layer" && nodes[count - 1]->layer > 0)) {
    return {TENSAI_FAILED, "out of device memory"};
  }
  note(self, "folder ", service->cache_folder(compiler));
  const tensai_step watcher{.struct_size = sizeof watcher, .context = self, .prepare = prepare};
  service->add_step(compiler, &watcher);
  return cpu->compile(cpu->self, compiler, nodes, count, program);
}

tensai_status pack(void* self, const tensai_value* weight, const void* rows, uint32_t count,
                   void* packed) {
  if (gpu_of(self).fault == text("drops-", weight->encoding)) return {};
  return cpu->pack(cpu->self, weight, rows, count, packed);
}

tensai_status create_state(void* self, const tensai_node* node, uint32_t capacity, void** out) {
  note(self, "state ", capacity * cpu->page_bytes(cpu->self, node));
  return cpu->create_state(cpu->self, node, capacity, out);
}

tensai_status list_devices(const tensai_device* const** list, uint32_t* count) {
  *list = tables.data();
  *count = static_cast<uint32_t>(tables.size());
  return {};
}

void dress_up() {
  const std::map<std::string, uint64_t> kinds = {{"discrete", TENSAI_DEVICE_DISCRETE_GPU},
                                                 {"shared", TENSAI_DEVICE_SHARED_GPU},
                                                 {"software", TENSAI_DEVICE_SOFTWARE_GPU}};
  std::istringstream list(std::getenv("MOCK_GPUS"));
  std::string kind;
  for (MockGpu read{}; list >> read.name >> kind >> read.table.memory_bytes >> read.fault;) {
    MockGpu& gpu = gpus.emplace_back(read);
    gpu.table = {.struct_size = sizeof gpu.table,
                 .name = gpu.name.c_str(),
                 .memory_bytes = read.table.memory_bytes,
                 .self = &gpu,
                 .claims = forward<&tensai_device::claims>,
                 .layout = forward<&tensai_device::layout>,
                 .pack = pack,
                 .page_bytes = forward<&tensai_device::page_bytes>,
                 .create_state = create_state,
                 .copy_page = forward<&tensai_device::copy_page>,
                 .destroy_state = forward<&tensai_device::destroy_state>,
                 .compile = compile,
                 .destroy_program = forward<&tensai_device::destroy_program>,
                 .kind = kinds.at(kind),
                 .revision = std::getenv("MOCK_REVISION")};
    tables.push_back(&gpu.table);
  }
}

tensai_status init(const tensai_host* host) {
  return guarded([&] {
    if (cpu != nullptr) return;
    service = static_cast<decltype(service)>(host->get_interface(TENSAI_COMPILER_ID));
    const auto* generic =
        static_cast<tensai_plugin*>(dlsym(dlopen(CPU_GENERIC, RTLD_NOW), "tensai_plugin_entry"));
    check(generic->init(host));
    const tensai_device* const* list = nullptr;
    uint32_t count = 0;
    check(static_cast<const tensai_backend_interface*>(generic->get_interface(TENSAI_BACKEND_ID))
              ->devices(&list, &count));
    cpu = list[0];
    dress_up();
  });
}

constexpr tensai_backend_interface kBackend{sizeof kBackend, list_devices};

}  // namespace

extern "C" const tensai_plugin tensai_plugin_entry = {
    sizeof(tensai_plugin), TENSAI_ABI_MAJOR, TENSAI_ABI_MINOR, init,
    [](const char* id) -> const void* {
      return std::string_view(id) == TENSAI_BACKEND_ID ? &kBackend : nullptr;
    }};
