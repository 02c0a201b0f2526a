#include "host/core/quantization/quantization.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <random>

namespace tensai {
namespace {

using Floats = std::vector<float>;

constexpr size_t kWidth = 768;

Floats normal_values(size_t rows, uint32_t seed, float deviation = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, deviation);
  Floats values(rows * kWidth);
  for (float& value : values) value = normal(random);
  return values;
}

// Empty if the values are refused.
Floats rounded(const Floats& values, std::string_view type, const Floats& importance = {}) {
  const Encoding& encoding = *find_encoding(type);
  std::vector<std::byte> bytes(encoding.bytes(values.size()));
  if (!round_rows(values, encoding, bytes.data(), importance)) return {};
  Floats result(values.size());
  encoding.decode(bytes.data(), result.size(), result.data());
  return result;
}

double relative_error(const Floats& values, const Floats& result, const Floats& importance = {}) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double weight = importance.empty() ? 1 : importance[i % kWidth];
    error += weight * std::pow(values[i] - result.at(i), 2);
    size += weight * std::pow(values[i], 2);
  }
  return std::sqrt(error / size);
}

struct Case {
  const char* type;
  double peer_error;  // of ggml_quantize_chunk on standard normal values
};

void PrintTo(const Case& given, std::ostream* out) { *out << given.type; }

class Rounding : public testing::TestWithParam<Case> {
 protected:
  const char* type = GetParam().type;
};

INSTANTIATE_TEST_SUITE_P(
    Types, Rounding,
    testing::Values(Case{"F16", 0.0002073}, Case{"Q8_0", 0.005348}, Case{"Q4_0", 0.08586},
                    Case{"Q4_1", 0.07816}, Case{"Q5_0", 0.04274}, Case{"Q5_1", 0.03787},
                    Case{"Q2_K", 0.2966}, Case{"Q3_K", 0.1508}, Case{"Q4_K", 0.07136},
                    Case{"Q5_K", 0.03614}, Case{"Q6_K", 0.01771}, Case{"IQ4_NL", 0.07606},
                    Case{"IQ4_XS", 0.07664}, Case{"TQ1_0", 0.8071}, Case{"TQ2_0", 0.8071}));

TEST_P(Rounding, IsAsCloseAsThePeer) {
  const Floats values = normal_values(64, 1);
  EXPECT_LT(relative_error(values, rounded(values, type)), 1.02 * GetParam().peer_error);
}

TEST(OutputMatrix, KeepsItsLargeValuesBest) {
  const Floats values = normal_values(64, 1);
  const auto error_of_large = [&](const Floats& importance) {
    const Floats result = rounded(values, "Q6_K", importance);
    double error = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::abs(values[i]) > 2) error += std::pow(values[i] - result[i], 2);
    }
    return error;
  };
  EXPECT_LT(error_of_large({}), 0.8 * error_of_large(Floats(kWidth, 1)));
}

TEST_P(Rounding, GivesARowTheSameValuesInAnyCompany) {
  EXPECT_TRUE(rc::check([&](uint32_t seed, bool weighted) {
    const Floats values = normal_values(*rc::gen::inRange<size_t>(1, 5), seed,
                                        std::ldexp(1.0F, *rc::gen::inRange(-20, 6)));
    Floats importance = weighted ? normal_values(1, seed + 1) : Floats{};
    for (float& weight : importance) weight = std::exp(weight);
    const Floats alone = rounded({values.end() - kWidth, values.end()}, type, importance);
    const Floats all = rounded(values, type, importance);
    RC_ASSERT(alone.size() == kWidth);
    RC_ASSERT(std::equal(alone.rbegin(), alone.rend(), all.rbegin()));
  }));
}

TEST_P(Rounding, KeepsZerosAndConstants) {
  for (const Floats& importance : {Floats{}, Floats(kWidth, 1)}) {
    const Floats zeros(kWidth);
    EXPECT_EQ(rounded(zeros, type, importance), zeros);
    for (const float constant : {0.37F, -0.37F}) {
      const Floats values(kWidth, constant);
      EXPECT_LT(relative_error(values, rounded(values, type, importance)), 0.003) << constant;
    }
  }
}

TEST_P(Rounding, RefusesWhatItCannotHold) {
  for (const float bad : {NAN, -NAN, INFINITY, -INFINITY, 5e8F, -1e30F}) {
    Floats values = normal_values(3, 2);
    values[2100] = bad;
    EXPECT_TRUE(rounded(values, type).empty()) << bad;
    EXPECT_TRUE(rounded(values, type, Floats(kWidth, 1)).empty()) << bad;
  }
}

TEST(Importance, LowersTheErrorWhereItIsHigh) {
  const Floats values = normal_values(16, 3);
  Floats importance(kWidth, 1);
  for (size_t column = 5; column < kWidth; column += 17) importance[column] = 300;
  for (const char* type : {"Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K",
                           "IQ4_NL", "IQ4_XS"}) {
    EXPECT_LT(relative_error(values, rounded(values, type, importance), importance),
              0.8 * relative_error(values, rounded(values, type), importance))
        << type;
  }
}

TEST(Ternary, WeightsAreKeptExactly) {
  Floats values = normal_values(4, 4);
  for (float& value : values) value = 0.375F * std::clamp(std::round(value), -1.0F, 1.0F);
  EXPECT_EQ(rounded(values, "TQ1_0"), values);
  EXPECT_EQ(rounded(values, "TQ2_0"), values);
}

TEST(BrainFloats, RoundToTheNearestWithTiesToEven) {
  EXPECT_EQ(rounded({0x1.01p0F, 0x1.03p0F, 0x1.0102p0F, -1e30F}, "BF16"),
            (Floats{1, 0x1.04p0F, 0x1.02p0F, -0x1.94p99F}));
  EXPECT_TRUE(rounded({NAN}, "BF16").empty());
}

TEST(Widen, AgreesWithDecodeOnEveryPattern) {
  std::vector<uint16_t> patterns(1 << 16);
  for (size_t i = 0; i < patterns.size(); ++i) patterns[i] = i;
  for (const char* type : {"F16", "BF16"}) {
    Floats fast(patterns.size());
    Floats plain(patterns.size());
    widen(*find_encoding(type), std::as_bytes(std::span(patterns)).data(), fast);
    find_encoding(type)->decode(patterns.data(), plain.size(), plain.data());
    EXPECT_TRUE(
        std::ranges::equal(std::as_bytes(std::span(fast)), std::as_bytes(std::span(plain))));
  }
}

}  // namespace
}  // namespace tensai
