// The cases of `tensai-host plugins check`, on each backend of this build that needs no device.
#include "host/core/graph/op_rules.hpp"
#include "host/workbench/conformance/cases.hpp"
#include "tests/ops/ternary_backends.hpp"
#include "tests/runtime/models.hpp"

namespace tensai::test {
namespace {

DeviceHandle device_of(const std::string& backend) {
  return open_devices(built_plugins(), *built_plugins().backends({&backend, 1})[0]).at(0);
}

class Conformance : public OnBackend {
 protected:
  // Returns the ops that the backend ran.
  static std::set<std::string> pass_every_case() {
    conformance::Trial trial(device_of(GetParam()), device_of("cpu-generic"));
    for (const conformance::Case& each : conformance::all_cases()) {
      EXPECT_NO_THROW(each.run(trial)) << each.name;
    }
    return trial.ops();
  }
};

class Complete : public Conformance {};
class Specialist : public Conformance {};

TEST_P(Complete, RunsEveryOpAsTheOracleDoes) {
  std::set<std::string> all = {"take_rows"};
  for (const OpRule& rule : op_rules()) all.emplace(rule.op);
  EXPECT_EQ(pass_every_case(), all);
}

TEST_P(Specialist, MultipliesAsTheOracleDoes) { EXPECT_TRUE(pass_every_case().contains("linear")); }

INSTANTIATE_TEST_SUITE_P(Cpu, Complete, testing::ValuesIn(kCpuBackends), test_name);
INSTANTIATE_TEST_SUITE_P(Blas, Specialist, testing::Values("blas"), test_name);
#ifdef __x86_64__
INSTANTIATE_TEST_SUITE_P(Ternary, Specialist, testing::ValuesIn(kTernaryBackends), test_name);
#endif

}  // namespace
}  // namespace tensai::test
