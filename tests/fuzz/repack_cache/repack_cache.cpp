// An entry of the repack cache, damaged as the input says, and then a start of its model.
#include "tests/fuzz/target.hpp"
#include "tests/runtime/models.hpp"
#include "tests/support/files.hpp"

namespace tensai::fuzz {
namespace {

namespace fs = std::filesystem;

// The input's first bytes. The others are written over the entry.
struct Damage {
  uint8_t model;
  uint8_t backend;
  uint8_t keeps_date;  // in the lowest bit, as when the disk itself does the damage
  uint8_t copies;      // further ones of the bytes
  uint32_t from_end;
  int32_t growth;
};

struct Subject {
  test::TempDir home;
  PlanOptions plan;
  Checkpoint checkpoint;
  std::vector<float> logits;
  fs::path entry;
  std::string bytes;
  fs::file_time_type date;
  bool was_mapped = false;

  Subject(const char* model, const std::string& backend)
      : plan{.precision = Precision::q4, .backends = {backend}},
        checkpoint(Checkpoint::open(test::fixture(model))) {
    plan.cache = {.folder = home.path(), .least_bytes = 1, .detail = [this](std::string_view line) {
                    was_mapped = line.starts_with("repack cache: mapped");
                  }};
    logits = start();
    entry = packed_files(home.path()).at(0);
    bytes = test::read_file(entry);
    date = fs::last_write_time(entry);
    plan.cache.most_bytes = 0;  // syncing a new entry would take most of the time
  }

  std::vector<float> start() const {
    Engine engine(make_plan(checkpoint, test::built_plugins(), plan),
                  {.threads = 1, .state_bytes = 1 << 20});
    return test::all_logits(engine, std::vector<Token>{5, 6, 7}, 2);
  }
};

Subject& subject_of(const Damage& damage) {
  constexpr std::array kModels{"wide/Q4_K_M.gguf", "qwen3_5-moe", "gpt-oss-mxfp4"};
  static const std::vector<std::string> backends = [] {
    std::vector<std::string> usable;
    for (const Plugin& plugin : test::built_plugins().plugins()) {
      if (plugin.reason.empty() &&
          std::ranges::count(test::kCpuBackends, plugin.manifest.name) != 0) {
        usable.push_back(plugin.manifest.name);
      }
    }
    return usable;
  }();
  static std::map<std::pair<size_t, size_t>, Subject> subjects;
  const size_t model = damage.model % kModels.size();
  const size_t backend = damage.backend % backends.size();
  return subjects.try_emplace({model, backend}, kModels[model], backends[backend]).first->second;
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (uint8_t index = 0; index < 12; ++index) {
    const Damage damage{.model = index,
                        .backend = index,
                        .keeps_date = static_cast<uint8_t>(index % 5 != 0),
                        .copies = static_cast<uint8_t>(index * 23),
                        .from_end = 20U << index,
                        .growth = index == 4 ? -9 : 0};
    all.push_back(std::string(reinterpret_cast<const char*>(&damage), sizeof damage) +
                  std::string(16, index % 2 == 0 ? '\x7f' : '\xff'));
  }
  return all;
}

void exercise(std::string_view input) {
  if (input.size() < sizeof(Damage)) return;
  Damage damage{};
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&damage), sizeof damage));
  Subject& subject = subject_of(damage);

  const size_t size = subject.bytes.size();
  std::string damaged = subject.bytes;
  const size_t first = size - damage.from_end % (size + 1);
  for (size_t done = 0; done < input.size() * (damage.copies + 1) && first + done < size; ++done) {
    damaged[first + done] = input[done % input.size()];
  }
  damaged.resize(size + damage.growth % static_cast<int64_t>(size + 1));
  fs::remove(subject.entry);  // ext4 waits for the disk when a file is overwritten
  test::write_file(subject.entry, damaged);
  const bool keeps_date = damage.keeps_date % 2 != 0;
  if (keeps_date) fs::last_write_time(subject.entry, subject.date);

  const std::vector<float> logits = subject.start();
  require(subject.was_mapped == (damaged == subject.bytes), "an entry is used only if it is whole");
  require(logits == subject.logits, "no damage changes the logits");
}

}  // namespace tensai::fuzz
