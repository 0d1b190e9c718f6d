#include "batchmill/schema_json.h"
#include "fuzz.h"

namespace batchmill::fuzz {

bool try_input(Input input) {
  std::string saved;
  try {
    const std::string_view text(reinterpret_cast<const char*>(input.data()), input.size());
    saved = schema_to_json(schema_from_json(text));
  } catch (const ValueError&) {
    return false;
  }
  // Whatever is accepted can be saved again, and then means the same.
  require(schema_to_json(schema_from_json(saved)) == saved);
  return true;
}

}  // namespace batchmill::fuzz
