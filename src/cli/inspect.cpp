#include "weir/inspect.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/graphviz.h"
#include "cli/table.h"
#include "weir/graph.h"

namespace weir::cli {
namespace {

using Json = nlohmann::ordered_json;

Json shape_json(const Shape& shape) {
  if (!shape.has_rank()) return nullptr;
  Json dims = Json::array();
  for (const int64_t dim : shape.dims()) dims.push_back(dim == kUnknownDim ? Json() : Json(dim));
  return dims;
}

Json ports_json(const std::vector<Port>& ports) {
  Json list = Json::array();
  for (const Port& port : ports) {
    list.push_back(
        {{"name", port.name}, {"dtype", to_string(port.dtype)}, {"shape", shape_json(port.shape)}});
  }
  return list;
}

void print_json(const ModelSummary& summary) {
  Json signatures = Json::array();
  for (const auto& [name, inputs, outputs] : summary.signatures) {
    signatures.push_back({{"name", name}, {"inputs", ports_json(inputs)}, {"outputs", ports_json(outputs)}});
  }
  Json likely_state = Json::object();
  for (const auto& [input, output] : summary.likely_state) likely_state[input] = output;
  Json unsupported = Json::object();
  for (const auto& [op, node] : summary.unsupported) unsupported[op] = node;
  const Json document = {
      {"format", summary.format},
      {"signatures", signatures},
      {"inputs", ports_json(summary.inputs)},
      {"outputs", ports_json(summary.outputs)},
      {"state", ports_json(summary.state)},
      {"likely_state", likely_state},
      {"weight_count", summary.weight_count},
      {"weight_bytes", summary.weight_bytes},
      {"ops", summary.ops},
      {"unsupported", unsupported},
  };
  std::cout << document.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) << '\n';
}

void print_section(std::string_view title, const Table& rows, std::string_view alignment) {
  if (rows.empty()) return;
  std::cout << '\n' << title << '\n';
  print_table(rows, alignment);
}

void print_ports(std::string_view title, const std::vector<Port>& ports) {
  Table rows;
  for (const Port& port : ports) rows.push_back({port.name, to_string(port.dtype), to_string(port.shape)});
  print_section(title, rows, "<<<");
}

std::string names_of(const std::vector<Port>& ports) {
  std::string names;
  for (const Port& port : ports) names += (names.empty() ? "" : ", ") + port.name;
  return "(" + names + ")";
}

std::string size_text(int64_t bytes) {
  const double kilobytes = static_cast<double>(bytes) / 1e3;
  return kilobytes < 1e3 ? with_decimals(kilobytes, 1) + " kB" : with_decimals(kilobytes / 1e3, 1) + " MB";
}

void print_text(const ModelSummary& summary) {
  std::cout << format("{}, {} weights in {}\n", summary.format, summary.weight_count,
                      size_text(summary.weight_bytes));
  Table signatures;
  for (const auto& [name, inputs, outputs] : summary.signatures) {
    signatures.push_back({name, names_of(inputs) + " -> " + names_of(outputs)});
  }
  print_section("Signatures", signatures, "<<");
  print_ports("Inputs", summary.inputs);
  print_ports("Outputs", summary.outputs);
  print_ports("State", summary.state);
  Table pairs;
  for (const auto& [input, output] : summary.likely_state)
    pairs.push_back({format("--state {}={}", input, output)});
  print_section("Looks like state, which is carried from step to step only if you ask", pairs, "<");
  Table ops;
  for (const auto& [op, count] : summary.ops) ops.push_back({to_text(count), op});
  print_section("Ops", ops, "><");
  Table unsupported;
  for (const auto& [op, node] : summary.unsupported) unsupported.push_back({op, format("at '{}'", node)});
  print_section("Unsupported ops", unsupported, "<<");
}

}  // namespace

void inspect_model(const InspectOptions& options) {
  const ModelSummary summary = inspect(options.model, options.load);
  if (!options.svg.empty())
    write_svg(graphs::read(options.model, options.load).to_dot(options.load), options.svg);
  if (options.json) {
    print_json(summary);
  } else {
    print_text(summary);
  }
}

}  // namespace weir::cli
