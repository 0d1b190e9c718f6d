// Tokens that lie end to end in a file, cut into rows by Megatron's index or by the options.

#include <algorithm>

#include "chunked/numpy_type.h"
#include "containers/numpy/files.h"
#include "core/dtype.h"
#include "core/host.h"
#include "core/text.h"
#include "dataset/composite_columns.h"
#include "formats/arrays/array_formats.h"
#include "formats/arrays/megatron_index.h"
#include "io/archives/unpack.h"
#include "io/sources.h"

namespace batchmill {
namespace {

constexpr int64_t kScannedTokens = 4 * kMiB;
constexpr int64_t kLlmcHeaderBytes = 1024;

ColumnPtr tokens_in(const SourcePtr& file, numpy::Header header) {
  return column_of(numpy::flat_array(file, std::move(header), file->name()));
}

// The file beside it that differs only in its extension.
SourcePtr namesake(const ByteSource& file, const char* extension) {
  const std::string name = base_name(file);
  return open_beside(file, locate_beside(file, name.substr(0, name.rfind('.')) + extension, false));
}

ColumnPtr megatron_tokens(const SourcePtr& file) {
  const auto index = MegatronIndex::of(*file);
  const std::string name = base_name(*file);
  const SourcePtr data = namesake(*file, ".bin");
  if (index.tokens > data->size() / item_size(index.dtype)) {
    fail<FormatError>("{}: the file is truncated: {} lists {} tokens of {}, but it has {} bytes",
                      data->name(), name, count_text(index.tokens), dtype_name(index.dtype),
                      count_text(data->size()));
  }
  if (const int64_t rest = data->size() - index.tokens * item_size(index.dtype); rest > 0) {
    warn(fmt::format("{}: its last {} bytes are in no sequence of {}; are the two of one pair?",
                     data->name(), count_text(rest), name));
  }
  const auto load = [=] {
    std::vector<int64_t> offsets =
        naming([&] { return file->name(); }, [&] { return index.offsets(*file); });
    file->check_unchanged();
    return offsets;
  };
  return ragged_column(tokens_in(data, {numpy_type(dtype_name(index.dtype)), {index.tokens}}),
                       std::make_shared<Offsets>(index.sequences, index.tokens, file->name(), load,
                                                 [=] { return Identity::of("megatron", file); }));
}

// llm.c starts its files with a signature, a version and a count, which would pass for tokens.
void check_llmc_header(const Input& input, DType dtype, int64_t header_bytes) {
  if (input.source->size() < kLlmcHeaderBytes) return;
  const auto word = [&](int64_t i) {
    return load<std::int32_t>(reinterpret_cast<const std::byte*>(input.head.data()), i);
  };
  const bool narrow = word(0) == 20240520 && word(1) == 1;
  if (!narrow && !(word(0) == 20240801 && word(1) == 7)) return;
  const DType own = narrow ? DType::UInt16 : DType::UInt32;
  if (header_bytes != kLlmcHeaderBytes || item_size(dtype) != item_size(own)) {
    fail<ValueError>("{} has llm.c's header: pass header_bytes={} and dtype=\"{}\"", input.name,
                     kLlmcHeaderBytes, dtype_name(own));
  }
  const int64_t found = (input.source->size() - header_bytes) / item_size(own);
  if (found < word(2)) {
    fail<Damage>("the file is truncated: its header lists {} tokens, but it has {}",
                 count_text(word(2)), count_text(found));
  }
}

// Only its index tells the type of Megatron's tokens, and a wrong one would read without an error.
void check_against_index(const Input& input, DType dtype) try {
  if (input.remote || !input.name.ends_with(".bin")) return;
  const SourcePtr file = namesake(*input.source, ".idx");
  const DType own = MegatronIndex::of(*file).dtype;
  if (item_size(own) == item_size(dtype)) return;
  fail<ValueError>("{}: {} says that its tokens are {}, and not {}", input.name, base_name(*file),
                   dtype_name(own), dtype_name(dtype));
} catch (const FormatError&) {
  return;  // It has no such index.
}

// All the tokens of a file, as one axis.
numpy::Header describe_tokens(const Input& input, const OpenOptions& options) {
  if (numpy::is_npy(input.head)) {
    numpy::Header header = numpy::read_header(*input.source);
    const Type& type = header.type;
    if (header.shape.size() != 1 || type.kind != Type::Class::Number ||
        options.dtype.value_or(type.dtype) != type.dtype ||
        (options.header_bytes != 0 && options.header_bytes != header.address)) {
      fail<ValueError>(
          "{} holds {} of the shape {}; to cut it into rows it needs one axis, and no "
          "other dtype= or header_bytes=",
          input.name, type.text, shape_text(header.shape));
    }
    return header;
  }
  if (!options.dtype) {
    fail<ValueError>("{}: pass dtype=, the type of its tokens, such as \"uint16\"", input.name);
  }
  const int64_t bytes = input.source->size() - std::max<int64_t>(0, options.header_bytes);
  if (options.header_bytes < 0 || bytes < 0) {
    fail<ValueError>("{}: expected header_bytes of 0 to {}, found {}", input.name,
                     input.source->size(), options.header_bytes);
  }
  check_llmc_header(input, *options.dtype, options.header_bytes);
  check_against_index(input, *options.dtype);
  const std::string_view name = dtype_name(*options.dtype);
  if (bytes % item_size(*options.dtype) != 0) {
    fail<Damage>(
        "its {} bytes of tokens are no whole number of {}; it is truncated, or dtype= or "
        "header_bytes= is wrong",
        count_text(bytes), name);
  }
  return {numpy_type(name), {bytes / item_size(*options.dtype)}, false, options.header_bytes};
}

ColumnPtr equal_rows(const Input& input, numpy::Header header, int64_t length) {
  const int64_t tokens = header.shape[0];
  if (length < 1 || length > INT32_MAX) {
    fail<ValueError>("expected a sequence_length of 1 to {}, found {}", INT32_MAX, length);
  }
  if (tokens % length != 0) {
    notice(fmt::format("{}: its last {} tokens do not fill a row of {}, and are left out",
                       input.name, count_text(tokens % length), count_text(length)));
  }
  header.shape = {tokens / length, length};
  header.fortran_order = false;
  return tokens_in(input.source, std::move(header));
}

ColumnPtr documents(const ColumnPtr& tokens, int64_t separator) {
  std::vector<int64_t> offsets{0};
  visit_integer(tokens->field().dtype, [&]<class T>(T) {
    if (!std::in_range<T>(separator)) {
      fail<ValueError>("{}: {} cannot hold separator={}", tokens->origin(),
                       dtype_name(dtype_of<T>()), separator);
    }
    for (int64_t first = 0; first < tokens->rows(); first += kScannedTokens) {
      check_interrupt();
      const Rows some =
          read_range(*tokens, first, std::min(tokens->rows(), first + kScannedTokens));
      const T* begin = reinterpret_cast<const T*>(some.values.get());
      const T* end = begin + some.count;
      for (const T* at = begin; (at = std::find(at, end, static_cast<T>(separator))) != end;) {
        offsets.push_back(first + (++at - begin));
      }
    }
  });
  if (offsets.size() == 1 && tokens->rows() > 0) {
    warn(fmt::format("{}: separator={} never occurs, so the whole file is one row",
                     tokens->origin(), separator));
  }
  if (offsets.back() < tokens->rows()) offsets.push_back(tokens->rows());
  const int64_t rows = std::ssize(offsets) - 1;
  // Offsets loads them once.
  auto hand_over = [offsets = std::move(offsets)]() mutable { return std::move(offsets); };
  return ragged_column(tokens, std::make_shared<Offsets>(
                                   rows, tokens->rows(), tokens->origin(), std::move(hand_over),
                                   [=] { return Identity::of("separated", separator); }));
}

ColumnPtr flat_tokens(const Input& input, const OpenOptions& options) {
  numpy::Header header = describe_tokens(input, options);
  if (!is_integer(header.type.dtype)) {
    fail<ValueError>("{}: expected an integer dtype for tokens, found {}", input.name,
                     header.type.text);
  }
  if (options.sequence_length.has_value() == options.separator.has_value()) {
    fail<ValueError>(
        "{}: pass either sequence_length=, for rows of that many tokens, or "
        "separator=, for documents that end with that token",
        input.name);
  }
  if (options.sequence_length)
    return equal_rows(input, std::move(header), *options.sequence_length);
  return documents(tokens_in(input.source, std::move(header)), *options.separator);
}

Format token_format(std::string name, std::vector<Option> options, bool (*matches)(const Input&),
                    ColumnPtr (*tokens)(const Input&, const OpenOptions&)) {
  const auto open = [tokens](const Input& input, const OpenOptions& own) {
    ColumnPtr column = naming([&] { return input.name; }, [&] { return tokens(input, own); });
    return table_of_one({"input_ids", std::move(column)}, input, own);
  };
  return {.name = std::move(name),
          .options = std::move(options),
          .matches = matches,
          .open = open,
          .items = items_by_opening};
}

}  // namespace

Format megatron_format() {
  return token_format(
      "a Megatron index", {}, [](const Input& input) { return is_megatron(input.head); },
      [](const Input& input, const OpenOptions&) { return megatron_tokens(input.source); });
}

Format flat_tokens_format() {
  constexpr std::string_view kFiles = "flat files of tokens";
  return token_format(
      "a flat file of tokens",
      {{"dtype", kFiles, [](const auto& all) { return all.dtype.has_value(); }},
       {"header_bytes", kFiles, [](const auto& all) { return all.header_bytes != 0; }},
       {"sequence_length", kFiles, [](const auto& all) { return all.sequence_length.has_value(); }},
       {"separator", kFiles, [](const auto& all) { return all.separator.has_value(); }}},
      [](const Input& input) { return input.holds_tokens; }, flat_tokens);
}

bool holds_flat_tokens(const Input& input, const OpenOptions& options) {
  const bool is_asked =
      options.dtype || options.sequence_length || options.separator || options.header_bytes != 0;
  if (!is_asked || input.head.empty()) return false;
  if (numpy::is_npy(input.head)) return true;
  const std::string name = base_name(*input.source);
  // Tokens may start with any bytes, so it takes a name as well to tell another format.
  const bool is_packed = (is_gzip(input.head) && name.ends_with("gz")) || is_zip(input.head);
  const bool is_table = is_parquet(input.head) && !name.ends_with(".bin");
  if (is_packed || is_table || is_megatron(input.head)) return false;
  // OLMo's files are called .npy, but have no header.
  return !input.incidental || name.ends_with(".bin") || name.ends_with(".npy");
}

}  // namespace batchmill
