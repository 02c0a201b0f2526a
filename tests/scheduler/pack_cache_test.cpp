#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <future>

#include "tests/runtime/models.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class PackCache : public testing::Test {
 protected:
  struct Start {
    std::vector<float> logits;
    std::string told;
  };

  PackCache() { fs::copy(fixture("wide/Q4_K_M.gguf"), model_); }

  static Start start(const fs::path& model, const PackCacheOptions& cache, PlanOptions plan = {}) {
    Start result;
    plan.cache = cache;
    plan.cache.detail = [&](std::string_view line) { result.told = line; };
    auto loaded = std::make_unique<LoadedModel>(model, plan, EngineOptions{.threads = 1});
    result.logits = all_logits(loaded->engine, std::vector<Token>{5, 6, 7});
    loaded.reset();  // waits for the writer
    return result;
  }

  // The logits must be those of a start without the cache. Returns what the cache did.
  std::string check(const fs::path& model, const PlanOptions& plan = {}) const {
    const Start cached = start(model, options_, plan);
    EXPECT_TRUE(same_bits(cached.logits, start(model, {}, plan).logits));
    return cached.told;
  }
  std::string check() const { return check(model_); }

  std::vector<fs::path> entries() const { return packed_files(options_.folder); }

  TempDir home_;
  fs::path model_ = home_ / "my modèl.gguf";
  PackCacheOptions options_{.folder = home_ / "cache", .least_bytes = 1};
};

TEST_F(PackCache, TheSecondStartMapsWhatTheFirstWrote) {
  EXPECT_THAT(check(), HasSubstr("wrote"));
  EXPECT_THAT(check(), HasSubstr("mapped"));
  fs::create_symlink(model_, home_ / "link.gguf");
  EXPECT_THAT(check(home_ / "link.gguf"), HasSubstr("mapped"));
}

TEST_F(PackCache, EachPrecisionHasItsOwnEntry) {
  for (const char* outcome : {"wrote", "mapped"}) {
    for (const Precision precision : {Precision::q8, Precision::q4}) {
      EXPECT_THAT(check(fixture("wide"), {.precision = precision}), HasSubstr(outcome));
      EXPECT_THAT(check(model_, {.precision = precision, .requantize = true}), HasSubstr(outcome));
    }
  }
  EXPECT_THAT(entries(), SizeIs(4));
  EXPECT_THAT(packed_files(options_.folder, model_), SizeIs(2));
}

TEST_F(PackCache, FloatsAndSmallModelsAreNotKept) {
  check(model_, {.precision = Precision::f32});
  options_ = {.folder = options_.folder};
  check();
  EXPECT_FALSE(fs::exists(options_.folder));
}

TEST_F(PackCache, AChangedFileIsPackedAgainThoughItsSizeAndDateAreKept) {
  const Start before = start(model_, options_);
  const auto date = fs::last_write_time(model_);
  std::string bytes = read_file(model_);
  bytes[bytes.size() / 2] ^= 0x11;
  write_file(model_, bytes);
  fs::last_write_time(model_, date);
  EXPECT_THAT(check(), HasSubstr("wrote"));
  EXPECT_FALSE(same_bits(before.logits, start(model_, options_).logits));
  EXPECT_THAT(entries(), SizeIs(1));
}

TEST_F(PackCache, AnEntryOfTheWrongLengthIsReplaced) {
  check();
  const size_t size = fs::file_size(entries()[0]);
  for (const size_t wrong : {size_t{0}, size / 2, size - 1, size + 1}) {
    fs::resize_file(entries()[0], wrong);
    EXPECT_THAT(check(), HasSubstr("wrote"));
  }
}

TEST_F(PackCache, AnEntryWithOneWrongBitIsReplacedThoughItsDateIsKept) {
  check();
  const size_t size = fs::file_size(entries()[0]);
  for (const size_t place : {size_t{0}, size / 2, size - 1}) {
    const auto date = fs::last_write_time(entries()[0]);
    std::string bytes = read_file(entries()[0]);
    bytes[place] ^= 1;
    write_file(entries()[0], bytes);
    fs::last_write_time(entries()[0], date);
    EXPECT_THAT(check(), HasSubstr("wrote")) << place;
  }
}

