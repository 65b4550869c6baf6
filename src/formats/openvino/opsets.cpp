#include "formats/openvino/opsets.h"

#include <absl/strings/ascii.h>

#include <array>
#include <map>

#include "formats/openvino/ops/families.h"

namespace weir::openvino {
namespace {

/// The ops that each opset adds, between spaces. The rest date from opset1.
constexpr std::array<std::string_view, kNewestOpset + 1> kAddedOps = {
    "",
    "",
    " BatchToSpace Gelu SpaceToBatch ",
    " Assign Bucketize CumSum GRUCell "
    "NonZero"
    " ReadValue ScatterElementsUpdate ScatterUpdate ",
    " Acosh Asinh Atanh HSwish Mish ReduceL1 ReduceL2 ScatterNDUpdate SoftPlus Swish ",
    " GRUSequence GatherND HSigmoid LSTMSequence LogSoftmax Loop RNNSequence Round ",
    " GatherElements ",
    " DFT Einsum IDFT Roll ",
    " AdaptiveAvgPool If Slice ",
    " Eye GridSample IRDFT RDFT SoftSign ",
    " IsFinite IsInf IsNaN Unique ",
    "",
    " GroupNormalization ",
    " BitwiseAnd BitwiseNot BitwiseOr BitwiseXor ScaledDotProductAttention ",
    " ConvertPromoteTypes Inverse ",
    " BitwiseLeftShift BitwiseRightShift STFT SearchSorted SliceScatter ",
    " Identity ",
};

}  // namespace

const OpTable& op_table() {
  static const OpTable kTable{control_ops(),  image_ops(),   indexing_ops(),  math_ops(),
                              movement_ops(), network_ops(), recurrent_ops(), state_ops()};
  return kTable;
}

std::string canonical_op_name(std::string_view type) {
  static const auto kNames = [] {
    std::map<std::string, std::string> names{{"constant", "Const"}};
    for (const std::string& name : op_table().names()) names[absl::AsciiStrToLower(name)] = name;
    return names;
  }();
  const auto found = kNames.find(absl::AsciiStrToLower(std::string(type)));
  return found == kNames.end() ? std::string(type) : found->second;
}

bool is_in_opset(std::string_view op, int opset) {
  if (opset < 1 || opset > kNewestOpset) return false;
  if (op == "Reverse" || op == "Xor") return opset <= 3;
  const std::string word = " " + std::string(op) + " ";
  for (int later = opset + 1; later <= kNewestOpset; ++later) {
    if (kAddedOps[later].find(word) != std::string_view::npos) return false;
  }
  return true;
}

}  // namespace weir::openvino
