// The quick, seeded stand-in for libFuzzer that every test run has.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <array>

#include "tests/fuzz/target.hpp"

namespace tensai::fuzz {
namespace {

using namespace std::string_view_literals;

// Extremes as text and as little-endian integers, and bytes that end or open something.
constexpr std::array kAwkward = {"0"sv,
                                 "-1"sv,
                                 "4294967296"sv,
                                 "1e999"sv,
                                 "null"sv,
                                 "\0\0\0\0"sv,
                                 "\xff\xff\xff\xff"sv,
                                 "\x80"sv,
                                 R"(")"sv,
                                 R"(\)"sv,
                                 "[[[[[["sv,
                                 "\xf0\x9f"sv,
                                 "\r\n"sv,
                                 "\xff\xff\xff\x7f"sv};

size_t up_to(size_t most) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, most + 1)); }

void mutate(std::string& input, const std::string& other) {
  const size_t at = up_to(input.size());
  const std::string piece = *rc::gen::arbitrary<bool>()
                                ? std::string(kAwkward.at(up_to(kAwkward.size() - 1)))
                                : other.substr(up_to(other.size()), up_to(40));
  // Replacing as many bytes keeps a binary file's offsets true.
  input.replace(at, *rc::gen::element<size_t>(piece.size(), 0, 1, up_to(input.size())), piece);
}

TEST(Reader, AcceptsItsSeeds) {
  ASSERT_FALSE(seeds().empty());
  for (const std::string& seed : seeds()) EXPECT_NO_THROW(exercise(seed)) << seed.substr(0, 200);
}

TEST(Reader, AcceptsOrRefusesDamagedSeeds) {
  const std::vector<std::string> all = seeds();
  EXPECT_TRUE(rc::check([&] {
    for (int round = 0; round < 5; ++round) {
      std::string input = all[up_to(all.size() - 1)];
      for (size_t left = 1 + up_to(2); left > 0; --left) mutate(input, all[up_to(all.size() - 1)]);
      exercise_or_refuse(input);
    }
  }));
}

}  // namespace
}  // namespace tensai::fuzz
