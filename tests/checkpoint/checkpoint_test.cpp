#include "host/core/checkpoint/checkpoint.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "host/core/checkpoint/stored.hpp"
#include "tensai/encodings.hpp"
#include "tests/checkpoint/model_files.hpp"
#include "tests/support/errors.hpp"

namespace tensai::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kLfsPointer =
    "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";

std::vector<float> values_of(const Tensor& tensor) {
  std::vector<float> values(tensor.bytes.size() / tensor.encoding->block_bytes *
                            tensor.encoding->block_size);
  tensor.encoding->decode(tensor.bytes.data(), values.size(), values.data());
  return values;
}

std::string error_opening(const fs::path& path) {
  return error_of([&] { Checkpoint::open(path); });
}

TEST(Encodings, DecodeAsTheGgufPackageDoes) {
  const auto file = Checkpoint::open(source_path("checkpoint/encodings.gguf"));
  for (const Encoding& encoding : kEncodings) {
    const std::string name(encoding.name);
    if (name.starts_with('P')) continue;  // PrismML's types are not in that package
    SCOPED_TRACE(name + "; a new type needs its name in make_encodings.py");
    const Tensor& stored = file.tensor(name);
    EXPECT_EQ(stored.encoding, &encoding);
    EXPECT_THAT(stored.shape, ElementsAre(2, 256));
    EXPECT_EQ(values_of(stored), values_of(file.tensor(name + ".values")));
  }
}

std::vector<float> decode_block(std::string_view name, const std::string& bytes) {
  const Encoding& encoding = *find_encoding(name);
  EXPECT_EQ(bytes.size(), encoding.block_bytes);
  std::vector<float> values(encoding.block_size);
  encoding.decode(bytes.data(), values.size(), values.data());
  return values;
}

TEST(Encodings, PrismBlocksDecodeAsWorkedOutFromTheirLayout) {
  const std::string half("\x00\x38", 2);
  std::vector<float> expected{0.5, -0.5, 0, 0.5, -0.5, 0, 0.5, -0.5};
  expected.resize(128);
  expected.back() = 1;
  EXPECT_EQ(decode_block("PQ2_0", half + "\x92\x24" + std::string(29, '\x55') + "\xd5"), expected);

  expected.assign(128, 0);
  for (const size_t up : {0, 48, 89, 97, 121, 127}) expected[up] = 0.5;
  for (const size_t down : {32, 81, 113, 123}) expected[down] = -0.5;
  const std::string digits =
      "\xcf" + std::string(16, '\x80') + '\x50' + std::string(6, '\x80') + "\x7f\xbb";
  EXPECT_EQ(decode_block("PTQ1_0", digits + half), expected);
}

class GgufTest : public testing::Test {
 protected:
  Checkpoint open(const std::string& bytes) {
    write_file(path, bytes);
    return Checkpoint::open(path);
  }

  void expect_refusal(const std::string& bytes, const std::string& reason) {
    EXPECT_THAT(error_of([&] { open(bytes); }), AllOf(HasSubstr(path.string()), HasSubstr(reason)));
  }

  static Gguf with_value(const std::string& key, const std::string& value) {
    Gguf file;
    file.values[key] = value;
    return file;
  }

  static Gguf with_tensors(std::vector<GgufTensor> tensors) {
    return {.tensors = std::move(tensors), .data = std::string(128, '\0')};
  }

  static Gguf sample() {
    Gguf file{.tensors = {{"w", {2, 1}}}, .data = bytes_of(1.5F) + bytes_of(-2.0F)};
    file.values["names"] = gguf_texts({"a", "", "bc"});
    file.values["sizes"] = gguf_integers({-1, 7});
    return file;
  }

  TempDir folder;
  fs::path path = folder / "my modèl.gguf";
};

TEST_F(GgufTest, ReadsBothVersions) {
  for (const uint32_t version : {2, 3}) {
    Gguf file = sample();
    file.version = version;
    const Checkpoint checkpoint = open(file.bytes());
    EXPECT_EQ(checkpoint.container(), Container::gguf);
    EXPECT_EQ(checkpoint.architecture(), "toy");
    EXPECT_THAT(std::get<std::vector<std::string_view>>(*checkpoint.find_setting("names")),
                ElementsAre("a", "", "bc"));
    EXPECT_EQ(*checkpoint.find_setting("sizes"), Setting(std::vector{-1.0, 7.0}));
    EXPECT_THAT(checkpoint.tensor("w").shape, ElementsAre(1, 2));
    EXPECT_THAT(values_of(checkpoint.tensor("w")), ElementsAre(1.5, -2));
    EXPECT_EQ(checkpoint.find_tensor("v"), nullptr);
    EXPECT_THAT(error_of([&] { checkpoint.tensor("v"); }), HasSubstr("tensor v is missing"));
  }
}

