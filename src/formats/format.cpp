#include "formats/format.h"

#include <algorithm>
#include <deque>

#include "core/sync.h"
#include "core/text.h"
#include "formats/arrays/array_formats.h"
#include "formats/cells/matrix_market.h"
#include "formats/files/file_formats.h"
#include "io/sources.h"

namespace batchmill {
namespace {

struct Registry {
  Registry() {
    std::ranges::move(files::file_formats(), std::back_inserter(formats));
    std::ranges::move(archive_formats(), std::back_inserter(formats));
  }

  Mutex mutex;
  // A MuData file has an AnnData file's `obs` and `var` too, and any container is a plain table.
  std::deque<Format> formats{
      flat_tokens_format(),          numpy_format(),          scipy_format(),
      cells::mudata_format(),        cells::anndata_format(), cells::loom_format(),
      cells::tenx_format(),          store_format(),          table_format(),
      cells::matrix_market_format(), megatron_format()};
};

Registry& registry() {
  static auto* const one = new Registry;
  return *one;
}

std::vector<const Format*> known_formats() {
  const std::lock_guard lock(registry().mutex);
  std::vector<const Format*> formats;
  for (const Format& format : registry().formats) formats.push_back(&format);
  return formats;
}

// What to try with a file of no known format.
std::string advice_for(const Input& input) {
  const std::string name = base_name(*input.source);
  if (input.head.starts_with("ARROW1") || name.ends_with(".arrow")) {
    return "Open an Arrow IPC file with pyarrow, and pass its table to from_arrow";
  }
  if (is_zip(input.head) && name.ends_with(".npz")) return "An .npz may hold only .npy files";
  if (is_gzip(input.head) || is_zip(input.head) || is_tar(input.head)) {
    return "Unpack it, if it holds NumPy, Parquet, Matrix Market or token files";
  }
  for (const char* signature : {"BZh",
                                "\xfd"
                                "7zXZ",
                                "\x28\xb5\x2f\xfd", "7z\xbc\xaf"}) {
    if (input.head.starts_with(signature)) return "Unpack it: only gzip, zip and tar are read";
  }
  return "If it is a flat file of tokens, pass dtype= (such as \"uint16\") with sequence_length= "
         "or separator=, and header_bytes= if it has a header. Of Megatron's pair, open the .idx";
}

}  // namespace

bool Format::takes(std::string_view option) const {
  return std::ranges::count(options, option, &Option::name) > 0;
}

void add_format(Format format) {
  const std::lock_guard lock(registry().mutex);
  registry().formats.push_back(std::move(format));
}

const Format* format_of(const Input& input) {
  for (const Format* format : known_formats()) {
    if (format->matches(input)) return format;
  }
  return nullptr;
}

const Format* format_named(std::string_view name) {
  const std::vector<const Format*> formats = known_formats();
  const auto found = std::ranges::find(formats, name, &Format::name);
  return found == formats.end() ? nullptr : *found;
}

void refuse_format(const Input& input) {
  if (input.head.empty()) fail<FormatError>("{}: the file is empty", input.name);
  if (is_parquet(input.head)) {
    fail<FormatError>("{}: Parquet is read through pyarrow, so only from Python: batchmill.open",
                      input.name);
  }
  fail<FormatError>(
      "{}: not HDF5 or any other format that batchmill reads; it starts with \"{}\". {}",
      input.name, printable(std::string_view(input.head).substr(0, 24)), advice_for(input));
}

void check_options(const Input& input, const OpenOptions& options) {
  for (const Format* other : known_formats()) {
    for (const Option& option : other->options) {
      if (!option.is_given(options) || input.format->takes(option.name)) continue;
      fail<ValueError>("{} is {}, but {}= is for {}", input.name, input.format->name, option.name,
                       option.is_for);
    }
  }
}

}  // namespace batchmill
