#pragma once

#include <memory>
#include <pugixml.hpp>
#include <string_view>

namespace weir::openvino {

/// Where in a file a layer or a net was read from. The writer copies from there what a graph does not hold.
struct SourceElement {
  std::shared_ptr<const pugi::xml_document> document;
  pugi::xml_node element;
};

/// The attribute of a node that holds it.
inline constexpr std::string_view kSourceElement = "_element";

}  // namespace weir::openvino
