// References, which files make up a model, and what counts as cached.
#include <rapidcheck.h>

#include <cstdlib>

#include "host/models/hub/digest.hpp"
#include "host/models/hub/names.hpp"
#include "host/models/hub/progress_bar.hpp"
#include "tests/hub/hub_fixture.hpp"

namespace tensai::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr char kIndex[] = "model.safetensors.index.json";

MockHub::Files sharded(MockHub::Files files, int version) {
  files.erase("model.safetensors");
  files[kIndex] = R"({"metadata": {"total_size": 2},
      "weight_map": {"a.weight": "1.safetensors", "b.weight": "2.safetensors",
                     "c.weight": "1.safetensors"}})";
  files["1.safetensors"] = counting(version);
  files["2.safetensors"] = counting(version + 1);
  return files;
}

TEST_F(Hub, DownloadsWhatAModelNeedsAndNoMore) {
  for (const char* name :
       {"special_tokens_map.json", "generation_config.json", "modules.json", "chat_template.json",
        "1_Pooling/config.json", "sentence_bert_config.json", "config_sentence_transformers.json",
        "additional_chat_templates/tool_use.jinja"}) {
    files_[name] = name;
  }
  files_["chat_template.jinja"] = "";
  auto all = files_;
  all["pytorch_model.bin"] = "unwanted";
  hub_.commit(all);
  options_.endpoint += '/';
  EXPECT_EQ(resolve(), folder_);
  EXPECT_EQ(contents(folder_), files_);
}

TEST_F(Hub, ACachedModelNeedsNoNetworkWhateverItsRepositoryLacks) {
  files_.erase("tokenizer_config.json");
  hub_.commit(sharded(files_, 0));
  EXPECT_EQ(contents(resolve()), sharded(files_, 0));
  hub_.site.take_requests();
  EXPECT_EQ(resolve(), folder_);
  EXPECT_THAT(hub_.site.take_requests(), IsEmpty());
}

TEST_F(Hub, LeavesTheWeightsForLaterIfAsked) {
  EXPECT_EQ(resolve("org/repo", ModelFiles::without_weights), folder_);
  EXPECT_THAT(ranges(), IsEmpty());
  hub_.site.take_requests();
  EXPECT_EQ(resolve("org/repo", ModelFiles::without_weights), folder_);
  EXPECT_THAT(hub_.site.take_requests(), IsEmpty());
  EXPECT_EQ(contents(resolve()), files_);
}

TEST_F(Hub, TakesAllFilesFromOneCommit) {
  hub_.fault = [&](const MockRequest&, MockReply&) { hub_.commit(sharded(files_, 5)); };
  EXPECT_EQ(contents(resolve()), files_);
}

// Cuts the first download at each request in turn, and the second, of a new commit, likewise.
TEST_F(Hub, WhatCountsAsCachedIsOneWholeRevision) {
  auto old_files = sharded(files_, 0);
  old_files["chat_template.jinja"] = "old";
  auto new_files = sharded(files_, 5);
  new_files["generation_config.json"] = "{}";
  const auto finishes_within = [&](const MockHub::Files& files, int requests) {
    hub_.commit(files);
    hub_.fault = [requests](const MockRequest&, MockReply& reply) mutable {
      if (requests-- <= 0) refuse(reply);
    };
    return error() == "(no error)";
  };
  const auto finished_files = [&] {
    auto files = contents(folder_);
    std::erase_if(files, [](const auto& file) { return file.first.find(".tmp") != SIZE_MAX; });
    return files;
  };

  int requests = 0;
  for (; remove_all(folder_), !finishes_within(old_files, requests); ++requests) {
    ASSERT_LT(requests, 99);
    EXPECT_FALSE(finishes_within(old_files, 0)) << requests;
  }
  for (requests = 0;; ++requests) {
    ASSERT_LT(requests, 99);
    remove_all(folder_);
    ASSERT_TRUE(finishes_within(old_files, 99));
    remove(folder_ / "1.safetensors");
    if (finishes_within(new_files, requests)) break;
    EXPECT_FALSE(finishes_within(new_files, 0)) << requests;
    ASSERT_TRUE(finishes_within(new_files, 99));
    EXPECT_EQ(finished_files(), new_files) << requests;
  }
}

