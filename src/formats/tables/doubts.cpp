#include "formats/tables/doubts.h"

#include <map>
#include <set>

#include "core/host.h"
#include "core/text.h"
#include "dataset/base_columns.h"

namespace batchmill {
namespace {

struct DoubtedColumn final : ForwardingColumn {
  DoubtedColumn(const ColumnPtr& base, Doubt its_doubt, std::string its_name)
      : ForwardingColumn(base->field(), base), doubt(its_doubt), name(std::move(its_name)) {}

  Identity identity() const override { return base().identity(); }

  Doubt doubt;
  std::string name;
};

struct Cause {
  std::string first_origin;
  std::set<std::string> fields;
};

void add_causes(const Column& column, std::map<Doubt, Cause>& causes) {
  if (const auto* one = dynamic_cast<const DoubtedColumn*>(&column)) {
    causes.try_emplace(one->doubt, column.origin()).first->second.fields.insert(one->name);
  }
  if (const auto* view = dynamic_cast<const Traceable*>(&column)) {
    for (const ConcatPart& part : view->provenance().bases) add_causes(*part.column, causes);
  }
}

std::string text_of(Doubt doubt, const std::string& fields) {
  switch (doubt) {
    case Doubt::RawValues:
      return fmt::format(
          "the values of {} are read as they are stored, without their scale_factor and "
          "add_offset. Pass mask_and_scale=True to apply them, or False for raw values and no "
          "warning",
          fields);
    case Doubt::MostRowsCut:
      return fmt::format(
          R"(lengths="shortest" cuts off most rows of {}. Leave out the short fields with fields=, )"
          "or give them their own row_axis",
          fields);
    default:
      return fmt::format(
          R"(there is one extra row of {} for each episode, so lengths="shortest" drops the last )"
          "of each episode",
          fields);
  }
}

}  // namespace

ColumnPtr doubted(const ColumnPtr& column, Doubt doubt, std::string name) {
  return std::make_shared<DoubtedColumn>(column, doubt, std::move(name));
}

void warn_of_doubts(const std::vector<Table>& tables) {
  std::map<Doubt, Cause> causes;
  for (const Table& table : tables) {
    for (const NamedColumn& named : table.columns) add_causes(*named.column, causes);
  }
  for (const auto& [doubt, cause] : causes) {
    const std::string fields = join({cause.fields.begin(), cause.fields.end()}, ", ", 5);
    warn(fmt::format("{}: {}", cause.first_origin, text_of(doubt, fields)));
  }
}

}  // namespace batchmill
