#pragma once

#include <span>
#include <string>
#include <vector>

#include "batchmill/open.h"
#include "dataset/table.h"
#include "formats/cells/gene_mapping.h"

/// `OpenOptions::like`, which serves files of any format.
namespace batchmill {

/// The options with the fields that have to be read from each file. Throws ValueError for options
/// that contradict `like`.
OpenOptions with_fields_to_read(OpenOptions options);

/// Gives the matrices of these tables, which have one list of fields, the genes of `like`, and adds
/// their masks. Returns the matrices' names.
std::vector<std::string> take_genes_of_like(std::span<Table* const> tables,
                                            const OpenOptions& options,
                                            std::vector<std::string>& warnings);

/// Brings one field's matrices to those genes. It tells how many each file lacks, and refuses a
/// file that lacks them all.
std::vector<cells::Joined> genes_like(const std::vector<ColumnPtr>& matrices,
                                      const std::vector<std::string>& genes,
                                      DuplicateGenes duplicates,
                                      std::vector<std::string>& warnings);

/// Gives one file's fields the types, category codes and order that they have in `like`.
void take_types_of_like(Table& table, const OpenOptions& options);

/// Uniting files merges the classes of one name. Throws ValueError if that has moved `like`'s
/// codes.
void require_codes_of_like(const Table& united, const Schema& like);

/// The genes that `like` gives to the matrix `name`, or null. `X` and the layers share theirs, so
/// one that `like` lacks follows the others.
Names genes_of_like(const Schema& like, const std::string& name);

}  // namespace batchmill
