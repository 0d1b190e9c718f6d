#pragma once

#include <functional>
#include <vector>

#include "formats/format.h"

namespace batchmill {

enum class OnError : std::uint8_t { Throw, Keep };

/// All that the sources lead to, in order, of a known format or not.
std::vector<Input> identify_inputs(const std::vector<Source>& sources, const OpenOptions& options,
                                   OnError on_error);

/// The containers in a gzip, zip or tar file, in natural order; none if it is something else.
std::vector<Input> unpack_inputs(const Input& input, const OpenOptions& options, OnError on_error);

/// The inputs that hold the sources' data, unpacked, in order; at least one. Only a file with no
/// bytes comes with no format.
std::vector<Input> find_inputs(const std::vector<Source>& sources, const OpenOptions& options);

/// What `open` makes of them.
Dataset open_inputs(const std::vector<Input>& inputs, const OpenOptions& options);

/// Calls `work` with each number from `begin` up to `end`: on many threads if it waits for a
/// network. Its error is that of the lowest number.
void for_each_file(size_t begin, size_t end, bool remote, const std::function<void(size_t)>& work);
void for_each_on_threads(size_t begin, size_t end, int threads,
                         const std::function<void(size_t)>& work);

}  // namespace batchmill
