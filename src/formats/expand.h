#pragma once

#include <vector>

#include "formats/identify.h"

namespace batchmill {

/// The inputs that one source stands for, once its braces, wildcards and folders are expanded. That
/// is `named` itself, the input with the source's name, if the source is a file, is a folder that a
/// format takes whole, or has failed. Only such a folder comes back identified.
std::vector<Input> expand_source(const Input& named, const Source& source,
                                 const OpenOptions& options, OnError on_error);

}  // namespace batchmill