TEST_F(PackCache, TheChecksumCoversEveryPiece) {
  const std::string bytes((5 << 20) + 3, 'a');
  const PackCacheEntry entry(options_, {model_, "", ""});
  entry.write(std::as_bytes(std::span(bytes)));
  ThreadPool two(2);
  EXPECT_TRUE(entry.map(bytes.size(), two));
  for (const size_t place : {size_t{2} << 20, bytes.size() - 1}) {
    const std::string whole = read_file(entries()[0]);
    write_file(entries()[0], std::string(whole).replace(place, 1, "b"));
    EXPECT_FALSE(entry.map(bytes.size(), two)) << place;
    write_file(entries()[0], whole);
  }
}

TEST_F(PackCache, AnEntryThatIsWrittenToInUseFailsTheStep) {
  check();
  LoadedModel loaded(model_, {.cache = options_}, {.threads = 1});
  const std::vector<Token> tokens{5, 6, 7};
  EXPECT_THAT(check(), HasSubstr("mapped")) << "which is no change";
  all_logits(loaded.engine, tokens);
  write_file(entries()[0], std::string(fs::file_size(entries()[0]), 'x'));
  EXPECT_THAT(error_of([&] { all_logits(loaded.engine, tokens); }), HasSubstr("was changed"));
}

TEST_F(PackCache, OnlyItsOwnerCanReadIt) {
  fs::create_directory(options_.folder);
  fs::permissions(options_.folder, fs::perms::all);
  check();
  EXPECT_EQ(fs::status(options_.folder).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(entries()[0]).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(PackCache, AFolderThatCannotBeWrittenOnlyCostsTime) {
  options_.folder = model_ / "below a file";
  EXPECT_THAT(check(), HasSubstr("nothing was written"));
}

TEST_F(PackCache, AKillOrAFullDiskLeavesNoEntry) {
  const auto start_with_little_room = [&](sighandler_t on_overflow) {
    const rlimit none{};
    const rlimit little{4096, 4096};
    setrlimit(RLIMIT_CORE, &none);
    setrlimit(RLIMIT_FSIZE, &little);
    std::signal(SIGXFSZ, on_overflow);
    std::_Exit(start(model_, options_).told.ends_with("File too large") ? 0 : 1);
  };
  EXPECT_EXIT(start_with_little_room(SIG_IGN), testing::ExitedWithCode(0), "");
  EXPECT_EQ(std::distance(fs::directory_iterator(options_.folder), {}), 1) << "only the lock";
  EXPECT_EXIT(start_with_little_room(SIG_DFL), testing::KilledBySignal(SIGXFSZ), "");
  EXPECT_THAT(entries(), IsEmpty());
  write_file(options_.folder / "tensai-1-2.partial", "as a kill leaves it on NFS");
  EXPECT_THAT(check(), HasSubstr("wrote"));
  EXPECT_EQ(std::distance(fs::directory_iterator(options_.folder), {}), 2);
}

TEST_F(PackCache, WritersAtOnceNeverMixTheirBytes) {
  const auto race = [&](char fill) {
    const std::string bytes(1 << 18, fill);
    const PackCacheEntry entry(options_, {model_, "one variant", {fill}});
    ThreadPool pool(1);
    size_t whole = 0;
    while (whole < 10) {
      entry.write(std::as_bytes(std::span(bytes)));
      if (const auto mapped = entry.map(bytes.size(), pool)) {
        EXPECT_TRUE(mapped->text().starts_with(bytes));
        ++whole;
      }
    }
  };
  auto other = std::async(std::launch::async, race, 'a');
  race('b');
  other.get();
}

TEST_F(PackCache, TheEntryUsedLongestAgoMakesRoom) {
  const std::vector<std::byte> bytes(1000);
  options_.most_bytes = 2500;
  const auto entry = [&](const char* name) { return PackCacheEntry(options_, {model_, name, ""}); };
  ThreadPool pool(1);
  entry("first").write(bytes);
  entry("second").write(bytes);
  EXPECT_TRUE(entry("first").map(1000, pool));
  entry("third").write(bytes);
  entry("too large").write(std::vector<std::byte>(2500));
  EXPECT_TRUE(entry("first").map(1000, pool));
  EXPECT_TRUE(entry("third").map(1000, pool));
  EXPECT_THAT(entries(), SizeIs(2));
}

}  // namespace
}  // namespace tensai::test
