// Faults of the network, the server and the disk.
#include <sys/resource.h>

#include <csignal>
#include <future>

#include "tests/hub/hub_fixture.hpp"

namespace tensai::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr char kWeights[] = "model.safetensors";
constexpr char kWhole[] = "bytes=0-";

bool starts_the_file(const MockReply& reply) {
  return reply.headers.at("Content-Range").starts_with("bytes 0-");
}

void drop_half(MockReply& reply) { reply.cut_at = reply.body.size() / 2; }

// Starts with half of the weights left by an earlier run.
class Resume : public Hub {
 protected:
  Resume() {
    spoil(kWeights, 2,
          [](MockReply& reply) { (starts_the_file(reply) ? drop_half : refuse)(reply); });
    EXPECT_THAT(error(), HasSubstr("HTTP 400"));
    EXPECT_FALSE(exists(folder_ / kWeights));
    hub_.fault = {};
    ranges();
  }
};

TEST_F(Resume, AsksOnlyForTheRest) {
  std::vector<DownloadProgress> reports;
  options_.progress = [&](const DownloadProgress& progress) { reports.push_back(progress); };
  EXPECT_EQ(contents(resolve()), files_);
  EXPECT_THAT(ranges(), ElementsAre("bytes=50000-"));
  ASSERT_GE(reports.size(), 2);
  EXPECT_GT(reports.front().received, 50'000);
  EXPECT_FALSE(reports.front().finished);
  EXPECT_THAT(reports.back(),
              testing::FieldsAre(testing::_, 100'000, 100'000, true, testing::SizeIs(64)));
}

TEST_F(Resume, StartsOverWhenTheFileHasChanged) {
  files_[kWeights] = counting(7);
  hub_.commit(files_);
  EXPECT_EQ(contents(resolve()), files_);
  EXPECT_THAT(ranges(), ElementsAre(kWhole));
}

TEST_F(Resume, TakesTheWholeFileInAnswerToARange) {
  spoil(kWeights, 1, [&](MockReply& reply) { reply = {.body = files_[kWeights]}; });
  EXPECT_EQ(contents(resolve()), files_);
  EXPECT_THAT(ranges(), ElementsAre("bytes=50000-"));
}

TEST_F(Resume, StartsOverWhenTheRangeIsRefused) {
  spoil(kWeights, 1, [](MockReply& reply) { reply = {.status = 416}; });
  EXPECT_EQ(contents(resolve()), files_);
  EXPECT_THAT(ranges(), ElementsAre("bytes=50000-", kWhole));
}

TEST_F(Resume, StartsOverWhenTheKeptBytesAreDamaged) {
  write_file(folder_ / "model.safetensors.tmp", std::string(50'000, 'x'));
  EXPECT_EQ(contents(resolve()), files_);
  EXPECT_THAT(ranges(), ElementsAre("bytes=50000-", kWhole));
}

TEST_F(Resume, OnlyRenamesAFileThatHadArrived) {
  write_file(folder_ / "model.safetensors.tmp", files_[kWeights]);
  EXPECT_EQ(contents(resolve()), files_);
  EXPECT_THAT(ranges(), IsEmpty());
}

TEST_F(Hub, NeverJoinsBytesOfAnotherRangeOrVersion) {
  for (const auto& [header, value] : {std::pair{"Content-Range", "bytes 0-6/14"},
                                      {"Content-Range", "bytes 7-13/15"},
                                      {"ETag", "\"other\""}}) {
    remove_all(folder_);
    spoil("tokenizer.json", 2, [header, value](MockReply& reply) {
      if (starts_the_file(reply)) return drop_half(reply);
      reply.headers[header] = value;
      reply.body = "xxxxxxx";
    });
    EXPECT_EQ(contents(resolve()), files_) << value;
  }
}

TEST_F(Hub, StartsOverWhenAMirrorWithoutCommitsReplacesTheFile) {
  hub_.fault = [&, replaced = false](const MockRequest& request, MockReply& reply) mutable {
    reply.headers.erase("X-Repo-Commit");
    if (!request.path.starts_with("/storage") || std::exchange(replaced, true)) return;
    drop_half(reply);
    files_[kWeights] = counting(7);
    hub_.commit(files_);
  };
  const auto downloaded = contents(resolve());
  EXPECT_EQ(downloaded, files_);
  EXPECT_THAT(ranges(), ElementsAre(kWhole, kWhole));
}

TEST_F(Hub, KeepsGoingWhileEachAttemptGainsGround) {
  spoil(kWeights, 7, drop_half);
  EXPECT_EQ(contents(resolve()), files_);
  EXPECT_EQ(pauses_, std::vector<int64_t>(7, 1));
}

TEST_F(Hub, ResumesAfterAStall) {
  options_.stall_timeout = std::chrono::seconds(1);
  spoil(kWeights, 1, [](MockReply& reply) {
    reply.cut_at = 1;
    reply.stall = true;
  });
  EXPECT_EQ(contents(resolve()), files_);
  EXPECT_THAT(ranges(), testing::Contains("bytes=1-"));
}

TEST_F(Hub, RefusesAWrongChecksum) {
  spoil(kWeights, 1, [](MockReply& reply) { reply.body[99] ^= 1; });
  EXPECT_THAT(error(), HasSubstr("model.safetensors arrived damaged"));
  EXPECT_FALSE(exists(folder_ / kWeights));
  EXPECT_EQ(contents(resolve()), files_);
}

TEST_F(Hub, RefusesASmallFileThatIsNotItsGitObject) {
  for (const char* name : {"config.json", "tokenizer.json", "tokenizer_config.json"}) {
    remove_all(folder_);
    spoil(name, 1, [](MockReply& reply) { reply.body[1] ^= 1; });
    EXPECT_THAT(error(), AllOf(HasSubstr(name), HasSubstr("arrived damaged: its Git SHA-1")));
    EXPECT_EQ(contents(resolve()), files_);
  }
}

TEST_F(Hub, RefusesAnotherLengthThanAnnounced) {
  spoil("tokenizer.json", 9, [](MockReply& reply) { reply.body += "more"; });
  EXPECT_THAT(error(), HasSubstr("more than the 14 bytes"));
  spoil("tokenizer.json", 9, [](MockReply& reply) { reply = {.body = "{}"}; });
  EXPECT_THAT(error(), HasSubstr("2 of 14 bytes"));
}

TEST_F(Hub, RetriesServerErrorsWithAWideningPause) {
  spoil(kWeights, 9, [](MockReply& reply) { reply = {.status = 503, .body = "busy"}; });
  EXPECT_THAT(error(), HasSubstr("org/repo/model.safetensors after 5 attempts: HTTP 503"));
  EXPECT_THAT(pauses_, ElementsAre(1, 2, 4, 8));
  EXPECT_EQ(contents(resolve()), files_);
}

TEST_F(Hub, WaitsAsLongAsARateLimitAsks) {
  spoil(kWeights, 1,
        [](MockReply& reply) { reply = {.status = 429, .headers = {{"Retry-After", "20"}}}; });
  EXPECT_EQ(contents(resolve()), files_);
  EXPECT_THAT(pauses_, ElementsAre(20));
}

TEST_F(Hub, WaitsUntilTheHubsQuotaIsRenewed) {
  for (const char* limit : {R"("resolvers";r=0;t=217)", R"("api";r=9;t=5, "resolvers";r=0;t=42)"}) {
    remove_all(folder_);
    spoil(kWeights, 1,
          [&](MockReply& reply) { reply = {.status = 429, .headers = {{"RateLimit", limit}}}; });
    EXPECT_EQ(contents(resolve()), files_);
  }
  EXPECT_THAT(pauses_, ElementsAre(217, 42));
}

TEST_F(Hub, DoesNotTakeAFailureForAnAbsentFile) {
  hub_.fault = [](const MockRequest& request, MockReply& reply) {
    if (request.path.ends_with("chat_template.jinja")) reply = {.status = 500};
  };
  EXPECT_THAT(error(), HasSubstr("chat_template.jinja after 5 attempts"));
}

TEST_F(Hub, DoesNotRetryAMissingFile) {
  EXPECT_THAT(error("org/repo/other.gguf"), HasSubstr("no other.gguf in org/repo (HTTP 404)"));
  EXPECT_EQ(hub_.site.take_requests().size(), 2);  // the other asks for the list of files
  EXPECT_FALSE(exists(options_.cache));
}

TEST_F(Hub, SaysWhetherTheTokenOrTheLicenceIsMissing) {
  EXPECT_THAT(error("org/typo"), AllOf(HasSubstr("misspelled"), HasSubstr("no token")));
  int status = 401;
  hub_.fault = [&](const MockRequest&, MockReply& reply) {
    reply = {.status = status, .headers = {{"X-Error-Code", "GatedRepo"}}};
  };
  EXPECT_THAT(error(), AllOf(HasSubstr("is gated"), HasSubstr("no token"), HasSubstr("HF_TOKEN")));
  options_.token = "hf_secret";
  EXPECT_THAT(error(), AllOf(HasSubstr("did not accept the token"), Not(HasSubstr("hf_secret"))));
  status = 403;
  EXPECT_THAT(error(), HasSubstr("accept its licence at https://huggingface.co/org/repo"));
  EXPECT_THAT(pauses_, IsEmpty());
}

TEST_F(Hub, SendsTheTokenToTheEndpointAlone) {
  options_.token = "hf_secret";
  hub_.fault = [](const MockRequest& request, MockReply& reply) {
    if (!request.path.starts_with("/org/renamed/")) return;
    reply = {.status = 307, .headers = {{"Location", "/org/repo" + request.path.substr(12)}}};
  };
  EXPECT_EQ(contents(resolve("org/renamed")), files_);
  for (const MockRequest& request : hub_.site.take_requests()) {
    EXPECT_EQ(request.header("Authorization"), "Bearer hf_secret") << request.path;
  }
  const auto elsewhere = hub_.storage.take_requests();
  ASSERT_EQ(elsewhere.size(), 1);
  EXPECT_EQ(elsewhere[0].header("Authorization"), "");
}

TEST_F(Hub, RefusesATokenOrEndpointThatCannotBeRight) {
  options_.token = "hf_one\r\nhf_two";
  EXPECT_THAT(error(), HasSubstr("unprintable"));
  options_.endpoint = hub_.site.url().substr(sizeof "http://" - 1);
  EXPECT_THAT(error(), HasSubstr("HF_ENDPOINT"));
  EXPECT_THAT(hub_.site.take_requests(), IsEmpty());
}

TEST_F(Hub, AsksTheHubAgainWhenASignedUrlHasExpired) {
  spoil(kWeights, 1, [](MockReply& reply) { reply = {.status = 403}; });
  EXPECT_EQ(contents(resolve()), files_);
  EXPECT_THAT(pauses_, ElementsAre(1));
}

TEST_F(Hub, RefusesEndlessRedirectsAndRedirectsToFiles) {
  std::string target = "/again";
  hub_.fault = [&](const MockRequest&, MockReply& reply) {
    reply = {.status = 302, .headers = {{"Location", target}}};
  };
  EXPECT_THAT(error(), HasSubstr("redirects more than 10 times"));
  write_file(home_ / "private", "text");
  target = "file://" + (home_ / "private").string();
  EXPECT_THAT(error(), HasSubstr("not safe to follow"));
}

TEST_F(Hub, KeepsWhatFittedOnAFullDisk) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{.rlim_cur = 30'000, .rlim_max = usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const std::string message = error();
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(message, AllOf(HasSubstr("cannot write"), HasSubstr("model.safetensors.tmp")));
  EXPECT_EQ(contents(resolve()), files_);
  EXPECT_THAT(ranges(), ElementsAre(kWhole, "bytes=30000-"));
}

TEST_F(Hub, SaysWhenTheCacheCannotBeMade) {
  write_file(options_.cache, "a file");
  EXPECT_THAT(error(), AllOf(HasSubstr("Not a directory"), HasSubstr("XDG_CACHE_HOME")));
  options_.cache.clear();
  EXPECT_THAT(error(), HasSubstr("set XDG_CACHE_HOME"));
}

TEST_F(Hub, ASecondDownloadWaitsForTheFirst) {
  std::promise<void> waiting;
  HubOptions second_options = options_;
  second_options.notice = [&](std::string_view) { waiting.set_value(); };
  std::future<std::filesystem::path> second;
  options_.progress = [&](const DownloadProgress&) {
    if (second.valid()) return;
    second = std::async(std::launch::async,
                        [&] { return resolve_model("org/repo", ModelFiles::all, second_options); });
    EXPECT_EQ(waiting.get_future().wait_for(std::chrono::minutes(1)), std::future_status::ready);
  };
  EXPECT_EQ(resolve(), folder_);
  EXPECT_EQ(contents(second.get()), files_);
  EXPECT_THAT(ranges(), ElementsAre(kWhole));
}

}  // namespace
}  // namespace tensai::test
