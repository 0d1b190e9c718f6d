#include "formats/cells/matrix_market.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/host.h"
#include "core/text.h"
#include "dataset/memory_columns.h"
#include "formats/cells/cell_formats.h"
#include "formats/cells/features.h"
#include "formats/cells/gene_table.h"
#include "formats/cells/market_column.h"
#include "formats/cells/market_reader.h"
#include "formats/cells/name_lists.h"
#include "formats/cells/names.h"
#include "io/archives/unpack.h"
#include "io/http.h"
#include "io/sources.h"

namespace batchmill::cells {
namespace {

using Texts = std::vector<std::string>;

constexpr std::string_view kMatrix = "matrix";
// A spreadsheet saves under the last two.
constexpr std::array kListExtensions{".tsv", ".txt", ".csv"};

std::string_view without(std::string_view name, std::string_view suffix) {
  return name.substr(0, name.size() - (name.ends_with(suffix) ? suffix.size() : 0));
}

bool is_list_of(std::string_view path, std::string_view kind) {
  const std::string_view name = without(path.substr(path.rfind('/') + 1), ".gz");
  return name.find(kind) != std::string_view::npos &&
         std::ranges::any_of(kListExtensions, [&](const char* one) { return name.ends_with(one); });
}

// What the lists of a matrix may be called, without an extension, from the likeliest on.
Texts list_stems(const std::string& matrix, const Texts& kinds) {
  const std::string stem(without(without(matrix, ".gz"), ".mtx"));
  std::vector<std::pair<std::string, std::string>> frames;
  if (const size_t at = stem.rfind(kMatrix); at != std::string::npos) {
    frames.emplace_back(stem.substr(0, at), stem.substr(at + kMatrix.size()));
  }
  if (!stem.ends_with(kMatrix)) {
    for (const std::string& prefix : Texts{stem + "_", stem + ".", ""})
      frames.emplace_back(prefix, "");
  }
  Texts stems;
  for (const auto& [before, after] : frames) {
    for (const std::string& kind : kinds)
      stems.push_back(fmt::format("{}{}{}", before, kind, after));
  }
  return stems;
}

// The first of the lists of these `kinds` that lies beside the matrix.
SourcePtr list_beside(const ByteSource& matrix, const Texts& kinds) {
  const Texts stems = list_stems(base_name(matrix), kinds);
  // A bucket that may not be listed denies each wrong guess.
  std::exception_ptr denied;
  for (const std::string& stem : stems) {
    for (const char* extension : kListExtensions) {
      for (const char* packing : {"", ".gz"}) {
        try {
          const std::string name = fmt::format("{}{}{}", stem, extension, packing);
          return open_beside(matrix, locate_beside(matrix, name, false));
        } catch (const AccessDenied&) {
          if (!matrix.remote()) throw;
          if (!denied) denied = std::current_exception();
        } catch (const Damage&) {
          continue;
        } catch (const FileNotFoundError&) {
          continue;
        }
      }
    }
  }
  if (denied) std::rethrow_exception(denied);
  fail<FileNotFoundError>(
      "{}: its {} are missing: expected one of {} beside it, as .tsv, .txt or .csv, plain or .gz",
      matrix.name(), kinds[0], join(stems));
}

// What a spreadsheet makes of MARCH1 and SEPT2: "1-Mar", "02-Sep".
bool looks_like_date(std::string_view name) {
  const size_t dash = name.find_first_not_of("0123456789");
  return (dash == 1 || dash == 2) &&
         std::ranges::count(Texts{"-Feb", "-Mar", "-Sep", "-Oct", "-Nov", "-Dec"},
                            name.substr(dash)) > 0;
}

class Triplet {
 public:
  explicit Triplet(SourcePtr matrix) : matrix_(std::move(matrix)) {
    const MarketHeader sizes =
        read(*matrix_, [](const ByteSource& file) { return MarketReader(file).header(); });
    dtype_ = sizes.dtype;
    const SourcePtr features = list_beside(*matrix_, {"features", "genes"});
    const SourcePtr barcodes = list_beside(*matrix_, {"barcodes"});
    // Enough to tell by how much a list is too long, and no more.
    const int64_t most = 2 * std::max(sizes.height, sizes.width) + 1000;
    const auto columns = [&](const ByteSource& file) { return read_name_columns(file, most); };
    for (Texts& column : read(*features, columns))
      features_.push_back(shared_names(std::move(column)));
    barcodes_ = std::move(read(*barcodes, columns)[0]);
    const int64_t genes = std::ssize(*features_[0]);
    const int64_t cells = std::ssize(barcodes_);
    // Cell Ranger's rows are genes, but AnnData's are cells, and some writers keep them so.
    rows_are_cells_ = genes != cells && sizes.height == cells && sizes.width == genes;
    if (rows_are_cells_) return;
    require_count(*features, *features_[0], sizes.height, "genes");
    require_count(*barcodes, barcodes_, sizes.width, "cells");
  }

  ColumnPtr cell_names() const {
    return memory_column(Strings::copy_of(barcodes_), matrix_->name() + ": obs_names");
  }

