#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "cli/commands.h"
#include "cli/usage.h"

namespace weir::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

using Texts = std::vector<std::string>;

/// An option that may be repeated, with one value each time. CLI11's own lists would split "[1,2]".
CLI::Option* add_repeated(CLI::App& command, const std::string& names, const std::string& value_name,
                          const std::string& help, const std::function<void(const Texts&)>& store) {
  const auto callback = [store](const Texts& values) {
    store(values);
    return true;
  };
  return command.add_option(names, callback, help)->type_name(value_name)->take_all();
}

template <class Number>
CLI::Option* add_positive(CLI::App& command, const std::string& name, Number& number,
                          const std::string& help) {
  return command.add_option(name, number, help)->check(CLI::Range(1, 1 << 30))->option_text("N");
}

StatePair parse_state_pair(const std::string& text) {
  const size_t equals = text.find('=');
  check_usage(equals != std::string::npos && equals > 0 && equals + 1 < text.size(),
              "--state takes INPUT=OUTPUT, not '{}'", text);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

void add_model_options(CLI::App& command, LoadOptions& load) {
  command.add_option_function<std::string>(
      "--signature", [&load](const std::string& name) { load.signature = name; }, "A SavedModel's signature");
  add_repeated(command, "--tag", "TAG", "Chooses among MetaGraphs",
               [&load](const Texts& tags) { load.tags = tags; });
  add_repeated(command, "--fetch", "NAME", "An output or inner tensor to compute, instead of all outputs",
               [&load](const Texts& names) { load.outputs = names; });
  add_repeated(command, "--state", "INPUT=OUTPUT", "Feeds an output back to an input at the next step",
               [&load](const Texts& pairs) {
                 for (const std::string& pair : pairs) load.state.push_back(parse_state_pair(pair));
               });
  command.add_flag("--low-latency", load.low_latency,
                   "Takes a chunk of a sequence at each step, keeping recurrent layers' state");
  add_repeated(command, "--init", "NODE", "A node to run once before the first step",
               [&load](const Texts& nodes) { load.init = nodes; });
}

void add_engine_options(CLI::App& command, LoadOptions& load) {
  add_positive(command, "--threads", load.threads, "How many threads may share a large kernel (default: 1)");
  command.add_flag("--half-weights", load.half_weights,
                   "Keep large weight matrices as f16: quicker, less exact");
  add_repeated(command, "--disable-rewrite", "NAME", "Turns off one graph rewrite, or 'all'",
               [&load](const Texts& names) { load.disabled_rewrites = names; });
}

void add_feed_options(CLI::App& command, FeedOptions& feeds) {
  add_repeated(command, "-i,--input", "NAME=VALUE",
               "An audio file, a .npy file, a literal such as 16000 or [1,2], or - for audio on a pipe",
               [&feeds](const Texts& inputs) { feeds.inputs = inputs; });
  add_positive(command, "--window", feeds.window, "Samples in a step (default: the input's element count)");
  add_positive(command, "--hop", feeds.hop, "Samples from one step to the next (default: the window)");
  CLI::Option* rate = add_positive(command, "--rate", feeds.audio.rate,
                                   "The sample rate that the model expects; other rates are resampled");
  CLI::Option* raw = command.add_option("--raw", feeds.audio.raw_encoding, "The audio is PCM with no header")
                         ->check(CLI::IsMember(raw_encodings()))
                         ->needs(rate);
  add_positive(command, "--channels", feeds.audio.raw_channels, "Channels of raw audio (default: 1)")
      ->needs(raw);
}

void add_run(CLI::App& app, RunOptions& options) {
  CLI::App& command = *app.add_subcommand("run", "Step a model through audio or arrays");
  command.add_option("MODEL", options.model, "A SavedModel, GraphDef, ONNX or OpenVINO model")->required();
  add_feed_options(command, options.feeds);
  command
      .add_option("-o,--output", options.output,
                  "A .npz, .npy or audio file, or - for raw PCM on a pipe (default: print the results)")
      ->type_name("FILE");
  add_positive(command, "--steps", options.steps, "Stop after this many steps, or repeat constant inputs");
  command.add_option("--load-state", options.load_state, "Start from this snapshot")->type_name("FILE");
  command.add_option("--save-state", options.save_state, "Write a snapshot at the end")->type_name("FILE");
  add_model_options(command, options.load);
  add_engine_options(command, options.load);
  command.callback([&options] { run_model(options); });
}

void add_inspect(CLI::App& app, InspectOptions& options) {
  CLI::App& command = *app.add_subcommand("inspect", "Show a model's inputs, outputs, state and ops");
  command.add_option("MODEL", options.model, "A SavedModel, GraphDef, ONNX or OpenVINO model")->required();
  command.add_flag("--json", options.json, "Print JSON");
  command.add_option("--svg", options.svg, "Also draw the graph into this file, with Graphviz")
      ->type_name("FILE");
  add_model_options(command, options.load);
  command.callback([&options] { inspect_model(options); });
}

void add_convert(CLI::App& app, ConvertOptions& options) {
  CLI::App& command = *app.add_subcommand("convert", "Save a model in another format");
  command.add_option("IN", options.from, "A SavedModel, GraphDef, ONNX or OpenVINO model")->required();
  command.add_option("OUT", options.to, "A .onnx, .xml, .pb or .pbtxt file, or else a SavedModel folder")
      ->required();
  add_repeated(command, "--shape", "NAME=1,?,3", "Narrows the shape of an input or of state",
               [&options](const Texts& shapes) { options.shapes = shapes; });
  add_repeated(command, "--constant", "NAME=VALUE",
               "Turns an input into a constant: a literal or a .npy file",
               [&options](const Texts& constants) { options.constants = constants; });
  add_model_options(command, options.load);
  command.callback([&options] { convert_model(options); });
}

void add_check(CLI::App& app, CheckOptions& options, int& status) {
  CLI::App& command = *app.add_subcommand("check", "Replay recorded cases and compare the results");
  command.add_option("FOLDER", options.folders, "Case folders, or folders that contain them")->required();
  add_positive(command, "--timeout", options.timeout_seconds, "Seconds after which a case fails");
  add_engine_options(command, options.load);
  command.callback([&options, &status] { status = check_cases(options) ? 0 : kFailure; });
}

void add_bench(CLI::App& app, BenchOptions& options) {
  CLI::App& command = *app.add_subcommand("bench", "Time a model's loading and steps");
  command.add_option("MODEL", options.model, "A model or a case folder")->required();
  add_feed_options(command, options.feeds);
  add_repeated(command, "--shape", "NAME=1,2,3", "The shape of an input that is not given, and so is made up",
               [&options](const Texts& shapes) { options.feeds.shapes = shapes; });
  command.add_option("--seconds", options.seconds, "How long to measure (default: 1)")
      ->check(CLI::PositiveNumber);
  add_positive(command, "--steps", options.steps, "Measure this many steps instead");
  CLI::Option* streams =
      add_positive(command, "--streams", options.streams, "Step this many streams together");
  CLI::Option* json = command.add_flag("--json", options.json, "Print JSON, in seconds and bytes");
  command.add_flag("--profile", options.profile, "Show the time by kernel and by node")
      ->excludes(streams, json);
  add_positive(command, "--rows", options.profile_rows, "Rows in each table of the profile (default: 20)");
  command.add_option("--trace", options.trace, "Write one step as a Chrome trace")
      ->type_name("FILE")
      ->excludes(streams);
  add_model_options(command, options.load);
  add_engine_options(command, options.load);
  command.callback([&options] { bench_model(options); });
}

int parse_and_run(std::vector<std::string> arguments) {
  CLI::App app("Weir runs TensorFlow, ONNX and OpenVINO models that hold state.", "weir");
  app.set_version_flag("--version", "weir " WEIR_VERSION);
  app.require_subcommand(0, 1);
  int status = 0;
  RunOptions run;
  InspectOptions inspect;
  ConvertOptions convert;
  CheckOptions check;
  BenchOptions bench;
  add_run(app, run);
  add_inspect(app, inspect);
  add_convert(app, convert);
  add_check(app, check, status);
  add_bench(app, bench);
  std::ranges::reverse(arguments);  // CLI11 takes them from the back.
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kWrongUsage;
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
  return status;
}

}  // namespace

int run_command_line(std::vector<std::string> arguments) {
  try {
    return parse_and_run(std::move(arguments));
  } catch (const UsageError& error) {
    std::cerr << "weir: " << error.what() << '\n';
    return kWrongUsage;
  } catch (const std::exception& error) {
    std::cerr << "weir: " << error.what() << '\n';
    return kFailure;
  }
}

}  // namespace weir::cli