TEST_F(Hub, SaysWhatARepositoryLacks) {
  for (const auto& [name, message] : {std::pair{"model.safetensors", "neither model.safetensors"},
                                      {"tokenizer.json", "no tokenizer.json in org/repo"},
                                      {"config.json", "org/repo/file.gguf"}}) {
    files_.erase(name);
    hub_.commit(files_);
    EXPECT_THAT(error(), HasSubstr(message));
  }
}

TEST_F(Hub, AnIndexNamesOnlyShardsOfItsFolder) {
  files_.erase("model.safetensors");
  for (const std::string& shard :
       {std::string("../x.safetensors"), (home_ / "x.safetensors").string(), {"config.json"}}) {
    files_[kIndex] = R"({"weight_map": {"a": ")" + shard + "\"}}";
    hub_.commit(files_);
    EXPECT_THAT(error(), HasSubstr("tensor a should be placed in a")) << shard;
  }
  hub_.commit(sharded(files_, 0));
  EXPECT_EQ(contents(resolve()), sharded(files_, 0));
}

TEST_F(Hub, DownloadsEveryPartOfASplitGgufInASubfolder) {
  const MockHub::Files parts{{"Q4/m-00001-of-00002.gguf", "one"},
                             {"Q4/m-00002-of-00002.gguf", "two"}};
  hub_.commit(parts);
  spoil("m-00002", 1, refuse);
  EXPECT_THAT(error("org/repo/Q4/m-00001-of-00002.gguf"), HasSubstr("HTTP 400"));
  ranges();
  EXPECT_EQ(resolve("org/repo/Q4/m-00002-of-00002.gguf"), folder_ / "Q4/m-00001-of-00002.gguf");
  EXPECT_EQ(contents(folder_), parts);
  EXPECT_EQ(ranges().size(), 1);
}

TEST_F(Hub, EscapesAFileNameInItsUrl) {
  hub_.commit({{"a%20b%3F%23%25%C3%A9.gguf", "bytes"}});
  EXPECT_EQ(read_file(resolve("org/repo/a b?#%é.gguf")), "bytes");
  EXPECT_EQ(resolve("org/repo/a b?#%é"), folder_ / "a b?#%é.gguf");
}

TEST_F(Hub, UsesWhatTheGoTensaiLeft) {
  const fs::path& cache = options_.cache;
  place(folder_);
  place(cache / "old");
  write_file(cache / "old/.tensai-origin", "org/old\n");
  write_file(cache / "m.gguf", "theirs");
  write_file(cache / "m.gguf.tensai-origin", "other/repo");
  EXPECT_EQ(resolve(), folder_);
  EXPECT_EQ(resolve("org/old"), cache / "old");
  EXPECT_EQ(resolve("old"), cache / "old");
  for (const char* name : {"m", "m.gguf", "other/repo/m.gguf"}) {
    EXPECT_EQ(resolve(name), cache / "m.gguf");
  }
  EXPECT_THAT(hub_.site.take_requests(), IsEmpty());

  // The same names from another repository are other models.
  hub_.commit({{"m.gguf", "ours"}});
  EXPECT_EQ(read_file(resolve("org/repo/m.gguf")), "ours");
  EXPECT_THAT(error("other/old"), HasSubstr("HTTP 401"));
}

TEST_F(Hub, FinishesWhatTheGoTensaiBegan) {
  place(folder_);
  remove(folder_ / "tokenizer_config.json");
  write_file(folder_ / "tokenizer_config.json.tmp", "{");
  write_file(folder_ / "tokenizer_config.json.tmp.etag",
             "\"9e26dfeeb6e641a33dae4961196235bdb965b21b\"");
  EXPECT_EQ(contents(resolve()), files_);
  std::vector<std::string> fetched;
  for (const MockRequest& request : hub_.site.take_requests()) {
    if (request.method == "GET") fetched.push_back(request.header("Range"));
  }
  EXPECT_THAT(fetched, ElementsAre("bytes=1-", "bytes=0-"));  // the second is config.json
}

