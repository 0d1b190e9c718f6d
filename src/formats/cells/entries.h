#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "batchmill/open.h"
#include "containers/node.h"
#include "dataset/table.h"

/// What a single-cell file offers, as a tree that is opened only where fields are selected.
namespace batchmill::cells {

/// A field that is sound but has no column form. It is left out of a group that is selected whole.
class Unsupported : public FormatError {
 public:
  using FormatError::FormatError;
};

/// `column_of`, which throws Unsupported for a type or shape that has no column form.
ColumnPtr supported_column(const Node& array, Selection selection = {});

struct Entry;
using Entries = std::vector<Entry>;

/// A field or a group. The parts of a field are selected only by their own names.
struct Opened {
  ColumnPtr column;
  Entries parts;
};

struct Entry {
  /// Within its group.
  std::string name;
  std::function<Opened()> open;
  /// False keeps it out of a selection of its whole group.
  bool listed = true;
  /// Whether it is known to be a field without being opened.
  bool is_field = false;
};

/// The entry that opens a matrix only to tell the genes. No selection can name it.
inline constexpr std::string_view kGenes = "/genes";
Entry genes_entry(std::function<ColumnPtr()> open);

Entry field_entry(std::string name, std::function<ColumnPtr()> open);
Entry group_entry(std::string name, std::function<Entries()> list);

/// The names of the fields and groups at the top, with what is in a group in its place.
std::vector<std::string> offered(const Entries& entries);

/// What a selection gives whose names are all of empty groups.
enum class IfNone : std::uint8_t { Refuse, CellNames };

/// The table of the fields that the options select: by default `X` and the `obs` columns. The entry
/// `obs_names` outlives the call, as the table's `row_names`, and so may `kGenes`.
Table select_entries(const Entries& entries, const OpenOptions& options, const std::string& file,
                     IfNone if_none = IfNone::Refuse);

/// The one of a file's `choices` that the option called `option` names. It may be left out where
/// there is only one.
std::string choose(const Node& root, std::string_view option,
                   const std::optional<std::string>& wanted,
                   const std::vector<std::string>& choices);

/// Throws ValueError if an option was given that this kind of file has no use for.
void refuse_option(const Node& root, std::string_view option,
                   const std::optional<std::string>& value);

}  // namespace batchmill::cells
