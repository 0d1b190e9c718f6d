#include "batchmill/inspect.h"

#include <algorithm>

#include "batchmill/loader.h"
#include "command.h"
#include "core/text.h"
#include "opening.h"

namespace batchmill::cli {
namespace {

constexpr size_t kMostFilesShown = 3;

Json describe(const Field& field) {
  Json json{{"name", field.name},
            {"kind", kind_name(field.kind)},
            {"dtype", field.kind == Kind::String ? "string" : dtype_name(field.dtype)},
            {"shape", Json::array()}};
  for (const int64_t size : field.shape) json["shape"].push_back(size < 0 ? Json() : Json(size));
  if (field.categories) {
    json["categories"] = Json::array();
    for (const Label& label : *field.categories) {
      std::visit([&](const auto& value) { json["categories"].push_back(value); }, label);
    }
  }
  return json;
}

Json describe(const FileContents& file) {
  Json json{{"name", file.name}, {"format", file.format}, {"items", Json::array()}};
  for (const StoredItem& item : file.items) {
    json["items"].push_back({{"path", item.path},
                             {"shape", item.shape},
                             {"type", item.type},
                             {"storage", item.storage},
                             {"problem", or_null(item.problem)}});
  }
  return json;
}

void print(const FileContents& file) {
  fmt::print("{} ({})\n", printable(file.name), file.format);
  std::vector<std::vector<std::string>> rows;
  rows.reserve(file.items.size());
  for (const StoredItem& item : file.items) {
    rows.push_back({"", item.path, shape_text(item.shape), item.type, item.storage,
                    item.problem.empty() ? "" : "not a field: " + item.problem});
  }
  print_table(rows);
  fmt::print("\n");
}

void print(const Schema& schema) {
  std::vector<std::vector<std::string>> rows;
  for (const Field& field : schema) {
    std::vector<std::string> labels;
    if (field.categories) labels = mapped(*field.categories, label_text);
    rows.push_back({"", field.name, type_text(field), join(labels, ", ", 4)});
  }
  fmt::print("As a dataset\n");
  print_table(rows);
}

class Inspect final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return opening_.arguments({{"-b,--batch-size", "Rows in a batch", &batch_size_},
                               {"-m,--memory", "The memory budget", &memory_}});
  }

  int run(bool as_json) override {
    const LoaderOptions options{.batch_size = at_least("--batch-size", batch_size_, 1),
                                .shuffle = Shuffle::Auto,
                                .memory = byte_size("--memory", memory_),
                                .shard = Shard::Off};
    const std::vector<FileContents> files = inspect(opening_.sources(), opening_.options());
    // What a file holds is worth showing even if it does not make a dataset as it stands.
    std::optional<Dataset> dataset;
    std::string plan;
    std::string problem;
    try {
      dataset = open(opening_.sources(), opening_.options());
      plan = Loader(*dataset, options).explain();
    } catch (const KeyError&) {
      throw;
    } catch (const Error& error) {
      problem = error.what();
    }

    if (as_json) {
      Json json{{"files", Json::array()}, {"rows", nullptr}, {"fields", Json::array()}};
      for (const FileContents& file : files) json["files"].push_back(describe(file));
      if (dataset) {
        json["rows"] = dataset->size();
        for (const Field& field : dataset->schema()) json["fields"].push_back(describe(field));
      }
      json["plan"] = or_null(plan);
      json["problem"] = or_null(problem);
      print_json(json);
      return 0;
    }
    for (size_t i = 0; i < std::min(files.size(), kMostFilesShown); ++i) print(files[i]);
    if (files.size() > kMostFilesShown) {
      fmt::print("... and {} more files\n\n", files.size() - kMostFilesShown);
    }
    if (dataset) print(dataset->schema());
    if (!plan.empty())
      fmt::print("\nShuffled in batches of {}\n{}\n", batch_size_, printable_lines(plan));
    if (!problem.empty())
      fmt::print("It cannot be loaded as it stands: {}\n", printable_lines(problem));
    return 0;
  }

 private:
  Opening opening_;
  int64_t batch_size_ = 256;
  std::string memory_ = "2GiB";
};

const Registration inspect_command("inspect",
                                   "Show what files hold, and how they would be shuffled",
                                   std::make_unique<Inspect>());

}  // namespace
}  // namespace batchmill::cli
