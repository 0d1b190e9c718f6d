#pragma once

// The single-cell formats: AnnData, MuData, 10x Genomics and loom, all under AnnData's field names.
//
// A reader only lists what a file offers, as *entries*, and one selection (entries.h) opens those
// that were asked for, in a file or an AnnData object alike. An *element* (elements.h) is one of
// AnnData's encodings: an array, a sparse matrix, a categorical, a data frame. To *align* files is
// to bring them to one set of fields (align.cpp) and of genes (gene_join.h).
//
// tenx.cpp is the shortest reader.

#include "formats/format.h"

namespace batchmill {

/// The format whose files offer these entries. The options outlive them. An entry may be opened
/// again later, and on several threads at once.
Format cell_format(std::string name, decltype(Format::matches) matches,
                   decltype(Format::cell_entries) entries);

/// The same for one that lies in a container.
Format cell_format(std::string name, bool (*matches)(const Node& root),
                   cells::Entries (*entries)(const Node& root, const CellOptions& options));

/// Whether a field may be missing from some files of a collection.
bool is_annotation(const std::string& field);

/// Concatenates the tables of the files called `names`, once they are brought to one set of fields
/// and genes, and adds the fields that the options ask for.
Table unite_tables(std::vector<Table> tables, const std::vector<std::string>& names,
                   const OpenOptions& options);

}  // namespace batchmill