TEST_F(Hub, OfflineUsesTheCacheAndNothingElse) {
  options_.offline = true;
  EXPECT_THAT(error(), HasSubstr("org/repo is not in the cache, and HF_HUB_OFFLINE"));
  EXPECT_THAT(error("org/repo/m.gguf"), HasSubstr("HF_HUB_OFFLINE"));
  place(folder_);
  EXPECT_EQ(resolve(), folder_);
  EXPECT_THAT(hub_.site.take_requests(), IsEmpty());
}

TEST_F(Hub, WhatATokenOpensIsForItsOwnerAlone) {
  options_.token = "hf_secret";
  EXPECT_EQ(status(resolve()).permissions(), fs::perms::owner_all);
}

TEST_F(Hub, TellsAModelsNameFromTheStartOfAText) {
  write_file(options_.cache / "mine.gguf", "");
  for (const char* name : {"llama3.2:1b", "mistral:latest", "Qwen/Qwen3-0.6B", "a/b/c.gguf", "mine",
                           "openai-community/gpt2", "hf.co/org/repo:Q4_K_M"}) {
    EXPECT_TRUE(looks_like_model(name, options_)) << name;
  }
  for (const char* word : {"Hello", "and/or", "1/2", "10:30", "Q:", "Note:this", "TCP/IP", "", ".",
                           "https://example.org/a-1", "what is m.gguf", "/tmp"}) {
    EXPECT_FALSE(looks_like_model(word, options_)) << word;
  }
}

TEST_F(Hub, APathComesFirstAndNeverDownloads) {
  write_file(home_ / "org/repo/config.json", "{}");
  write_file(home_ / "m.gguf", "");
  write_file(options_.cache / "m.gguf", "");
  write_file(options_.cache / "org/model/config.json", "{}");
  const fs::path previous = fs::current_path();
  fs::current_path(home_.path());
  for (const char* path : {"org/repo", "m.gguf", "./m.gguf"}) EXPECT_EQ(resolve(path), path);
  EXPECT_EQ(resolve("."), "./m.gguf");
  for (const char* missing : {"", "name", "./a", "../a", "/a/b", "~/a", "a/b.gguf", "a/b/c", "a/",
                              "org/repo/../../../m.gguf.gguf", "https://example/a/b"}) {
    EXPECT_THAT(error(missing), HasSubstr("there is no model")) << missing;
  }
  fs::current_path(previous);
  EXPECT_THAT(hub_.site.take_requests(), IsEmpty());
}

TEST(HubNames, NeverLeaveTheirFolder) {
  const auto piece = rc::gen::element<std::string>("a", "/", "/a", ".", "..", "/..", "\n", "//");
  EXPECT_TRUE(rc::check([&] {
    std::string reference = *rc::gen::element<std::string>("org/repo/", "org/", "");
    for (int count = *rc::gen::inRange(0, 5); count > 0; --count) reference += *piece;
    const auto name = parse_hub_name(reference += "/m-00002-of-00003.gguf");
    if (!name) return;
    RC_ASSERT(name->gguf_parts.size() == 3U);
    const fs::path path = fs::path("/cache") / name->repo / name->gguf_parts[1];
    RC_ASSERT(path.lexically_normal().string() == "/cache/" + reference);
  }));
}

TEST(HubNames, OnlyAWellFormedSuffixMeansASplit) {
  for (const std::string file :
       {"m-00003-of-00002.gguf", "m-00000-of-00002.gguf", "m-+0001-of-00002.gguf",
        "m-00001-of--0002.gguf", "m-1-of-2.gguf"}) {
    EXPECT_THAT(parse_hub_name("org/repo/" + file)->gguf_parts, ElementsAre(file));
  }
}

