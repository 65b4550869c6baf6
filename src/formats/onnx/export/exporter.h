#pragma once

#include <span>

#include "formats/writer.h"

namespace weir::onnx {

inline constexpr int kExportOpset = 19;

const ExportTarget& export_target();

/// The model in ONNX's ops. Each state is a further input and output of `signature`.
Subgraph export_graph(const ExportedModel& model, Signature& signature);

// The families of rules, a file each.
std::span<const ExportRule> arithmetic_rules();
std::span<const ExportRule> array_rules();
std::span<const ExportRule> layer_rules();

}  // namespace weir::onnx
