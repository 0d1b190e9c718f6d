#include "batchmill/check.h"

#include <unistd.h>

#include <algorithm>

#include "command.h"
#include "core/base.h"
#include "opening.h"

namespace batchmill::cli {
namespace {

Json describe(const std::vector<Finding>& findings) {
  return mapped(findings, [&](const Finding& finding) -> Json {
    return {{"file", finding.file},
            {"field", or_null(finding.field)},
            {"row", or_null(finding.row)},
            {"last_row", or_null(finding.last_row)},
            {"message", finding.message}};
  });
}

Json describe(const CheckReport& report) {
  Json files = Json::array();
  for (const CheckedFile& file : report.files) {
    files.push_back({{"name", file.name},
                     {"format", or_null(file.format)},
                     {"arrays", file.arrays},
                     {"bytes_decoded", file.bytes_decoded}});
  }
  return {{"ok", report.ok()},
          {"files", files},
          {"problems", describe(report.problems)},
          {"unlisted", report.unlisted},
          {"notes", describe(report.notes)}};
}

class Check final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return opening_.arguments(
        {{"-t,--threads", "Threads to decode on; 0 is this process's share of the cores",
          &threads_},
         {"--limit", "The most problems to list for one field of one file", &options_.limit},
         {"--progress", "Show progress even if stderr is not a terminal", &options_.progress}});
  }

  int run(bool as_json) override {
    options_.open = opening_.options();
    options_.progress |= isatty(STDERR_FILENO) != 0;
    at_least("--limit", options_.limit, 1);
    if (at_least("--threads", threads_, 0) != 0)
      options_.threads = static_cast<int>(std::min<int64_t>(threads_, 4096));
    const CheckReport report = check(opening_.sources(), options_);
    as_json ? print_json(describe(report)) : fmt::print("{}\n", report_text(report));
    return report.ok() ? 0 : 1;
  }

 private:
  Opening opening_;
  CheckOptions options_;
  int64_t threads_ = 0;
};

const Registration check_command("check", "Read all of the files, and list what is wrong with them",
                                 std::make_unique<Check>());

}  // namespace
}  // namespace batchmill::cli