TEST_F(GgufTest, ReadsEveryScalarType) {
  const auto read = [&](int type, auto value) {
    return *open(with_value("x", bytes_of(type) + bytes_of(value)).bytes()).find_setting("x");
  };
  EXPECT_EQ(read(0, uint8_t{200}), Setting(int64_t{200}));
  EXPECT_EQ(read(1, int8_t{-2}), Setting(int64_t{-2}));
  EXPECT_EQ(read(2, uint16_t{60000}), Setting(int64_t{60000}));
  EXPECT_EQ(read(3, int16_t{-300}), Setting(int64_t{-300}));
  EXPECT_EQ(read(4, uint32_t{4'000'000'000}), Setting(int64_t{4'000'000'000}));
  EXPECT_EQ(read(5, int32_t{-70000}), Setting(int64_t{-70000}));
  EXPECT_EQ(read(6, 0.5F), Setting(0.5));
  EXPECT_EQ(read(7, true), Setting(true));
  EXPECT_EQ(read(10, uint64_t{1} << 63), Setting(0x1p63));
  EXPECT_EQ(read(11, int64_t{-5}), Setting(int64_t{-5}));
  EXPECT_EQ(read(12, 0.1), Setting(0.1));
}

TEST_F(GgufTest, FollowsAStatedAlignment) {
  Gguf file = sample();
  file.alignment = 512;
  file.values["general.alignment"] = gguf_integer(512);
  EXPECT_THAT(values_of(open(file.bytes()).tensor("w")), ElementsAre(1.5, -2));
}

TEST_F(GgufTest, RefusesOtherFiles) {
  expect_refusal("", "is empty");
  expect_refusal("Not found", "not a GGUF file");
  expect_refusal(kLfsPointer, "Git LFS pointer");
  expect_refusal(Gguf{.version = 3 << 24}.bytes(), "big-endian");
  expect_refusal(Gguf{.version = 1}.bytes(), "version 1");
  EXPECT_THAT(error_opening(folder / "absent.gguf"), HasSubstr("No such file"));
}

TEST_F(GgufTest, RefusesAFileCutAnywhere) {
  const std::string bytes = sample().bytes();
  for (size_t size = 4; size < bytes.size(); ++size)
    expect_refusal(bytes.substr(0, size), "cut short");
}

TEST_F(GgufTest, RefusesBadValues) {
  const std::string huge = bytes_of(uint64_t{1} << 62);
  expect_refusal("GGUF" + bytes_of(3) + huge + huge, "more than the file can hold");
  expect_refusal(with_value("x", bytes_of(9) + bytes_of(12) + huge).bytes(), "key x lists");
  expect_refusal(with_value("x", bytes_of(8) + huge).bytes(), "key x");
  expect_refusal(with_value("x", bytes_of(13)).bytes(), "key x has the unknown value type 13");
  expect_refusal(with_value("x", bytes_of(9) + bytes_of(9)).bytes(), "list of lists");
  expect_refusal(with_value("", gguf_integer(1)).bytes(), "key name of 0 bytes");
  expect_refusal(with_value("general.alignment", gguf_integer(0)).bytes(), "power of two");
  expect_refusal(with_value("general.architecture", gguf_integer(1)).bytes(),
                 "general.architecture should be a string, but is an integer");
  expect_refusal(Gguf{.values = {}}.bytes(), "general.architecture is missing");

  std::string twice = with_value("general.architecturf", gguf_text("toy")).bytes();
  twice[twice.find("turf") + 3] = 'e';
  expect_refusal(twice, "general.architecture appears twice");
}

