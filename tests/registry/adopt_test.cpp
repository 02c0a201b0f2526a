#include "tensai/adopt.hpp"

#include <gmock/gmock.h>

#include "tests/support/errors.hpp"

namespace tensai {
namespace {

// As a later SDK might declare it. An earlier one has only `first`.
struct Grown {
  uint32_t struct_size;
  uint32_t first;
  uint32_t added;
};

constexpr uint32_t kEarlierSize = offsetof(Grown, added);

TEST(Adopt, AFieldThatTheOtherSideLacksIsZero) {
  static constexpr Grown kEarlier{kEarlierSize, 1, 7};
  EXPECT_EQ(adopt(&kEarlier).first, 1);
  EXPECT_EQ(adopt(&kEarlier).added, 0);
  const Grown& table = adopt_table(&kEarlier, &Grown::first, "Grown");
  EXPECT_EQ(table.first, 1);
  EXPECT_EQ(table.added, 0);
  EXPECT_EQ(&adopt_table(&kEarlier, &Grown::first, "Grown"), &table);
}

TEST(Adopt, FieldsOfALaterVersionAreLeftAlone) {
  static constexpr Grown kLater{1000, 1, 7};
  EXPECT_EQ(adopt(&kLater).added, 7);
  EXPECT_EQ(&adopt_table(&kLater, &Grown::first, "Grown"), &kLater);
}

TEST(Adopt, ATableWithoutTheFirstVersionsFieldsIsRefused) {
  static constexpr Grown kCut{kEarlierSize - 1};
  EXPECT_THAT(test::error_of([] { adopt_table(&kCut, &Grown::first, "Grown"); }),
              testing::HasSubstr("7, not sizeof(Grown)"));
}

}  // namespace
}  // namespace tensai
