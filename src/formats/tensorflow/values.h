#pragma once

#include <string_view>
#include <utility>

#include "base/file.h"
#include "graph/attribute.h"

/// The messages that hold values: TensorShapeProto, TensorProto and AttrValue.
namespace weir::tensorflow {

/// A tensor attribute that is left as the file has it, because Weir cannot hold it or because a few bytes
/// stand for very many. It costs nothing, and is no error, unless its node is needed.
struct EncodedTensor {
  SharedBytes message;
};

Shape read_shape(std::string_view message);
/// Shares the file's memory where it can. One value repeated becomes a view with zero strides.
Tensor read_tensor(const SharedBytes& message);
/// `bindings` gives the values of placeholders, inside a function that has attributes.
Attribute read_attribute(const SharedBytes& message, const Attributes& bindings);

/// The key and the value of one entry of a protobuf map from strings.
std::pair<std::string_view, std::string_view> read_map_entry(std::string_view message);

}  // namespace weir::tensorflow
