// A setting that the family never asked for is skipped, and so might change the model's results
// without anyone knowing. Configs also collect many keys that cannot, which must not refuse a
// model.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "host/core/checkpoint/checkpoint.hpp"

namespace tensai {

struct UnreadSetting {
  std::string key;
  // It is switched on, and its name speaks of a part of the computation.
  bool changes_results;
};

// Leaves out those that are known to be harmless, such as a dropout rate. `asked` has the keys that
// the family asked for; an object's key stands for all within it. With a `prefix`, only the keys
// that start so count, and else the text model's.
std::vector<UnreadSetting> find_unread_settings(const Checkpoint& checkpoint,
                                                const std::set<std::string, std::less<>>& asked,
                                                const std::string& prefix);

}  // namespace tensai
