#pragma once

#include "host/models/catalog/local_models.hpp"
#include "host/server/service/services.hpp"

namespace tensai {

enum class Role { generation, embedding, rerank };

// A model under a name that clients may ask for, for one kind of work.
struct ServedModel {
  std::string id;
  Role role = Role::generation;
  LocalModel files;
  std::optional<TemplateSource> chat_template;  // in place of its own
  size_t adapter = kAllAdapters;                // as `Sharing::adapter`
  bool is_named = false;                        // on the command line
  // Those with one key share a loaded model: a base and its adapters, or one file with several
  // system prompts.
  std::string key;
  std::function<std::unique_ptr<Service>(MemoryBudget&)> load;
};

}  // namespace tensai
