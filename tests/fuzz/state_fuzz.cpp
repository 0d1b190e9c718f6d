#include "engine/position.h"
#include "fuzz.h"

namespace batchmill::fuzz {

bool try_input(Input input) {
  SavedState state;
  try {
    state = read_state({reinterpret_cast<const char*>(input.data()), input.size()});
  } catch (const ValueError&) {
    return false;
  }
  // Whatever is accepted can be saved again, and then means the same.
  const std::string saved = write_state(state);
  require(write_state(read_state(saved)) == saved);
  return true;
}

}  // namespace batchmill::fuzz