TEST_F(GgufTest, RefusesBadTensors) {
  const std::vector<std::pair<std::vector<GgufTensor>, std::string>> cases = {
      {{{"w", {1, 1, 1, 1, 1}}}, "tensor w has 5 dimensions"},
      {{{"w", {4, 0}}}, "tensor w has a dimension of zero"},
      {{{"w", {uint64_t{1} << 32, uint64_t{1} << 32}}}, "impossibly large"},
      {{{"w", {33}}}, "tensor w needs 132 bytes"},
      {{{"w", {8}, 0, ~uint64_t{31}}}, "cut short"},
      {{{"w", {1}, 0, 4}}, "offset 4, not a multiple of 32"},
      {{{"w", {16, 2}, 8}}, "rows that are not a multiple of 32"},
      {{{"w", {4}, 26}}, "tensor w has the unsupported type I32"},
      {{{"w", {4}, 999}}, "unsupported type number 999"},
      {{{"w", {1}}, {"w", {1}, 0, 32}}, "tensor w appears twice"},
      {{{"v", {1}, 0, 32}, {"w", {9}}}, "tensor v overlaps"}};
  for (const auto& [tensors, reason] : cases) expect_refusal(with_tensors(tensors).bytes(), reason);
}

TEST_F(GgufTest, DamageGivesAnErrorOrTensorsThatFitTheirShapes) {
  EXPECT_TRUE(rc::check([&](const std::vector<std::pair<uint16_t, char>>& changes) {
    std::string bytes = sample().bytes();
    for (const auto& [at, byte] : std::span(changes).first(changes.size() % 3))
      bytes[at % bytes.size()] = byte;
    error_of([&] {
      const Checkpoint checkpoint = open(bytes);
      for (const auto& [name, tensor] : checkpoint.tensors()) {
        size_t count = 1;
        for (const size_t extent : tensor.shape) count *= extent;
        RC_ASSERT(values_of(tensor).size() == count);
      }
    });
  }));
}

TEST_F(GgufTest, GivesWhatIsStoredBesideTheWeights) {
  EXPECT_EQ(stored_chat_templates(open(Gguf().bytes())).standard, std::nullopt);
  Gguf file = with_value("tokenizer.chat_template", gguf_text("plain"));
  file.values["tokenizer.chat_template.tool_use"] = gguf_text("tools");
  file.values["general.sampling.temp"] = bytes_of(6) + bytes_of(0.5F);
  file.values["general.sampling.top_k"] = gguf_integer(20);
  const Checkpoint checkpoint = open(file.bytes());
  EXPECT_EQ(stored_chat_templates(checkpoint).standard, "plain");
  EXPECT_EQ(stored_chat_templates(checkpoint).tool_use, "tools");
  EXPECT_EQ(stored_sampling(checkpoint).temperature, 0.5);
  EXPECT_EQ(stored_sampling(checkpoint).top_k, 20);
  EXPECT_EQ(stored_sampling(checkpoint).top_p, std::nullopt);
}

class SplitGgufTest : public testing::Test {
 protected:
  SplitGgufTest() {
    for (int number = 1; number <= 3; ++number) write_file(path(number), part(number).bytes());
  }

  fs::path path(int number) const {
    return folder / ("m-0000" + std::to_string(number) + "-of-00003.gguf");
  }

  static Gguf part(int number) {
    Gguf file{.tensors = {{"w" + std::to_string(number), {1}}},
              .data = bytes_of(static_cast<float>(number))};
    if (number > 1) file.values.clear();
    file.values["split.no"] = gguf_integer(number - 1);
    file.values["split.count"] = file.values["split.tensors.count"] = gguf_integer(3);
    return file;
  }

  std::string error_with_second(const std::string& bytes) const {
    write_file(path(2), bytes);
    return error_opening(path(1));
  }

  TempDir folder;
};

TEST_F(SplitGgufTest, OpensFromAnyPart) {
  for (int number = 1; number <= 3; ++number) {
    const auto checkpoint = Checkpoint::open(path(number));
    EXPECT_EQ(checkpoint.architecture(), "toy");
    EXPECT_EQ(checkpoint.tensors().size(), 3U);
    EXPECT_THAT(values_of(checkpoint.tensor("w2")), ElementsAre(2));
  }
}

TEST_F(SplitGgufTest, NamesTheBadPart) {
  const std::string second = path(2).string();
  EXPECT_THAT(error_with_second(kLfsPointer), HasSubstr(second + " is a Git LFS pointer"));
  EXPECT_THAT(error_with_second(part(3).bytes()), HasSubstr(second + " does not belong"));
  Gguf other = part(2);
  other.tensors[0].name = "w1";
  EXPECT_THAT(error_with_second(other.bytes()), HasSubstr(second + ": tensor w1 appears twice"));
  other.tensors.clear();
  EXPECT_THAT(error_with_second(other.bytes()), HasSubstr("the parts hold 2"));
  fs::remove(path(2));
  EXPECT_THAT(error_opening(path(1)), HasSubstr(second + " is missing"));
  fs::rename(path(1), folder / "m.gguf");
  EXPECT_THAT(error_opening(folder / "m.gguf"), HasSubstr("must end in -00001-of-00003.gguf"));
}

