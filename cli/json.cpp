#include "cli/json.hpp"

#include <nlohmann/json.hpp>

namespace tensai::cli {
namespace {

std::string dump(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Json::Json(double value) : text_(dump(value)) {}

Json::Json(const std::string& value) : text_(dump(value)) {}

Json Json::object(const Fields& fields) {
  Json result;
  result.text_ = "{";
  for (const auto& [key, value] : fields) result.append(dump(key) + ':' + value.text_);
  result.text_ += '}';
  return result;
}

void Json::append(std::string_view member) {
  if (text_.size() > 1) text_ += ',';
  text_ += member;
}

}  // namespace tensai::cli