  ColumnPtr counts(const CellOptions& options) const {
    const Names names = gene_column(options.gene_column.value_or("name"));
    const Texts& genes = *names;
    if (const auto date = std::ranges::find_if(genes, looks_like_date); date != genes.end()) {
      warn(
          fmt::format("{}: a spreadsheet has turned gene names into dates, such as '{}'; "
                      "gene_column=\"id\" is safe from that",
                      matrix_->name(), *date));
    }
    const Field field{.kind = Kind::Sparse, .dtype = dtype_, .shape = {std::ssize(genes)}};
    const ColumnPtr all = market_column(matrix_, field, std::ssize(barcodes_), rows_are_cells_);
    // Version 2 has only genes.
    const bool has_types = features_.size() > 2;
    const ColumnPtr named = with_names(all, names, properties(names));
    return chosen_features(named, options, has_types, [&](const std::string&) {
      return has_types ? features_[2] : shared_names(Texts(genes.size(), "Gene Expression"));
    });
  }

 private:
  template <class Parse>
  static std::invoke_result_t<Parse, const ByteSource&> read(const ByteSource& file, Parse parse) {
    return naming([&] { return file.name(); }, [&] { return parse(file); });
  }

  void require_count(const ByteSource& list, const Texts& names, int64_t wanted,
                     std::string_view what) const {
    if (std::ssize(names) == wanted) return;
    fail<FormatError>(
        "{}: it has {} lines, but {} has {} {}{}", list.name(), count_text(std::ssize(names)),
        base_name(*matrix_), count_text(wanted), what,
        std::ssize(names) < wanted
            ? ""
            : fmt::format("; it must have no header or footer, and goes from '{}' to '{}'",
                          names.front(), names.back()));
  }

  // Under the names that scanpy gives them.
  GeneTable properties(const Names& index) const {
    std::vector<std::pair<std::string, Names>> lists{{"gene_ids", features_[0]}};
    if (index != gene_column("name"))
      lists.emplace(lists.begin(), "gene_symbols", gene_column("name"));
    if (features_.size() > 2) lists.emplace_back("feature_types", features_[2]);
    return [lists, origin = matrix_->name()] {
      Table table;
      for (const auto& [name, texts] : lists) {
        table.columns.push_back({name, memory_column(Strings::copy_of(*texts), origin)});
      }
      return table;
    };
  }

  // By its name in Cell Ranger's HDF5 files, or by the one that scanpy gives it.
  Names gene_column(const std::string& name) const {
    if (name == "id" || name == "gene_ids") return features_[0];
    if (name == "name") return features_[features_.size() > 1 ? 1 : 0];
    Texts choices{"id", "name"};
    if (features_.size() > 2) {
      if (name == "feature_type" || name == "feature_types") return features_[2];
      choices.emplace_back("feature_type");
    }
    fail<KeyError>("{}: {}", matrix_->name(), unknown_name("gene column", name, choices));
  }

  SourcePtr matrix_;
  std::vector<Names> features_;
  Texts barcodes_;
  bool rows_are_cells_ = false;
  DType dtype_ = DType::Int32;
};

Entries market_entries(const Input& input, const CellOptions& options) {
  if (options.genome) {
    fail<ValueError>("{}: genome='{}' does not apply to this kind of file", input.name,
                     *options.genome);
  }
  const auto files = std::make_shared<const Triplet>(input.source);
  const auto none = [] { return Entries{}; };
  const auto matrix = [files, own = file_options(options)] { return files->counts(own); };
  return {field_entry("X", matrix),
          genes_entry(matrix),
          field_entry("obs_names", [files] { return files->cell_names(); }),
          group_entry("obs", none),
          group_entry("obsm", none),
          group_entry("layers", none)};
}

}  // namespace

bool is_matrix_market(const Input& input) {
  return input.source && !input.root && without(base_name(*input.source), ".gz").ends_with(".mtx");
}

bool is_named_as_counts(std::string_view name) {
  return without(name, ".gz").ends_with("matrix.mtx");
}

SourcePtr matrix_in(const Folder& folder) {
  const SourcePtr plain = folder.open({"matrix.mtx"});
  return plain ? plain : folder.open({"matrix.mtx.gz"});
}

bool is_list_of_names(std::string_view name) {
  return is_list_of(name, "barcodes") || is_list_of(name, "features") || is_list_of(name, "genes");
}

void warn_of_lost_matrices(const std::vector<Input>& files) {
  std::set<std::string> expected;
  for (const Input& file : files) {
    if (!is_matrix_market(file)) continue;
    const std::string name = base_name(*file.source);
    const std::string folder(without(file.name, name));
    for (const std::string& stem : list_stems(name, {"barcodes"})) expected.insert(folder + stem);
  }
  Texts lone;
  for (const Input& file : files) {
    const std::string_view name = without(file.name, ".gz");
    // A sample's other tables, such as "GSM1_cell_barcodes.csv", are no sign of a loss.
    if (!name.ends_with(".tsv") || !is_list_of(name, "barcodes")) continue;
    if (!expected.contains(std::string(without(name, ".tsv")))) lone.push_back(file.name);
  }
  if (lone.empty()) return;
  warn(fmt::format("{}: no matrix goes with these barcodes, so their cells are not read",
                   join(lone, ", ", 5)));
}

Format matrix_market_format() {
  Format format = cell_format("10x Matrix Market", is_matrix_market, market_entries);
  format.items = [](const Input& input, const OpenOptions& options) {
    const Triplet files(input.source);
    const ColumnPtr counts = files.counts(options.cells);
    const Field& field = counts->field();
    return std::vector<StoredItem>{{"X",
                                    {counts->rows(), field.shape[0]},
                                    fmt::format("sparse {}", dtype_name(field.dtype)),
                                    is_gzip(input.head) ? "text, gzip" : "text"},
                                   {"obs_names", {counts->rows()}, "string", "text"}};
  };
  return format;
}

}  // namespace batchmill::cells
