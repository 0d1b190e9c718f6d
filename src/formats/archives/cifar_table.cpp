#include <algorithm>

#include "core/host.h"
#include "core/mapped.h"
#include "dataset/composite_columns.h"
#include "dataset/memory_columns.h"
#include "formats/archives/cifar.h"
#include "formats/archives/file_set.h"
#include "io/archives/unpack.h"
#include "io/sources.h"

namespace batchmill {
namespace {

using FileNames = std::vector<std::string_view>;

struct LabelKind {
  std::string field;
  /// The file with the class names.
  std::string_view meta;
  /// The python edition's keys for the labels and for their names.
  std::string_view key;
  std::string_view names_key;
};

struct Edition {
  bool pickled;
  FileNames train;
  FileNames test;
  /// In the order of a binary record.
  std::vector<LabelKind> labels;
};

const std::vector<Edition>& editions() {
  static const std::vector<Edition> all{
      {true,
       {"data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4", "data_batch_5"},
       {"test_batch"},
       {{"label", "batches.meta", "labels", "label_names"}}},
      {false,
       {"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin", "data_batch_4.bin",
        "data_batch_5.bin"},
       {"test_batch.bin"},
       {{"label", "batches.meta.txt"}}},
      {true,
       {"train"},
       {"test"},
       {{"coarse_label", "meta", "coarse_labels", "coarse_label_names"},
        {"label", "meta", "fine_labels", "fine_label_names"}}},
      {false,
       {"train.bin"},
       {"test.bin"},
       {{"coarse_label", "coarse_label_names.txt"}, {"label", "fine_label_names.txt"}}},
  };
  return all;
}

bool contains(const FileNames& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

bool has_any(const FileSet& set, const FileNames& names) {
  return std::ranges::any_of(
      set.files, [&](const SourcePtr& file) { return contains(names, base_name(*file)); });
}

// Null if there is none.
SourcePtr file_called(const FileSet& set, std::string_view name) {
  SourcePtr found;
  for (const SourcePtr& file : set.files) {
    if (base_name(*file) != name) continue;
    if (found) fail<FormatError>("{}: more than one file is called {}", set.name, name);
    found = file;
  }
  if (!found && !set.named) fail<FormatError>("{}: CIFAR's file {} is missing", set.name, name);
  return found;
}

const Edition* edition_of(const FileSet& set) {
  for (const Edition& edition : editions()) {
    if (!has_any(set, edition.train) && !has_any(set, edition.test)) continue;
    // CIFAR-100's batches have names that anything might have.
    if (edition.labels.size() == 1 || has_any(set, {edition.labels.back().meta})) return &edition;
  }
  return nullptr;
}

std::vector<SourcePtr> batch_files(const FileSet& set, const Edition& edition,
                                   const OpenOptions& options) {
  const auto split =
      choose_split(set, options, has_any(set, edition.train), has_any(set, edition.test));
  std::vector<SourcePtr> files;
  if (!set.named) {
    for (const auto name : split == "test" ? edition.test : edition.train) {
      files.push_back(file_called(set, name));
    }
    return files;
  }
  for (const SourcePtr& file : set.files) {
    const std::string name = base_name(*file);
    if (contains(edition.train, name)) {
      if (split != "test") files.push_back(file);
    } else if (contains(edition.test, name)) {
      if (split != "train") files.push_back(file);
    } else if (is_cifar_batch_name(name) || !is_cifar_name(name)) {
      fail<ValueError>("{}: it is not of the edition of CIFAR that the other files are",
                       file->name());
    }
  }
  return files;
}

CifarBatch read_batch(const ByteSource& file, const Edition& edition) {
  check_interrupt();
  return naming([&] { return file.name(); },
                [&] {
                  const Array bytes = plain_bytes(file);
                  if (!edition.pickled) {
                    return parse_cifar_records(bytes_of(bytes), std::ssize(edition.labels));
                  }
                  const FileNames keys = mapped(edition.labels, &LabelKind::key);
                  return parse_cifar_pickle(bytes_of(bytes), keys);
                });
}

std::vector<Label> read_classes(const ByteSource& file, const LabelKind& kind) {
  const auto names = naming([&] { return file.name(); },
                            [&] {
                              const Array bytes = plain_bytes(file);
                              return kind.names_key.empty()
                                         ? parse_cifar_names(bytes_of(bytes))
                                         : parse_cifar_meta(bytes_of(bytes), kind.names_key);
                            });
  return {names.begin(), names.end()};
}

// Releases each batch's images as it goes.
Array joined_images(std::vector<CifarBatch>& batches) {
  int64_t rows = 0;
  for (const CifarBatch& batch : batches) rows += batch.images.shape[0];
  if (batches.size() == 1) return batches[0].images.reshaped({rows, 3, 32, 32});
  Array images = Array::empty(DType::UInt8, {rows, 3, 32, 32});
  std::byte* out = images.data.get();
  for (CifarBatch& batch : batches) {
    out = std::ranges::copy(bytes_of(std::exchange(batch.images, {})), out).out;
  }
  return images;
}

}  // namespace

bool is_cifar_batch_name(std::string_view base_name) {
  return std::ranges::any_of(editions(), [&](const Edition& edition) {
    return contains(edition.train, base_name) || contains(edition.test, base_name);
  });
}

bool is_cifar_name(std::string_view base_name) {
  for (const Edition& edition : editions()) {
    if (std::ranges::count(edition.labels, base_name, &LabelKind::meta) > 0) return true;
  }
  return is_cifar_batch_name(base_name);
}

bool is_cifar(const FileSet& set) { return edition_of(set) != nullptr; }

Table open_cifar(const FileSet& set, const OpenOptions& options) {
  const Edition* edition = edition_of(set);
  std::vector<std::string> fields{"image", "label"};
  if (edition->labels.size() > 1) fields.emplace_back("coarse_label");
  fields = choose_fields(set, options, fields);
  const std::vector<SourcePtr> files = batch_files(set, *edition, options);
  auto batches = mapped(files, [&](const SourcePtr& file) { return read_batch(*file, *edition); });

  const auto column_of = [&](const std::string& field) {
    const std::string origin = set.name + ": " + field;
    const auto kind = std::ranges::find(edition->labels, field, &LabelKind::field);
    if (kind == edition->labels.end()) return memory_column(joined_images(batches), origin);
    const SourcePtr meta = file_called(set, kind->meta);
    std::vector<Label> classes = meta ? read_classes(*meta, *kind) : std::vector<Label>{};
    std::vector<int64_t> codes;
    for (size_t i = 0; i < files.size(); ++i) {
      const std::vector<int64_t>& labels = batches[i].labels[kind - edition->labels.begin()];
      for (size_t row = 0; meta && row < labels.size(); ++row) {
        if (labels[row] >= 0 && labels[row] < std::ssize(classes)) continue;
        fail<FormatError>("{}: the {} of row {} is {}, but {} names {} classes", files[i]->name(),
                          field, row, labels[row], kind->meta, classes.size());
      }
      codes.insert(codes.end(), labels.begin(), labels.end());
    }
    const ColumnPtr column = memory_column(Array::copy_of(codes), origin);
    return meta ? categorical_column(column, std::move(classes)) : column;
  };
  std::vector<NamedColumn> columns;
  columns.reserve(fields.size());
  for (const std::string& field : fields) columns.push_back({field, column_of(field)});
  return Table::of(std::move(columns));
}

}  // namespace batchmill
