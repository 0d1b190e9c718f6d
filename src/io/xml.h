#pragma once

#include <string>
#include <string_view>
#include <vector>

/// Just enough XML for the answers of S3, whose inner elements have no attributes and never nest in
/// one of the same name.
namespace batchmill {

/// The content of each element called `name`.
std::vector<std::string_view> xml_elements(std::string_view xml, std::string_view name);

/// The unescaped text of the first element called `name`; empty if there is none.
std::string xml_text(std::string_view xml, std::string_view name);

}  // namespace batchmill
