#pragma once

#include <string>
#include <string_view>

/// Protobuf's text format, for the messages that TensorFlow writes as .pbtxt files.
namespace weir::tensorflow {

/// Going by the first bytes.
bool is_text(std::string_view bytes);
/// "SavedModel", "MetaGraphDef" or "GraphDef", going by the first field.
std::string_view text_message_type(std::string_view text);
/// The binary form of a message of that type. An error gives its line.
std::string text_to_wire(std::string_view text, std::string_view type);
/// The reverse. Fields that the schema gives no type are left out, and one that it lacks is an error.
std::string wire_to_text(std::string_view bytes, std::string_view type);

}  // namespace weir::tensorflow
