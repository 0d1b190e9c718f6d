#pragma once

#include <vector>

#include "check/findings.h"
#include "dataset/table.h"

namespace batchmill::checking {

/// Whether its first row starts as an encoded image does, be that sound or not.
bool has_image_signature(const Column& column);

/// Decodes each column that holds images, and reports every row that DecodeImage would refuse.
void check_images(const std::vector<NamedColumn>& columns, int threads, Findings& findings);

}  // namespace batchmill::checking
