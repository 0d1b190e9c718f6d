#include <algorithm>
#include <cctype>
#include <map>

#include "core/dtype.h"
#include "core/host.h"
#include "core/mapped.h"
#include "core/text.h"
#include "dataset/concat.h"
#include "dataset/memory_columns.h"
#include "formats/archives/file_set.h"
#include "formats/archives/idx.h"
#include "io/archives/gzip_stream.h"
#include "io/archives/unpack.h"
#include "io/sources.h"

namespace batchmill {
namespace {

struct IdxFile {
  SourcePtr source;
  std::string field;
  /// Empty if its name tells none.
  std::string split;
};

bool has_word(std::string_view name, std::string_view word) {
  const auto is_letter = [&](size_t at) {
    return at < name.size() && std::isalpha(static_cast<unsigned char>(name[at])) != 0;
  };
  for (size_t at = name.find(word); at != std::string_view::npos; at = name.find(word, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
  }
  return false;
}

std::vector<IdxFile> idx_files(const FileSet& set) {
  std::vector<IdxFile> files;
  for (const SourcePtr& source : set.files) {
    const std::string name = base_name(*source);
    const int axes = idx_axes(*source);
    if (axes == 0 && !is_idx_name(name)) continue;
    // torchvision leaves each download beside its unpacked copy.
    const auto is_copy = [&](const SourcePtr& other) {
      return other->name() + ".gz" == source->name();
    };
    if (!set.named && std::ranges::any_of(set.files, is_copy)) continue;
    const bool test = has_word(name, "t10k") || has_word(name, "test");
    files.push_back({source, axes == 1 || has_word(name, "labels") ? "label" : "image",
                     test                      ? "test"
                     : has_word(name, "train") ? "train"
                                               : ""});
  }
  return files;
}

ColumnPtr read_column(const IdxFile& file) {
  const std::string name = file.source->name();
  Array array = naming([&]() -> const std::string& { return name; },
                       [&] { return parse_idx(bytes_of(plain_bytes(*file.source))); });
  if (file.field == "label" && is_integer(array.dtype)) {
    const Array stored = std::exchange(array, Array::empty(DType::Int64, array.shape));
    convert(stored.data.get(), stored.dtype, array.data.get(), array.dtype, array.size());
  }
  return memory_column(array, name + ": " + file.field);
}

std::string names_of(const std::vector<IdxFile>& files) {
  return join(mapped(files, [](const IdxFile& file) { return base_name(*file.source); }));
}

// One file for each field.
Table read_together(const std::vector<IdxFile>& files) {
  std::vector<NamedColumn> columns;
  for (const IdxFile& file : files) {
    const IdxFile& first = files.front();
    if (!file.split.empty() && !first.split.empty() && file.split != first.split) {
      fail<ValueError>("{} and {} belong to different splits", first.source->name(),
                       file.source->name());
    }
    columns.push_back({file.field, read_column(file)});
    if (columns.back().column->rows() != columns.front().column->rows()) {
      fail<FormatError>("{} has {} rows, but {} has {}", first.source->name(),
                        columns.front().column->rows(), file.source->name(),
                        columns.back().column->rows());
    }
  }
  return Table::of(std::move(columns));
}

}  // namespace

bool is_idx_name(std::string_view base_name) {
  if (base_name.starts_with('.')) return false;
  if (base_name.ends_with(".gz")) base_name.remove_suffix(3);
  const std::string_view type = base_name.substr(base_name.rfind('-') + 1);
  return has_word(base_name, "idx") && (type == "ubyte" || type == "byte" || type == "short" ||
                                        type == "int" || type == "float" || type == "double");
}

int idx_axes(const ByteSource& source) {
  std::string head(std::min<int64_t>(source.size(), 4), '\0');
  if (!head.empty()) source.read(0, std::as_writable_bytes(std::span(head)));
  try {
    if (is_gzip(head))
      head.resize(GzipStream(source).read(std::as_writable_bytes(std::span(head))));
  } catch (const Damage&) {
    return 0;
  }
  return idx_axes(head);
}

bool is_idx(const FileSet& set) {
  const size_t count = idx_files(set).size();
  return count > 0 && (!set.named || count == set.files.size());
}

Table open_idx(const FileSet& set, const OpenOptions& options) {
  const std::vector<IdxFile> files = idx_files(set);
  const auto has = [&](std::string IdxFile::* property, std::string_view value) {
    return std::ranges::count(files, value, property) > 0;
  };
  std::vector<std::string> fields;
  for (const char* field : {"image", "label"}) {
    if (has(&IdxFile::field, field)) fields.emplace_back(field);
  }
  fields = choose_fields(set, options, fields);
  const auto split =
      choose_split(set, options, has(&IdxFile::split, "train"), has(&IdxFile::split, "test"));
  std::map<std::string, std::vector<IdxFile>> by_field;
  for (const IdxFile& file : files) {
    if (!split || file.split == split || (set.named && file.split.empty())) {
      by_field[file.field].push_back(file);
    } else if (file.split.empty()) {
      warn(fmt::format("{}: {} is left out, as its name tells no split; open it by its name",
                       set.name, names_of({file})));
    }
  }
  const size_t parts = by_field[fields.front()].size();
  for (const std::string& field : fields) {
    const std::vector<IdxFile>& own = by_field[field];
    if (own.empty()) {
      fail<FileNotFoundError>("{}: no {} file is there for the split '{}'; found {}", set.name,
                              field, split.value_or(""), names_of(files));
    }
    if (own.size() > 1 && !set.named) {
      fail<ValueError>("{}: there are several {} files: {}; open a list of those that you want",
                       set.name, field, names_of(own));
    }
    if (own.size() != parts) {
      fail<ValueError>("expected one label file for each image file, found {}", names_of(files));
    }
  }
  std::vector<Table> tables;
  for (size_t part = 0; part < parts; ++part) {
    const auto together = mapped(fields, [&](const auto& field) { return by_field[field][part]; });
    tables.push_back(read_together(together));
  }
  return concat_tables(tables);
}

}  // namespace batchmill
