#include <algorithm>
#include <array>

#include "containers/numpy/files.h"
#include "core/host.h"
#include "core/text.h"
#include "dataset/coordinates.h"
#include "dataset/transposed_column.h"
#include "formats/arrays/array_formats.h"
#include "io/archives/unpack.h"

namespace batchmill {
namespace {

std::vector<std::int32_t> read_coordinates(const Node& node) {
  std::vector<std::int32_t> narrow;
  for (const int64_t index : read_integers(*column_of(node))) {
    if (!std::in_range<std::int32_t>(index)) {
      fail<FormatError>("{} holds the index {}, which is out of range", node.origin(), index);
    }
    narrow.push_back(static_cast<std::int32_t>(index));
  }
  return narrow;
}

ColumnPtr coordinate_matrix(const Node& root, const Column& data, const Shape& shape) {
  if (data.field().kind != Kind::Dense || !data.field().shape.empty()) {
    fail<FormatError>("{}: expected a flat array of numbers, found {}", data.origin(),
                      type_text(data.field()));
  }
  const Rows values = read_range(data, 0, data.rows());
  return column_of_entries(root.origin(), shape[0], shape[1], read_coordinates(root["row"]),
                           read_coordinates(root["col"]),
                           {values.dtype, {values.count}, values.values});
}

ColumnPtr sparse_matrix(const Input& input) {
  const Node& root = input.numpy.value();
  const std::string format = numpy::word_in(root["format"]);
  if (format != "csr" && format != "csc" && format != "coo") {
    fail<FormatError>("{}: SciPy's format '{}' is not read; save the matrix after .tocsr()",
                      input.name, format);
  }
  const ColumnPtr sizes = column_of(root["shape"]);
  const Shape shape = sizes->rows() == 2 ? read_integers(*sizes) : Shape();
  if (shape.size() != 2 || std::ranges::min(shape) < 0) {
    fail<FormatError>("{}: expected the two sizes of a matrix", sizes->origin());
  }
  // Only CSR stores anything for an empty row.
  if (format != "csr" && is_implausible(shape[0], input.source->size())) {
    refuse_implausible(input.name, shape[0]);
  }
  if (shape[1] > INT32_MAX) {
    fail<FormatError>("{}: its {} columns are over the limit of 2^31 - 1", input.name,
                      count_text(shape[1]));
  }
  const ColumnPtr data = column_of(root["data"]);
  if (format == "coo") return coordinate_matrix(root, *data, shape);
  const ColumnPtr indptr = column_of(root["indptr"]);
  if (indptr->rows() - 1 != shape[format == "csr" ? 0 : 1]) {
    fail<FormatError>("{}: its {} offsets do not fit a {} matrix of {}", indptr->origin(),
                      indptr->rows(), format, shape_text(shape));
  }
  const ColumnPtr indices = column_of(root["indices"]);
  const OffsetsPtr offsets = Offsets::from_column(indptr, data->rows());
  return format == "csr" ? sparse_column(input.name, data, indices, offsets, shape[1])
                         : transposed_column(input.name, data, indices, offsets, shape[0]);
}

bool is_sparse_matrix(const Node& root) try {
  constexpr std::array kFormats{"csr", "csc", "coo", "bsr", "dia"};
  return root.find("data") && root.find("shape") && root.find("format") &&
         std::ranges::count(kFormats, numpy::word_in(root["format"])) > 0;
} catch (const FormatError&) {
  return false;  // As plain arrays, it tells what is wrong.
}

// A loop of np.save on one open file writes arrays end to end, and np.load too gives the first.
void warn_of_rest(const Input& input) try {
  if (!numpy::is_npy(input.head)) return;
  const numpy::Header header = numpy::read_header(*input.source);
  const int64_t end = header.address + product(header.shape) * header.type.size;
  if (header.type.kind == Type::Class::Unsupported || end >= input.source->size()) return;
  warn(fmt::format("{}: its last {} bytes lie behind its array of the shape {}, and are not read",
                   input.name, count_text(input.source->size() - end), shape_text(header.shape)));
} catch (const Damage&) {
  return;  // Opening it tells what is wrong.
}

}  // namespace

void open_arrays(Input& input, const OpenOptions& options) {
  input.holds_tokens = holds_flat_tokens(input, options);
  if (input.holds_tokens) return;
  if (numpy::is_npy(input.head)) input.numpy = numpy::open_npy(input.source);
  if (is_zip(input.head)) input.numpy = numpy::open_npz(input.source);
  if (input.numpy && !is_sparse_matrix(*input.numpy)) input.root = input.numpy;
}

Format numpy_format() {
  Format format = table_format();
  format.name = "NumPy";
  format.matches = [](const Input& input) { return input.numpy && input.root; };
  format.open = [open = format.open](const Input& input, const OpenOptions& options) {
    warn_of_rest(input);
    return open(input, options);
  };
  return format;
}

Format scipy_format() {
  return {.name = "a SciPy sparse matrix",
          .matches = [](const Input& input) { return input.numpy && !input.root; },
          .open =
              [](const Input& input, const OpenOptions& options) {
                return table_of_one({"X", sparse_matrix(input)}, input, options);
              },
          .items = items_by_opening};
}

}  // namespace batchmill
