#pragma once

#include <memory>
#include <string_view>

#include "graph/graph.h"

namespace weir::tensorflow {

/// Whether the node makes a new resource each time that it runs, rather than naming a lasting one.
bool is_anonymous(const Node& node);

/// The state that a node stands for: a variable, a lookup table or a random op's counter. Null for any other
/// node. `function` names the function that the node is in, if any.
std::shared_ptr<Variable> declared_variable(const Node& node, std::string_view function);

/// Forgets the declared shape of each reference variable that some node may assign another shape.
void relax_reshaped_variables(const Graph& graph);

/// Whether running the node matters even if nothing uses its results.
bool has_lasting_effect(const Node& node);

}  // namespace weir::tensorflow
