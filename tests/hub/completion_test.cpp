// Copies that another program, or an earlier release, left without some of their small files.
#include "tests/hub/hub_fixture.hpp"

namespace tensai::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string kCommit = std::string(39, '0') + '2';

// Hugging Face's cache has the files that transformers reads, of the hub's second commit.
class Snapshot : public Hub {
 protected:
  Snapshot() {
    place(repo_ / "blobs");
    write_file(repo_ / "refs/main", kCommit);
    create_directories(snapshot_);
    for (const auto& file : files_) {
      create_symlink("../../blobs/" + file.first, snapshot_ / file.first);
    }
  }

  void publish_with_pooling() {
    files_["modules.json"] = "[]";
    files_["1_Pooling/config.json"] = R"({"pooling_mode": "cls"})";
    hub_.commit(files_);
  }

  fs::path repo_ = options_.hugging_face_cache / "models--org--repo";
  fs::path snapshot_ = repo_ / "snapshots" / kCommit;
};

TEST_F(Snapshot, AWholeOneIsUsedInPlaceAndAskedAboutOnce) {
  hub_.commit(files_);
  write_file(snapshot_ / "m.gguf", "bytes");
  EXPECT_EQ(resolve(), snapshot_);
  EXPECT_FALSE(exists(folder_));
  hub_.site.take_requests();
  EXPECT_EQ(resolve(), snapshot_);
  EXPECT_EQ(resolve("org/repo/m.gguf"), snapshot_ / "m.gguf");
  EXPECT_THAT(hub_.site.take_requests(), IsEmpty());
}

TEST_F(Snapshot, APartialOneIsCompletedInOurCacheFromItsOwnCommitWithoutItsWeights) {
  publish_with_pooling();
  auto later = files_;
  later["1_Pooling/config.json"] = "{}";
  later["model.safetensors"] = counting(7);
  hub_.commit(later);
  const auto before = contents(repo_);
  EXPECT_EQ(resolve(), folder_);
  EXPECT_EQ(contents(folder_), files_);
  EXPECT_THAT(ranges(), IsEmpty());
  EXPECT_EQ(contents(repo_), before);
}

TEST_F(Snapshot, LinkedWeightsThatWereRemovedAreDownloaded) {
  publish_with_pooling();
  resolve();
  remove_all(repo_);
  EXPECT_EQ(contents(resolve()), files_);
}

TEST_F(Snapshot, OneWithoutWeightsServesForItsTokenizer) {
  hub_.commit(files_);
  remove(repo_ / "blobs/model.safetensors");
  remove(snapshot_ / "tokenizer_config.json");
  write_file(repo_ / ".no_exist" / kCommit / "tokenizer_config.json", "");
  const auto before = contents(repo_);
  EXPECT_EQ(resolve("org/repo", ModelFiles::without_weights), snapshot_);
  EXPECT_EQ(resolve(), folder_);
  EXPECT_EQ(contents(repo_), before);
}

TEST_F(Snapshot, WithoutTheHubItIsUsedAsItIsAndCompletedLater) {
  publish_with_pooling();
  std::string notice;
  options_.notice = [&](std::string_view line) { notice = line; };
  hub_.fault = [](const MockRequest&, MockReply& reply) { reply = {.status = 503}; };
  EXPECT_EQ(resolve(), snapshot_);
  EXPECT_THAT(notice, HasSubstr("HF_HUB_OFFLINE=1"));
  EXPECT_THAT(pauses_, IsEmpty());

  hub_.fault = {};
  options_.offline = true;
  EXPECT_EQ(resolve(), snapshot_);
  options_.offline = false;
  EXPECT_EQ(contents(resolve()), files_);
}

TEST_F(Hub, AnEmbeddingModelAsTheFirstReleaseCachedItGetsItsOtherSettings) {
  files_["modules.json"] = "[]";
  place(folder_);
  write_file(folder_ / ".tensai-origin", "org/repo\n");
  write_file(folder_ / ".tensai-revision", kCommit + '\n');
  files_["sentence_bert_config.json"] = R"({"max_seq_length": 256})";
  hub_.commit(files_);
  EXPECT_EQ(contents(resolve()), files_);
  EXPECT_THAT(ranges(), IsEmpty());
  hub_.site.take_requests();
  resolve();
  EXPECT_THAT(hub_.site.take_requests(), IsEmpty());
}

}  // namespace
}  // namespace tensai::test
