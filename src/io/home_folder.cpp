#include "io/home_folder.h"

#include "core/base.h"
#include "core/host.h"

namespace batchmill {

std::filesystem::path home_folder() {
  const auto variable = [](const char* name) {
    return std::filesystem::path(first_variable({name}));
  };
  if (auto own = variable("BATCHMILL_HOME"); !own.empty()) return own;
  if (const auto cache = variable("XDG_CACHE_HOME"); cache.is_absolute())
    return cache / "batchmill";
  if (const auto home = variable("HOME"); !home.empty()) return home / ".cache" / "batchmill";
  fail<Error>("there is no folder for batchmill's files: set BATCHMILL_HOME or HOME");
}

}  // namespace batchmill