class FolderTest : public testing::Test {
 protected:
  Checkpoint open(const Files& files) {
    fs::remove_all(path);
    write_model_folder(path, files);
    return Checkpoint::open(path);
  }

  std::string error_with(const Files& files) {
    return error_of([&] { open(files); });
  }

  static std::string shard(
      const std::string& name,
      const std::string& fields = R"("dtype":"F32","shape":[1],"data_offsets":[0,4])") {
    return safetensors("{\"" + name + "\":{" + fields + "}}", bytes_of(2.5F));
  }

  static Files sharded(const std::string& second) {
    return {{"model.safetensors.index.json",
             R"({"weight_map":{"a":"1.safetensors","b":")" + second + "\"}}"},
            {"1.safetensors", shard("a")},
            {"2.safetensors", shard("b")}};
  }

  TempDir folder;
  fs::path path = folder / "my modèl";
};

TEST_F(FolderTest, FlattensTheConfig) {
  const Checkpoint checkpoint = open({{"config.json",
                                       "\xEF\xBB\xBF{\r\n"
                                       R"("model_type": "toy", "none": null,
      "text": {"width": 8, "rope": {"base": 1e4}}, "tied": true, "mask": [true, 2], "kinds": ["a"],
      "rules": [{"at": 3}]})"}});
  const Checkpoint::Settings expected = {{"model_type", std::string_view("toy")},
                                         {"text.width", int64_t{8}},
                                         {"text.rope.base", 1e4},
                                         {"tied", true},
                                         {"mask", std::vector{1.0, 2.0}},
                                         {"kinds", std::vector<std::string_view>{"a"}},
                                         {"rules.0.at", int64_t{3}}};
  EXPECT_EQ(checkpoint.settings(), expected);
  EXPECT_EQ(checkpoint.container(), Container::safetensors);
  EXPECT_EQ(checkpoint.architecture(), "toy");
}

TEST_F(FolderTest, RefusesBadConfigs) {
  const std::pair<std::string, std::string> cases[] = {
      {"{", "not valid JSON: parse error at line 1"},
      {"[]", "expected a JSON object"},
      {"{}", "model_type is missing"},
      {R"({"a":)" + std::string(100'000, '[') + std::string(100'000, ']') + "}",
       "nested more than 32 deep"},
      {R"({"model_type":"toy","quantization_config":{"bits":4,"quant_method":"awq"}})",
       "quantization_config (awq) is not supported"}};
  for (const auto& [config, reason] : cases) {
    EXPECT_THAT(error_with({{"config.json", config}}),
                AllOf(HasSubstr("config.json"), HasSubstr(reason)));
  }
}

TEST_F(FolderTest, SaysWhatIsMissing) {
  EXPECT_THAT(error_opening(folder.path()), HasSubstr("has no config.json"));
  open({});
  EXPECT_THAT(error_opening(path / "model.safetensors"), HasSubstr("name the folder"));
  fs::remove(path / "model.safetensors");
  EXPECT_THAT(error_opening(path), HasSubstr("neither model.safetensors"));
  EXPECT_EQ(Checkpoint::open_without_weights(path).architecture(), "toy");
}

TEST_F(FolderTest, SetsAsideTensorsThatNoFamilyCanRead) {
  const std::string header = R"({"__metadata__": {"format": "pt"},
      "mask": {"dtype": "BOOL", "shape": [1], "data_offsets": [0, 1]},
      "none": {"dtype": "F32", "shape": [0], "data_offsets": [1, 1]},
      "w": {"dtype": "BF16", "shape": [], "data_offsets": [1, 3]}}  )";
  const Checkpoint checkpoint = open({{"model.safetensors", safetensors(header, "\x01\xC0\x3F")}});
  EXPECT_EQ(checkpoint.tensors().size(), 1U);
  EXPECT_THAT(values_of(checkpoint.tensor("w")), ElementsAre(1.5));
  EXPECT_THAT(error_of([&] { checkpoint.tensor("mask"); }), HasSubstr("unsupported type BOOL"));
  EXPECT_THAT(error_of([&] { checkpoint.tensor("none"); }), HasSubstr("is empty"));
}

