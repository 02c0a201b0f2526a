// The entry point behind TENSAI_FAMILY and TENSAI_BACKEND.
#pragma once

#include <string_view>

#include "tensai/abi/plugin.h"
#include "tensai/status.hpp"

namespace tensai::detail {

template <class Table>
inline const Table* host_service = nullptr;

// A Kind names the service that it needs from the host and the interface that it offers.
template <class Kind>
constexpr tensai_plugin plugin_entry() {
  return {.struct_size = sizeof(tensai_plugin),
          .abi_major = TENSAI_ABI_MAJOR,
          .abi_minor = TENSAI_ABI_MINOR,
          .init =
              [](const tensai_host* host) {
                return guarded([&] {
                  using Service = typename Kind::Service;
                  const void* table = host->get_interface(Kind::kServiceId);
                  if (table == nullptr) throw Error(text("the host lacks ", Kind::kServiceId));
                  host_service<Service> = static_cast<const Service*>(table);
                });
              },
          .get_interface = [](const char* id) -> const void* {
            return std::string_view(id) == Kind::kId ? &Kind::kInterface : nullptr;
          }};
}

}  // namespace tensai::detail
