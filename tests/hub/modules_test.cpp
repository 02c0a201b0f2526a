// The files of sentence-transformers' modules, whose names only modules.json tells.
#include "tests/hub/hub_fixture.hpp"

namespace tensai::test {
namespace {

class Modules : public Hub {
 protected:
  void publish(const std::string& folder) {
    files_["modules.json"] = R"([{"type": "a.Dense", "path": ")" + folder + R"("},
                                 {"type": "a.LogitScore", "path": "score"}])";
    files_["2_Dense/config.json"] = "{}";
    files_["2_Dense/model.safetensors"] = counting(5);
    files_["score/config.json"] = "{ }";
    hub_.commit(files_);
  }
};

TEST_F(Modules, ComeWithTheModelAndAreAskedAboutOnce) {
  publish("2_Dense");
  EXPECT_EQ(contents(resolve()), files_);
  hub_.site.take_requests();
  resolve();
  EXPECT_THAT(hub_.site.take_requests(), testing::IsEmpty());
}

TEST_F(Modules, AreAddedToACopyThatLacksThem) {
  publish("2_Dense");
  remove_all(resolve() / "2_Dense");
  EXPECT_EQ(contents(resolve()), files_);
}

TEST_F(Modules, ThatTheRepositoryLacksAreAskedAboutOnce) {
  publish("3_Dense");
  resolve();
  hub_.site.take_requests();
  resolve();
  EXPECT_THAT(hub_.site.take_requests(), testing::IsEmpty());
}

TEST_F(Modules, OutsideTheModelsFolderAreNotAskedFor) {
  publish("../2_Dense");
  resolve();
  for (const MockRequest& request : hub_.site.take_requests()) {
    EXPECT_THAT(request.path, testing::Not(testing::HasSubstr("Dense")));
  }
}

}  // namespace
}  // namespace tensai::test