// The values are those of sha256sum and git hash-object.
TEST(HubEtags, AreHashesOfTheFile) {
  const TempDir folder;
  write_file(folder / "file", "abc");
  EXPECT_TRUE(matches_etag(folder / "file",
                           "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"));
  EXPECT_TRUE(matches_etag(folder / "file", "f2ba8f84ab5c1bce84a7b441cb1959cfc7093b7f"));
  EXPECT_FALSE(matches_etag(folder / "file", "f2ba8f84ab5c1bce84a7b441cb1959cfc7093b70"));
  EXPECT_FALSE(matches_etag(folder / "file", ""));
}

TEST(HubEnvironment, EachSourceOverridesTheOneBefore) {
  const TempDir home;
  write_file(home / ".cache/huggingface/token", "\xEF\xBB\xBFlogin\r\n");
  write_file(home / "xdg/huggingface/token", "xdg");
  write_file(home / "hf/token", "hf\n");
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.push_back(*variable);
  clearenv();
  const auto with = [](const char* name, const std::string& value) {
    setenv(name, value.c_str(), 1);
    return HubOptions::from_environment();
  };
  EXPECT_EQ(with("HF_TOKEN", "").cache, "");
  EXPECT_EQ(with("HOME", home.path()).cache, home / ".cache/tensai");
  EXPECT_EQ(with("XDG_CACHE_HOME", "").token, "login");
  EXPECT_EQ(with("XDG_CACHE_HOME", home / "xdg").cache, home / "xdg/tensai");
  EXPECT_EQ(with("HF_HOME", "").token, "xdg");
  EXPECT_EQ(with("HF_HOME", home / "hf").hugging_face_cache, home / "hf/hub");
  EXPECT_EQ(with("HF_HUB_CACHE", "/models").hugging_face_cache, "/models");
  EXPECT_EQ(with("HF_TOKEN", "").token, "hf");
  EXPECT_EQ(with("HUGGINGFACE_TOKEN", "third").token, "third");
  EXPECT_EQ(with("HUGGING_FACE_HUB_TOKEN", "second").token, "second");
  EXPECT_EQ(with("HF_TOKEN", " first\n").token, "first");
  EXPECT_EQ(with("HF_ENDPOINT", "").endpoint, "https://huggingface.co");
  EXPECT_EQ(with("HF_ENDPOINT", "http://127.0.0.1:1").endpoint, "http://127.0.0.1:1");
  EXPECT_EQ(with("SSL_CERT_FILE", "/ssl.pem").ca_bundle, "/ssl.pem");
  EXPECT_EQ(with("CURL_CA_BUNDLE", "/curl.pem").ca_bundle, "/curl.pem");
  EXPECT_EQ(with("HF_HUB_DOWNLOAD_TIMEOUT", "7").stall_timeout.count(), 7);
  EXPECT_TRUE(with("TRANSFORMERS_OFFLINE", "1").offline);
  EXPECT_FALSE(with("HF_HUB_OFFLINE", "0").offline);
  EXPECT_TRUE(with("HF_HUB_OFFLINE", "True").offline);
  clearenv();
  for (char* variable : variables) putenv(variable);
}

TEST(HubProgress, FitsTheTerminal) {
  const DownloadProgress progress{.file = "model.gguf", .received = 64 << 20, .total = 256 << 20};
  EXPECT_EQ(progress_line(progress, 2 << 20, 79),
            "model.gguf [====            ] 64.0/256.0 MiB 2.0 MiB/s 1:36");
  EXPECT_EQ(progress_line({.file = "model.gguf", .received = 1 << 19}, 0, 13), "model 0.5 MiB");
  for (size_t columns = 0; columns < 59; ++columns) {
    EXPECT_EQ(progress_line(progress, 2 << 20, columns).size(), columns);
  }
}

}  // namespace
}  // namespace tensai::test