TEST_F(FolderTest, RefusesBadShards) {
  const std::pair<std::string, std::string> cases[] = {
      {"Not found", "not a safetensors file"},
      {kLfsPointer, "Git LFS pointer"},
      {bytes_of(~uint64_t{0}) + "{}", "cut short"},
      {safetensors("{\"w\""), "not valid JSON"},
      {shard("w", R"("dtype":"F32","shape":[2],"data_offsets":[0,4])"),
       "needs 8 bytes, but is given 4"},
      {shard("w", R"("dtype":"F32","shape":[2],"data_offsets":[0,8])"), "cut short"},
      {shard("w", R"("dtype":"I64","shape":[1],"data_offsets":[0,8])"), "cut short"},
      {shard("w", R"("dtype":"F32","shape":[4611686018427387905],"data_offsets":[0,4])"),
       "impossibly large"},
      {shard("w", R"("dtype":"F32","shape":[-1],"data_offsets":[0,4])"), "shape of tensor w"},
      {shard("w", R"("dtype":"F32","shape":[1],"data_offsets":[4,0])"), "data_offsets of tensor w"},
      {shard("w", R"("shape":[1],"data_offsets":[0,4])"), "tensor w has no dtype"}};
  for (const auto& [bytes, reason] : cases) {
    EXPECT_THAT(error_with({{"model.safetensors", bytes}}),
                AllOf(HasSubstr("model.safetensors"), HasSubstr(reason)));
  }
}

TEST_F(FolderTest, ReadsShardsThroughTheHubCachesLinks) {
  open(sharded("2.safetensors"));
  fs::rename(path / "2.safetensors", folder / "blob");
  fs::create_symlink("../blob", path / "2.safetensors");
  const auto checkpoint = Checkpoint::open(path);
  EXPECT_EQ(checkpoint.tensors().size(), 2U);
  EXPECT_THAT(values_of(checkpoint.tensor("b")), ElementsAre(2.5));
}

TEST_F(FolderTest, RefusesBadIndexes) {
  write_file(folder / "outside", shard("b"));
  EXPECT_THAT(error_with(sharded("../outside")), HasSubstr("same folder"));
  EXPECT_THAT(error_with(sharded(folder / "outside")), HasSubstr("same folder"));
  EXPECT_THAT(error_with(sharded(R"(2.safetensors\u0000)")), HasSubstr("placed in"));
  EXPECT_THAT(error_with(sharded("3.safetensors")), HasSubstr("3.safetensors: No such file"));
  EXPECT_THAT(error_with(sharded("1.safetensors")), HasSubstr("1.safetensors lacks tensor b"));
  EXPECT_THAT(error_with({{"model.safetensors.index.json", "{}"}}), HasSubstr("weight_map"));
}

TEST_F(FolderTest, FindsTheChatTemplateInEachPlace) {
  Files files;
  const auto found = [&] { return stored_chat_templates(open(files)); };
  EXPECT_EQ(found().standard, std::nullopt);
  files["chat_template.json"] = R"({"chat_template": "processor"})";
  EXPECT_EQ(found().standard, "processor");
  files["tokenizer_config.json"] = R"({"chat_template": "config"})";
  EXPECT_EQ(found().standard, "config");
  files["tokenizer_config.json"] = R"({"chat_template": [{"name": "tool_use", "template": "tools"},
      {"name": "default", "template": "listed"}, {"name": "rag", "template": "other"}]})";
  EXPECT_EQ(found().standard, "listed");
  EXPECT_EQ(found().tool_use, "tools");
  files["chat_template.jinja"] = "\uFEFF{{ own }}\n";
  EXPECT_EQ(found().standard, "{{ own }}\n");
}

TEST_F(FolderTest, GivesTheStoredSampling) {
  const auto found = [&](const char* text) {
    return stored_sampling(open({{"generation_config.json", text}}));
  };
  EXPECT_EQ(stored_sampling(open({})).temperature, std::nullopt);
  const StoredSampling all =
      found(R"({"do_sample": true, "temperature": 1, "top_k": 20, "top_p": 0.8,
      "min_p": 0.1, "repetition_penalty": 1.05})");
  EXPECT_THAT(all, testing::FieldsAre(1.0, 20, 0.8, 0.1, 1.05));
  EXPECT_EQ(found(R"({"do_sample": false, "temperature": 0.7})").temperature, 0.0);
  EXPECT_EQ(found(R"({"top_k": 20.0})").top_k, 20);
  EXPECT_THAT(error_of([&] { found(R"({"top_k": 20.5})"); }),
              HasSubstr("generation_config.json: top_k should be an integer"));
}

}  // namespace
}  // namespace tensai::test
