#pragma once

#include <functional>
#include <vector>

#include "formats/format.h"

namespace batchmill {

enum class OnError : std::uint8_t { Throw, Keep };

/// Runs `work`. Under `OnError::Keep`, its error becomes that of the input.
void attempt(Input& input, OnError on_error, const std::function<void()>& work);

/// Whether an archive is searched for images and WebDataset's samples, which takes a pass over it.
enum class Samples : std::uint8_t { Ignored, Sought };

/// Reads an input's head, opens it as a container if it is one, and picks its format.
void identify(Input& input, const OpenOptions& options, Samples samples = Samples::Ignored);

/// If the folder is Cell Ranger's, makes it stand for its matrix, and identifies that.
void take_matrix(Input& input, const OpenOptions& options);

/// The containers in a gzip, zip or tar file, in natural order; none if it is something else.
std::vector<Input> unpack_inputs(const Input& input, const OpenOptions& options, OnError on_error);

}  // namespace batchmill
