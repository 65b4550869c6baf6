#include "tf_api/session.h"

#include <algorithm>
#include <set>

#include "formats/tensorflow/file.h"
#include "formats/tensorflow/format.h"
#include "formats/wire.h"
#include "tf_api/graph.h"
#include "tf_api/program.h"

using namespace weir;
using namespace weir::tf_api;

namespace {

constexpr size_t kMaxPrograms = 256;

struct Request {
  std::span<const TF_Output> feeds;
  std::span<const TF_Output> fetches;
  std::span<const TF_Operation* const> targets;
};

bool same(const TF_Output& a, const TF_Output& b) { return a.oper == b.oper && a.index == b.index; }

/// The program for one set of feeds, fetches and targets.
struct Prepared {
  std::vector<TF_Output> feeds;
  std::vector<TF_Output> fetches;
  std::vector<const TF_Operation*> targets;
  std::vector<ValueType> feed_types;
  std::unique_ptr<Program> program;

  bool serves(const Request& request) const {
    return std::ranges::equal(feeds, request.feeds, same) &&
           std::ranges::equal(fetches, request.fetches, same) && std::ranges::equal(targets, request.targets);
  }
};

Region region_of(ClientGraph& graph, const Request& request) {
  Region region{graph.graph()};
  for (const TF_Output& feed : request.feeds) region.inputs.push_back(graph.value(feed));
  for (const TF_Output& fetch : request.fetches) region.outputs.push_back(graph.value(fetch));
  for (const TF_Operation* target : request.targets) region.targets.push_back(&graph.node(target));
  check(std::set(region.inputs.begin(), region.inputs.end()).size() == region.inputs.size(),
        "a tensor is fed twice");
  return region;
}

struct PartialRun {
  std::vector<TF_Output> feeds_to_come;
  std::vector<TF_Output> fetches_to_come;
  /// The feeds so far, and the results that must not be computed again.
  std::vector<TF_Output> known;
  std::deque<TF_Tensor> values;
};

void cross_off(std::vector<TF_Output>& expected, std::span<const TF_Output> given) {
  for (const TF_Output& output : given) {
    check(std::erase_if(expected, [&](const TF_Output& other) { return same(output, other); }) > 0,
          "a tensor was not named when the partial run was set up, or has been used already");
  }
}

}  // namespace

struct TF_Session {
  TF_Session(std::shared_ptr<ClientGraph> shared, const TF_SessionOptions* options)
      : graph(std::move(shared)), store(options != nullptr ? options->config : "") {
    if (options != nullptr && !options->target.empty())
      fail(ErrorCode::NotFound, "sessions run in this process, not at '{}'", options->target);
  }

  std::shared_ptr<const Prepared> prepare(const Request& request) {
    const std::scoped_lock lock(mutex);
    if (is_closed) fail(ErrorCode::Cancelled, "Session has been closed.");
    if (const uint64_t edits = graph->edits; std::exchange(seen_edits, edits) != edits) programs.clear();
    for (const auto& known : programs) {
      if (known->serves(request)) return known;
    }
    check(!request.fetches.empty() || !request.targets.empty(), "there is nothing to fetch or run");
    const GraphLock graph_lock(graph->mutex);
    const Region region = region_of(*graph, request);
    const auto made = std::make_shared<Prepared>(Prepared{{request.feeds.begin(), request.feeds.end()},
                                                          {request.fetches.begin(), request.fetches.end()},
                                                          {request.targets.begin(), request.targets.end()}});
    for (const Value feed : region.inputs)
      made->feed_types.push_back({graph->dtype(feed), feed.type().shape});
    made->program = std::make_unique<Program>(graph->library.new_source(), snapshot(region), store, true);
    if (programs.size() == kMaxPrograms) programs.erase(programs.begin());
    return programs.emplace_back(made);
  }

  std::vector<TF_Tensor> run(const Request& request, const TF_Tensor* const* feeds) {
    const std::shared_ptr<const Prepared> prepared = prepare(request);
    Tensors inputs;
    inputs.reserve(request.feeds.size());
    for (size_t i = 0; i < request.feeds.size(); ++i) {
      const std::string& name = request.feeds[i].oper->node->name;
      check(feeds[i] != nullptr, "the feed for '{}' is null", name);
      const Tensor& input = inputs.emplace_back(value_of(*feeds[i]));
      const ValueType& type = prepared->feed_types[i];
      check((type.dtype == input.dtype() || type.dtype == DType::Unknown) &&
                type.shape.is_compatible_with(input.shape()),
            "'{}' is {}, but is fed {}", name, type, input);
    }
    return prepared->program->run(std::move(inputs));
  }

