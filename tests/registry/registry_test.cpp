#include <gmock/gmock.h>
#include <sys/stat.h>

#include "tests/runtime/models.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> names_of(const std::vector<Plugin*>& plugins) {
  std::vector<std::string> names;
  names.reserve(plugins.size());
  for (const Plugin* plugin : plugins) names.push_back(plugin->manifest.name);
  return names;
}

class Discovery : public testing::Test {
 protected:
  // A copy of the plugin that aborts when loaded, with part of its manifest overwritten.
  void add_altered(std::string_view from, std::string_view to) {
    std::string bytes = read_file(FAULTY_DIR "/aborts.so");
    bytes.replace(bytes.find(from), from.size(),
                  std::string(to) + std::string(from.size() - to.size(), ' '));
    write_file(folder / "altered.so", bytes);
  }
  Registry scan(std::vector<fs::path> folders = {}) {
    folders.insert(folders.begin(), folder.path());
    return {folders, host_services()};
  }
  std::string only_reason() {
    Registry registry = scan();
    EXPECT_FALSE(registry.open(registry.plugins()[0]));
    return registry.plugins()[0].reason;
  }

  TempDir folder;
};

TEST_F(Discovery, AnotherAbiIsSkippedWithoutLoading) {
  add_altered(text("\"abi\": [", TENSAI_ABI_MAJOR), "\"abi\": [7");
  EXPECT_THAT(only_reason(), HasSubstr("was built for ABI 7."));
  const std::vector<std::string> named = {"aborts"};
  EXPECT_THAT(error_of([&] { scan().backends(named); }),
              HasSubstr("altered.so was built for ABI 7."));
}

TEST_F(Discovery, AMissingCpuFeatureIsSkippedWithoutLoading) {
  add_altered(R"("architectures": ["placeholder"], "cpu_features": [])",
              R"("cpu_features": ["avx4096"])");
  EXPECT_EQ(only_reason(), "needs avx4096, which this CPU lacks");
}

TEST_F(Discovery, JunkIsSkipped) {
  add_altered("\"kind\"", "kind");
  EXPECT_THAT(only_reason(), HasSubstr("broken manifest"));
  add_altered(TENSAI_MANIFEST_SECTION, ".other");
  EXPECT_THAT(only_reason(), HasSubstr("no manifest"));
  for (const std::string& junk :
       {std::string(), std::string(5000, 'x'), read_file(FAULTY_DIR "/aborts.so").substr(0, 900)}) {
    write_file(folder / "altered.so", junk);
    EXPECT_THAT(only_reason(), HasSubstr("not a 64-bit shared library"));
  }
}

TEST_F(Discovery, APipeIsNotWaitedFor) {
  ASSERT_EQ(mkfifo((folder / "pipe.so").c_str(), 0600), 0);
  EXPECT_TRUE(scan().plugins().empty());
}

TEST_F(Discovery, AFamilyThatCannotStartSaysWhy) {
  Registry registry = scan({FAULTY_DIR});
  EXPECT_THAT(error_of([&] { registry.family_for("stubborn"); }),
              HasSubstr("could not start: no oracle here"));
}

TEST_F(Discovery, ADroppedInFileHidesTheInstalledOne) {
  const fs::path installed = built_plugins().family_for("qwen3").path;
  fs::copy(installed, folder / "mine.so");
  Registry registry = scan({installed.parent_path()});
  EXPECT_EQ(registry.family_for("qwen3").path, folder / "mine.so");
  EXPECT_THAT(std::ranges::find(registry.plugins(), installed, &Plugin::path)->reason,
              HasSubstr("hidden by"));
}

TEST_F(Discovery, OnlyThePluginsThatAModelNeedsAreOpened) {
  Registry registry = scan({built_plugins().plugins()[0].path.parent_path()});
  const Checkpoint checkpoint = Checkpoint::open(fixture("wide"));
  const Plan plan = make_plan(checkpoint, registry, {.backends = {"cpu-generic"}});
  std::vector<Plugin*> opened;
  for (Plugin& plugin : registry.plugins()) {
    if (plugin.interface != nullptr) opened.push_back(&plugin);
  }
  EXPECT_THAT(names_of(opened), ElementsAre("cpu-generic", "llama"));
}

TEST(Order, IsByRankOrByNameWithGenericLast) {
  const std::vector<Plugin*> all = built_plugins().backends({});
  EXPECT_TRUE(std::ranges::is_sorted(all, std::greater(),
                                     [](const Plugin* plugin) { return plugin->manifest.rank; }));
  const auto last_in_use =
      std::ranges::find(all, 0, [](const Plugin* plugin) { return plugin->manifest.rank; });
  ASSERT_NE(last_in_use, all.end());
  EXPECT_EQ((*last_in_use)->manifest.name, "cpu-generic");
  std::vector<std::string> named = {"blas", "blas"};
  EXPECT_THAT(names_of(built_plugins().backends(named)), ElementsAre("blas", "cpu-generic"));
  named = {"abacus"};
  EXPECT_THAT(error_of([&] { built_plugins().backends(named); }), HasSubstr("no backend 'abacus'"));
}

TEST_F(Discovery, DeviceFilesAreGlobs) {
  const Manifest manifest{.device_files = {"/absent", folder / "card*"}};
  EXPECT_FALSE(has_device_files(manifest));
  write_file(folder / "card0", "");
  EXPECT_TRUE(has_device_files(manifest));
  EXPECT_TRUE(has_device_files({}));
}

TEST(Folders, NeverIncludeTheWorkingDirectoryUnasked) {
  const TempDir first;
  setenv("TENSAI_PLUGIN_PATH", ":.:relative:/opt/one::/opt/two", 1);
  setenv("XDG_DATA_HOME", "/data", 1);
  const std::vector<fs::path> folders = plugin_folders({&first.path(), 1});
  EXPECT_THAT(folders, ElementsAre(first.path(), "/opt/one", "/opt/two", "/data/tensai/plugins",
                                   testing::_));
  const fs::path missing = first / "missing";
  EXPECT_THAT(error_of([&] { plugin_folders({&missing, 1}); }), HasSubstr("does not exist"));
}

}  // namespace
}  // namespace tensai::test
