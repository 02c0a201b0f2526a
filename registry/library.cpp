#include "registry/library.hpp"

#include <dlfcn.h>

#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>

#include "tensai/error.hpp"

namespace tensai {

const tensai_plugin& load_entry(const std::filesystem::path& path) {
  try {
    // Binding at once turns a missing symbol into a skipped plugin instead of a later crash.
    // Plugins' tables and messages are used until exit, so the library outlives its handle.
    constexpr auto kKeep = static_cast<boost::dll::load_mode::type>(RTLD_NODELETE);
    const boost::dll::shared_library library(path, boost::dll::load_mode::rtld_now | kKeep);
    return library.get<const tensai_plugin>("tensai_plugin_entry");
  } catch (const std::system_error& error) {
    throw Error(text("cannot be loaded: ", error.what()));
  }
}

std::filesystem::path program_path() { return boost::dll::program_location(); }

}  // namespace tensai