  std::shared_ptr<ClientGraph> graph;
  Store store;

  std::mutex mutex;
  bool is_closed = false;
  uint64_t seen_edits = 0;
  std::vector<std::shared_ptr<const Prepared>> programs;
};

namespace {

void hand_over(std::vector<TF_Tensor> results, std::span<TF_Tensor*> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = new TF_Tensor(std::move(results[i]));
}

/// The results of the request's nodes that draw, write or call, which could differ a second time.
std::vector<TF_Output> unrepeatable_results(ClientGraph& graph, const Request& request) {
  const GraphLock lock(graph.mutex);
  std::vector<TF_Output> results;
  for (const Node* node : region_of(graph, request).nodes()) {
    const Op* op = find_op(node->op);
    const bool draws = node->variable && node->variable->is_hidden;
    if (op == nullptr || (!draws && op->def->role != OpRole::Writes && op->def->role != OpRole::Calls))
      continue;
    for (int index = 0; index < node->output_count(); ++index) {
      if (graph.dtype(node->output(index)) != DType::Handle)
        results.push_back(graph.output(node->output(index)));
    }
  }
  return results;
}

}  // namespace

TF_SessionOptions* TF_NewSessionOptions() { return new (std::nothrow) TF_SessionOptions; }
void TF_DeleteSessionOptions(TF_SessionOptions* options) { delete options; }
void TF_SetTarget(TF_SessionOptions* options, const char* target) {
  guarded(nullptr, [&] { options->target = target; });
}
void TF_SetConfig(TF_SessionOptions* options, const void* message, size_t length, TF_Status* status) {
  guarded(status, [&] {
    std::string config;
    for (wire::Reader in(view_of(message, length)); in.next();) config += in.encoded();
    options->config = std::move(config);
  });
}

TF_Session* TF_NewSession(TF_Graph* graph, const TF_SessionOptions* options, TF_Status* status) {
  return guarded(status, [&] { return new TF_Session(graph->state, options); });
}
void TF_CloseSession(TF_Session* session, TF_Status* status) {
  guarded(status, [&] {
    const std::scoped_lock lock(session->mutex);
    session->is_closed = true;
    session->programs.clear();
  });
}
void TF_DeleteSession(TF_Session* session, TF_Status* status) {
  guarded(status, [&] { delete session; });
}

TF_Session* TF_LoadSessionFromSavedModel(const TF_SessionOptions* options, const TF_Buffer* /*run_options*/,
                                         const char* folder, const char* const* tags, int tag_count,
                                         TF_Graph* graph, TF_Buffer* meta_graph_def, TF_Status* status) {
  return locked(*graph->state, status, [&](ClientGraph& state) {
    check(state.graph()->id_limit() == 0, "a SavedModel must be loaded into an empty graph");
    if (tag_count == 0)
      fail(ErrorCode::NotFound, "no tags are given to choose a MetaGraph of '{}' by", folder);
    LoadOptions wanted;
    for (const char* tag : items(tags, tag_count)) wanted.tags.emplace_back(tag);
    const auto file = std::static_pointer_cast<tensorflow::File>(tensorflow_format().read(folder, wanted));
    const SharedBytes& meta_graph = file->origin.meta_graph;
    if (file->origin.saved_model.bytes.empty()) fail(ErrorCode::NotFound, "'{}' is not a SavedModel", folder);

    auto session = std::make_unique<TF_Session>(graph->state, options);
    for (const Initializer& initializer : file->initializers) {
      // The feeds name files, which are read while lowering, so they are made constants.
      Region region{file->graph, {}, {}, initializer.targets};
      Tensors constants;
      for (const auto& [value, tensor] : initializer.feeds) {
        region.inputs.push_back(value);
        constants.push_back(tensor);
      }
      Program(std::make_shared<Source>(file), region, session->store, false, {}, constants).run({});
    }
    import_graph(state, meta_graph.share(file->message()));
    if (meta_graph_def != nullptr) fill_buffer(meta_graph_def, meta_graph.bytes);
    return session.release();
  });
}

void TF_SessionRun(TF_Session* session, const TF_Buffer* /*run_options*/, const TF_Output* feeds,
                   TF_Tensor* const* feed_values, int feed_count, const TF_Output* fetches,
                   TF_Tensor** results, int fetch_count, const TF_Operation* const* targets, int target_count,
                   TF_Buffer* /*run_metadata*/, TF_Status* status) {
  guarded(status, [&] {
    std::ranges::fill(items(results, fetch_count), nullptr);
    const Request request{items(feeds, feed_count), items(fetches, fetch_count),
                          items(targets, target_count)};
    hand_over(session->run(request, feed_values), items(results, fetch_count));
  });
}

