#include "batchmill/catalog.h"

#include "command.h"
#include "core/text.h"
#include "io/url.h"

namespace batchmill::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

Json describe(const catalog::Info& info) {
  Json json{
      {"name", info.name},         {"description", info.description}, {"homepage", info.homepage},
      {"citation", info.citation}, {"categories", info.categories},   {"splits", Json::object()},
      {"resources", Json::array()}};
  for (const catalog::Split& split : info.splits) {
    json["splits"][split.name] = {{"files", split.files}, {"rows", or_null(split.rows)}};
  }
  for (const catalog::Resource& resource : info.resources) {
    json["resources"].push_back({{"name", resource.name},
                                 {"urls", mapped(resource.urls, public_name)},
                                 {"sha256", resource.sha256},
                                 {"size", or_null(resource.size)}});
  }
  return json;
}

class ListCatalog final : public Command {
 public:
  std::vector<Argument> arguments() override { return {}; }

  int run(bool as_json) override {
    Json json = Json::array();
    Rows rows;
    for (const std::string& name : catalog::list_datasets()) {
      const catalog::Info info = catalog::info(name);
      json.push_back({{"name", name}, {"description", info.description}});
      rows.push_back({name, info.description});
    }
    as_json ? print_json(json) : print_table(rows);
    return 0;
  }
};

class Describe final : public Command {
 public:
  std::vector<Argument> arguments() override { return {{"name", "The dataset", &name_, true}}; }

  int run(bool as_json) override {
    const catalog::Info info = catalog::info(name_);
    Rows rows{
        {info.name, info.description}, {"homepage", info.homepage}, {"citation", info.citation}};
    for (const auto& [field, names] : info.categories) {
      rows.push_back({field, fmt::format("{} classes: {}", names.size(), join(names, ", ", 10))});
    }
    for (const catalog::Split& split : info.splits) {
      const std::string count = split.rows ? count_text(*split.rows) + " rows in " : "";
      rows.push_back({split.name, count + join(split.files)});
    }
    for (const catalog::Resource& resource : info.resources) {
      const std::string size = resource.size ? ", " + bytes_text(*resource.size) : "";
      rows.push_back({"file", resource.name + size});
      rows.push_back({"", "SHA-256 " + resource.sha256});
      for (const std::string& url : resource.urls) rows.push_back({"", public_name(url)});
    }
    as_json ? print_json(describe(info)) : print_table(rows);
    return 0;
  }

 private:
  std::string name_;
};

class Fetch final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"name", "The dataset", &name_, true},
            {"--split", "Fetch only the files of this split", &split_},
            {"--root", "The folder for datasets, in place of BATCHMILL_HOME or the cache", &root_},
            {"--mirror", "A folder's URL or path to try first; may be repeated", &options_.mirrors},
            {"--skip-integrity-check", "Trust files that are already there",
             &options_.skip_integrity_check},
            {"-q,--quiet", "Show no progress", &quiet_}};
  }

  int run(bool as_json) override {
    if (!root_.empty()) options_.root = root_;
    options_.progress = !quiet_;
    const std::vector<std::string> paths =
        catalog::fetch(name_, split_.empty() ? std::nullopt : std::optional(split_), options_);
    Rows rows;
    for (const std::string& path : paths) rows.push_back({path});
    as_json ? print_json({{"name", name_}, {"files", paths}}) : print_table(rows);
    return 0;
  }

 private:
  std::string name_;
  std::string split_;
  std::string root_;
  bool quiet_ = false;
  catalog::Options options_;
};

const Registration list_catalog("catalog list", "List the named datasets",
                                std::make_unique<ListCatalog>());
const Registration info("catalog info", "Describe a dataset without downloading it",
                        std::make_unique<Describe>());
const Registration fetch("catalog fetch", "Download and verify a dataset, and print its paths",
                         std::make_unique<Fetch>());

}  // namespace
}  // namespace batchmill::cli
