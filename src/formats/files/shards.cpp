// WebDataset's convention: "a/17.left.jpg" is the field "left.jpg" of the sample "a/17".

#include <algorithm>
#include <charconv>
#include <ranges>
#include <set>
#include <unordered_map>

#include "containers/numpy/header.h"
#include "core/host.h"
#include "core/text.h"
#include "dataset/memory_columns.h"
#include "dataset/time_units.h"
#include "formats/files/file_column.h"
#include "formats/files/file_formats.h"
#include "formats/files/names.h"
#include "formats/time_types.h"
#include "io/url.h"

namespace batchmill::files {
namespace {

constexpr std::string_view kKeyField = "__key__";
constexpr int64_t kMostNumberBytes = 32;
// NumPy pads all but the longest headers to this.
constexpr int64_t kNpyHeaderBytes = 128;
// Each has a word for every sample.
constexpr size_t kMostExtensions = 256;

// A shuffle reads neighbouring samples together, so that a server gets few requests. The order must
// not depend on where a shard lies, so a local one is read in the same way.
int64_t stretch_rows(const FileList& files, const RowFiles& rows) {
  constexpr int64_t kBytes = kMiB;
  constexpr int64_t kMostRows = 16;
  const int64_t fitting = share(std::ssize(rows), kBytes, files.archive()->size());
  return std::clamp<int64_t>(fitting, 1, std::min(kMostRows, std::ssize(rows)));
}

enum class Content : std::uint8_t { Bytes, Text, Integer, Array };

Content content_of(std::string_view name) {
  const std::string last = last_extension("." + std::string(name));
  if (last == "cls" || last == "cls2" || last == "class") return Content::Integer;
  if (last == "txt" || last == "text" || last == "json") return Content::Text;
  return last == "npy" ? Content::Array : Content::Bytes;
}

bool is_in_no_sample(std::string_view path) {
  const std::string_view stem = file_name(key_in(path));
  const std::string_view top = path.substr(0, path.find('/'));
  return is_hidden(path) || key_in(path).size() + 1 >= path.size() || stem == "README" ||
         stem == "LICENSE" || (top.starts_with("__") && top.ends_with("__"));
}

std::string extension_in(std::string_view path) {
  return lower_case(std::string(path.substr(key_in(path).size() + 1)));
}

struct Samples {
  /// A member of each sample.
  RowFiles first;
  /// In the order in which they come, and in lower case.
  std::vector<std::string> extensions;
  std::vector<RowFiles> members;
};

// `tar` takes files in the order of the file system, so a sample's members need not be neighbours.
Samples group_members(const FileList& files) {
  Samples samples;
  std::unordered_map<std::string_view, size_t> latest;
  PassedOver others;
  for (std::int32_t file = 0; file < files.size(); ++file) {
    const std::string_view path = files.path(file);
    if (is_in_no_sample(path)) {
      others.add(path);
      continue;
    }
    const std::string_view key = key_in(path);
    const std::string extension = extension_in(path);
    const size_t field =
        std::ranges::find(samples.extensions, extension) - samples.extensions.begin();
    if (field == kMostExtensions) {
      fail<FormatError>(
          "{}: the shard's members have over {} extensions, such as {}. A sample's key ends at the "
          "first dot of its files' names, so it can hold no dot. fields=[\"image\"] reads a tar of "
          "images whatever their names",
          files.name(), kMostExtensions, join(samples.extensions, ", ", 3));
    }
    if (field == samples.extensions.size()) {
      samples.extensions.push_back(extension);
      samples.members.emplace_back();
    }
    RowFiles& members = samples.members[field];
    const auto [known, is_new] = latest.try_emplace(key);
    size_t& row = known->second;
    if (is_new || (row < members.size() && members[row] != kNoFile)) {
      row = samples.first.size();
      samples.first.push_back(file);
    }
    if (row >= members.size()) members.resize(row + 1, kNoFile);
    members[row] = file;
  }
  for (RowFiles& members : samples.members) members.resize(samples.first.size(), kNoFile);
  others.tell(files.name(), "hidden, or in no sample");
  return samples;
}

// A name lists extensions with semicolons, and may end with a question mark.
std::vector<std::string> extensions_in(std::string_view name) {
  if (name.ends_with('?')) name.remove_suffix(1);
  std::vector<std::string> extensions;
  for (const auto part : std::views::split(name, ';')) {
    extensions.push_back(lower_case({part.begin(), part.end()}));
  }
  return extensions;
}

RowFiles members_of(const FileList& files, const Samples& samples, const std::string& name) {
  RowFiles rows(samples.first.size(), kNoFile);
  for (const std::string& extension : extensions_in(name)) {
    const auto found = std::ranges::find(samples.extensions, extension);
    if (found == samples.extensions.end()) continue;
    const RowFiles& members = samples.members[found - samples.extensions.begin()];
    std::ranges::transform(rows, members, rows.begin(),
                           [](auto one, auto other) { return one == kNoFile ? other : one; });
  }
  const int64_t missing = std::ranges::count(rows, kNoFile);
  if (missing == 0 || name.ends_with('?')) return rows;
  if (missing == std::ssize(rows)) {
    fail<KeyError>("{}: {}", files.name(), unknown_name("field", name, samples.extensions));
  }
  const int64_t row = std::ranges::find(rows, kNoFile) - rows.begin();
  fail<FormatError>(
      "{0}: the sample '{1}' in row {2} has no member .{3} ({4} of {5} samples lack it). In "
      "fields=, leave it out, write \"{3}?\" to allow gaps, or join the extensions that stand for "
      "each other, as in \"jpg;png\". The shard has {6}",
      files.name(), printable(key_in(files.path(samples.first[row]))), row, printable(name),
      count_text(missing), count_text(std::ssize(rows)), join(samples.extensions, ", ", 8));
}

std::string head_of(const FileList& files, int64_t file, int64_t most) {
  require_readable(files, file);
  std::string head(std::min(files.bytes(file), most), '\0');
  files.read(file, 0, std::as_writable_bytes(std::span(head)));
  return head;
}

int64_t integer_in(const FileList& files, int64_t file) {
  const std::string head = head_of(files, file, kMostNumberBytes);
  std::string_view text = head;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc{} && end == text.data() + text.size() &&
      files.bytes(file) <= kMostNumberBytes) {
    return value;
  }
  fail<FormatError>("{}: expected an integer, found \"{}\"; fields= can leave the field out",
                    files.name_of(file), printable(head));
}

ColumnPtr integer_column(const std::string& origin, const FileList& files, const RowFiles& rows) {
  std::vector<int64_t> values;
  values.reserve(rows.size());
  for (const int64_t file : rows) values.push_back(file == kNoFile ? -1 : integer_in(files, file));
  return memory_column(Array::copy_of(values), origin);
}

// Null unless all are plain numbers of one dtype, in shapes that differ in the first axis at most.
ColumnPtr array_column(const std::string& origin, const FileListPtr& files,
                       const RowFilesPtr& rows) {
  std::optional<Field> field;
  std::string time_unit;
  bool is_ragged = false;
  std::vector<std::int32_t> skipped(rows->size());
  numpy::Header header;
  std::string parsed;
  for (size_t row = 0; row < rows->size(); ++row) {
    check_interrupt();
    const int64_t file = (*rows)[row];
    is_ragged |= file == kNoFile;
    if (file == kNoFile) continue;
    const auto named = [&] { return files->name_of(file); };
    std::string head = head_of(*files, file, kNpyHeaderBytes);
    if (parsed.empty() || head != parsed || header.address > kNpyHeaderBytes) {
      header = naming(named, [&] { return numpy::read_header(*source_in(*files, file)); });
      parsed = std::move(head);
    }
    const Shape& shape = header.shape;
    if (header.type.kind != Type::Class::Number || header.type.swapped || !header.type.standard ||
        (header.fortran_order && shape.size() > 1)) {
      return nullptr;
    }
    if (const int64_t bytes = header.address + product(shape) * header.type.size;
        bytes != files->bytes(file)) {
      fail<FormatError>("{}: its header describes {} bytes, but it has {}", named(), bytes,
                        files->bytes(file));
    }
    skipped[row] = static_cast<std::int32_t>(header.address);
    if (!field) {
      field = Field{.dtype = header.type.dtype, .shape = shape};
      time_unit = time_unit_in(header.type);
    }
    is_ragged |= shape != field->shape;
    if (header.type.dtype != field->dtype || time_unit_in(header.type) != time_unit ||
        shape.size() != field->shape.size() ||
        !std::ranges::equal(shape | std::views::drop(1), field->shape | std::views::drop(1))) {
      return nullptr;
    }
  }
  if (!field || (is_ragged && field->shape.empty())) return nullptr;
  if (is_ragged) {
    field->kind = Kind::Ragged;
    field->shape[0] = kRaggedAxis;
  }
  ColumnPtr column = file_column(*std::move(field), origin, files, rows,
                                 stretch_rows(*files, *rows), std::move(skipped));
  return time_unit.empty() ? column : with_time_unit(column, time_unit);
}

ColumnPtr member_column(const FileListPtr& files, const Samples& samples, const std::string& name) {
  const std::string origin = files->name() + ": " + printable(name);
  if (name == kKeyField) {
    return path_column(origin, files, std::make_shared<const RowFiles>(samples.first), key_in);
  }
  const auto rows = std::make_shared<const RowFiles>(members_of(*files, samples, name));
  const std::vector<std::string> extensions = extensions_in(name);
  const auto all_are = [&](Content content) {
    return std::ranges::all_of(extensions,
                               [&](const auto& one) { return content_of(one) == content; });
  };
  const int64_t stretch = stretch_rows(*files, *rows);
  if (all_are(Content::Integer)) return integer_column(origin, *files, *rows);
  if (all_are(Content::Text))
    return file_column({.kind = Kind::String}, origin, files, rows, stretch);
  if (all_are(Content::Array)) {
    if (ColumnPtr column = array_column(origin, files, rows)) return column;
    warn(origin +
         " comes as the bytes of its files, as they are not all numbers of one dtype in C order "
         "whose shapes differ in the first axis at most");
  }
  return file_column(bytes_field(), origin, files, rows, stretch);
}

}  // namespace

int64_t shard_head_bytes(std::string_view path) {
  const Content content = content_of(file_name(path));
  if (content == Content::Integer) return kMostNumberBytes;
  return content == Content::Array ? kNpyHeaderBytes : 0;
}

std::vector<std::string> extensions_beside(const FileList& files, const Table& table) {
  std::set<std::string> extensions;
  for (int64_t file = 0; file < files.size(); ++file) {
    if (!is_in_no_sample(files.path(file))) extensions.insert(extension_in(files.path(file)));
  }
  for (const std::string& name : table.names()) extensions.erase(name);
  return {extensions.begin(), extensions.end()};
}

Table open_shard(const FileListPtr& files, const OpenOptions& options) {
  const Samples samples = group_members(*files);
  if (samples.first.empty()) return {};
  std::vector<NamedColumn> columns;
  for (const std::string& name : options.fields.value_or(samples.extensions)) {
    if (std::ranges::count(columns, name, &NamedColumn::name) > 0) continue;
    columns.push_back({name, member_column(files, samples, name)});
  }
  return Table::of(std::move(columns));
}

}  // namespace batchmill::files