void TF_SessionPRunSetup(TF_Session* session, const TF_Output* feeds, int feed_count,
                         const TF_Output* fetches, int fetch_count, const TF_Operation* const* targets,
                         int target_count, const char** handle, TF_Status* status) {
  *handle = guarded(status, [&] {
    session->prepare({items(feeds, feed_count), items(fetches, fetch_count), items(targets, target_count)});
    return reinterpret_cast<const char*>(
        new PartialRun{{feeds, feeds + feed_count}, {fetches, fetches + fetch_count}});
  });
}
void TF_SessionPRun(TF_Session* session, const char* handle, const TF_Output* feeds,
                    TF_Tensor* const* feed_values, int feed_count, const TF_Output* fetches,
                    TF_Tensor** results, int fetch_count, const TF_Operation* const* targets,
                    int target_count, TF_Status* status) {
  guarded(status, [&] {
    std::ranges::fill(items(results, fetch_count), nullptr);
    auto& stored = *reinterpret_cast<PartialRun*>(const_cast<char*>(handle));
    PartialRun run = stored;
    cross_off(run.feeds_to_come, items(feeds, feed_count));
    cross_off(run.fetches_to_come, items(fetches, fetch_count));
    for (int i = 0; i < feed_count; ++i) {
      run.known.push_back(feeds[i]);
      run.values.push_back(tensor_of(value_of(*feed_values[i])));
    }
    if (fetch_count > 0 || target_count > 0) {
      Request request{run.known, items(fetches, fetch_count), items(targets, target_count)};
      const std::vector<TF_Output> kept = unrepeatable_results(*session->graph, request);
      std::vector<TF_Output> all(fetches, fetches + fetch_count);
      all.insert(all.end(), kept.begin(), kept.end());
      request.fetches = all;
      std::vector<const TF_Tensor*> values;
      for (const TF_Tensor& value : run.values) values.push_back(&value);
      std::vector<TF_Tensor> computed = session->run(request, values.data());
      run.known.insert(run.known.end(), kept.begin(), kept.end());
      run.values.insert(run.values.end(), computed.begin() + fetch_count, computed.end());
      hand_over(std::move(computed), items(results, fetch_count));
    }
    stored = std::move(run);
  });
}
void TF_DeletePRunHandle(const char* handle) { delete reinterpret_cast<const PartialRun*>(handle); }

unsigned int TF_TryEvaluateConstant(TF_Graph* graph, TF_Output output, TF_Tensor** result,
                                    TF_Status* status) {
  *result = locked(*graph->state, status, [&](ClientGraph& state) -> TF_Tensor* {
    const Value value = state.value(output);
    if (const Tensor& known = state.type(value).value.constant)
      return new TF_Tensor(tensor_of(known.clone()));
    const Region region{state.graph(), {}, {value}};
    for (const Node* node : region.nodes()) {
      if (node->variable || node->op.starts_with("Placeholder") || is_frame_op(node->op) ||
          find_op(node->op) == nullptr)
        return nullptr;
    }
    Store store("");
    return new TF_Tensor(Program(state.library.new_source(), snapshot(region), store, false).run({})[0]);
  });
  return *result != nullptr ? 1 : 0;
}

TF_DeviceList* TF_SessionListDevices(TF_Session* /*session*/, TF_Status* status) {
  return guarded(status, [] { return new TF_DeviceList; });
}
void TF_DeleteDeviceList(TF_DeviceList* list) { delete list; }
int TF_DeviceListCount(const TF_DeviceList* /*list*/) { return 1; }
const char* TF_DeviceListName(const TF_DeviceList* /*list*/, int index, TF_Status* status) {
  return guarded(status, [&] {
    check(index == 0, "there is no device {}", index);
    return kDeviceName;
  });
}
const char* TF_DeviceListType(const TF_DeviceList* list, int index, TF_Status* status) {
  return TF_DeviceListName(list, index, status) != nullptr ? "CPU" : nullptr;
}
int64_t TF_DeviceListMemoryBytes(const TF_DeviceList* list, int index, TF_Status* status) {
  return TF_DeviceListName(list, index, status) != nullptr ? kMaxTensorBytes : -1;
}
uint64_t TF_DeviceListIncarnation(const TF_DeviceList* list, int index, TF_Status* status) {
  return TF_DeviceListName(list, index, status) != nullptr ? 1 : 0;
}

TF_Library* TF_LoadLibrary(const char* path, TF_Status* status) {
  return guarded(status, [&]() -> TF_Library* {
    unsupported("loading the op library '{}', which needs TensorFlow's C++ runtime,", path);
  });
}
void TF_DeleteLibraryHandle(TF_Library* /*library*/) {}
