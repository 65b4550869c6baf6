#pragma once

#include <span>

#include "formats/writer.h"

namespace weir::openvino {

const ExportTarget& export_target();

/// Each state becomes a ReadValue and an Assign.
void write_exported(const ExportedModel& model, const std::filesystem::path& path);

// The families of rules, a file each.
std::span<const ExportRule> arithmetic_rules();
std::span<const ExportRule> array_rules();
std::span<const ExportRule> layer_rules();

}  // namespace weir::openvino
