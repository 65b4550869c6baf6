#pragma once

#include "transform/export/rules.h"

/// How TensorFlow says each primitive, in ops that have kernels for the CPU. Attributes that give types and
/// counts are left to `GraphExporter`.
namespace weir::tensorflow {

const ExportTarget& export_target();

std::span<const ExportRule> math_rules();
std::span<const ExportRule> array_rules();
std::span<const ExportRule> window_rules();
std::span<const ExportRule> list_rules();
std::span<const ExportRule> linalg_rules();

/// An int32 vector, as many of TensorFlow's ops take.
Expr int32s(Builder& builder, const Dims& values);

}  // namespace weir::tensorflow
