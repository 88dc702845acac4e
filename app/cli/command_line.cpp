// This file declares each command's own arguments. Only it and command_flags.cpp include CLI11,
// which is slow to compile.

#include "app/cli/command_line.h"

#include "app/cli/command_flags.h"
#include "app/cli/commands.h"
#include "engine/analysis/chart_catalog.h"
#include "engine/compare/compare_charts.h"
#include "engine/evaluation/quality_charts.h"
#include "engine/ffn/block_names.h"
#include "engine/ffn/ffn_charts.h"
#include "engine/ffn/ffn_sweep.h"
#include "engine/memory/memory_views.h"
#include "engine/training/train_charts.h"
#include "engine/training/training.h"
#include "engine/watch/timeline_charts.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

constexpr const char* kPathHelp =
    "A file of tensors (safetensors, PyTorch, NumPy, HDF5, Keras, Paddle, GGUF, CSV), a folder of "
    "them, a study, or :sample";

CLI::App& addCommand(CLI::App& app, Options& options, const char* name, const char* help,
                     decltype(Options::command) run) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.callback([&options, run] { options.command = run; });
  command.add_flag("--json", options.json, "Print JSON in place of a table");
  return command;
}

void addAllTensors(CLI::App& command, Options& options, const std::string& verb) {
  command.add_flag(
      "--all-tensors", options.allTensors,
      verb + " embeddings, the head, norms and biases too, as well as the operands of products");
}

void addAnalyze(CLI::App& app, Options& options) {
  CLI::App& command =
      addCommand(app, options, "analyze", "Measure what formats do to each tensor", runAnalyze);
  command.add_option("PATH", options.paths, kPathHelp)->required();
  addRepeated(command, "--format", options.formats, "FORMAT", "A format to try; by default hif8");
  addSelection(command, options);
  addAllTensors(command, options, "In totals and charts, count");
  command.add_flag(
      "--best-scale", options.bestScale,
      "Find the scale of least error for each tensor that counts, and keep it in the recipe");
  addExports(command, options, kChartKindNames,
             "Those from 'precision' on are of the worst tensor selected");
  command.add_option("--slice", options.slice, "The part of a tensor that a map shows: 3,:,0:64")
      ->needs("--chart-kind");
  command.add_option("--save-recipe", options.saveRecipe, "Write the first format's recipe")
      ->type_name("FILE");
  addRivals(command, options);
  addQuantization(command, options);
  addDevice(command, options);
}

void addReport(CLI::App& app, Options& options) {
  CLI::App& command = addCommand(app, options, "report",
                                 "Sum up a study and its runs, as a page to send", runReport);
  command.add_option("PATH", options.paths, kPathHelp)->required();
  addReportTitle(command, options,
                 command.add_option("-o,--output", options.report, "A .html or .pdf file"));
  command.add_option("--save-recipe", options.saveRecipe, "Write the recipe that is recommended")
      ->type_name("FILE");
  addOverwrite(command, options);
  addRepeated(command, "--format", options.formats, "FORMAT",
              "A format to try; by default the study's, or hif8, e4m3 and e5m2");
  addSelection(command, options);
  addAllTensors(command, options, "Count");
  addRivals(command, options);
  addQuantization(command, options);
  addDevice(command, options);
}

void addScan(CLI::App& app, Options& options) {
  CLI::App& scan =
      addCommand(app, options, "scan", "Write a study that opens without its tensors", runScan);
  scan.add_option("PATH", options.paths, kPathHelp)->required();
  addRepeated(scan, "--recipe", options.recipes, "FILE|NAME",
              "A recipe to have exact results for, which changes may follow: hif8,scaling=channel");
  addRepeated(scan, "--format", options.formats, "FORMAT",
              "A format to try in each; by default hif8, e4m3 and e5m2");
  scan.add_option("--shard", options.shard, "Only part I of N, counting from 0 or from 1")
      ->type_name("I/N");
  addReadAs(scan, options);
  addQuantizationFlags(scan, options);
  addDevice(scan, options);

  CLI::App& merge = addCommand(app, options, "merge", "Join the parts of a scan", runMerge);
  merge.add_option("PARTS", options.paths, "The study of every shard")->required();
  for (CLI::App* command : {&scan, &merge}) {
    command->add_option("-o,--output", options.saveStudy, "The study to write")
        ->type_name("FILE")
        ->required();
    addOverwrite(*command, options);
  }
}

void addCast(CLI::App& app, Options& options) {
  CLI::App& command = addCommand(app, options, "cast", "Write quantized tensors", runCast);
  addOnePath(command, options, "IN", kPathHelp);
  command.add_option("OUT", options.castTo, "A .safetensors, .npz or .h5 file")->required();
  addOverwrite(command, options);
  command.add_option("--format", options.formats, "The format; by default hif8")
      ->type_name("FORMAT")
      ->expected(1)
      ->allow_extra_args(false);
  command.add_flag("--values", options.asValues, "Write the rounded values as float32, not codes");
  addAllTensors(command, options, "Round");
  addSaveStudy(command, options);
  addSelection(command, options);
  addQuantization(command, options);
  addDevice(command, options);
}

void addFfn(CLI::App& app, Options& options) {
  CLI::App& command = addCommand(
      app, options, "ffn", "Time a fused 8-bit feed-forward block beside FP32 and BF16", runFfn);
  command.add_option("PATH", options.paths, kPathHelp);
  addFields(command, options.fields, ffnFields().infos(), ffnFields().textsOf({}), "Options");
  addRepeated(command, "--format", options.formats, "FORMAT", "A format to try; by default hif8");
  addReadAs(command, options);
  addExports(command, options, kFfnChartNames, "Errors and memory are at the most tokens");
  addFields(command, options.sourceFields, blockFields().infos(), {}, "Block");
  command.add_flag("--list", options.listsBlocks, "List PATH's blocks")
      ->needs("PATH")
      ->group("Block");
  addRivals(command, options);
  addQuantization(command, options);
  addDevice(command, options);
}

void addTrain(CLI::App& app, Options& options) {
  CLI::App& command =
      addCommand(app, options, "train", "Train under several recipes side by side", runTrain);
  TrainOptions& train = options.train;
  addFields(command, options.sourceFields, trainRequestFields().infos(), {}, "Options");
  command.add_option("--seeds", train.seedCount, "So many seeds, counting up")
      ->check(CLI::Range(1, 1000));
  addExports(command, options, kTrainChartNames, "Those from 'scales' on are of --tensors");
  command
      .add_option("--tensors", options.tensorPatterns,
                  "A role or a pattern of names; by default output-gradient")
      ->type_name("ROLE|GLOB")
      ->expected(1)
      ->needs("--chart-kind");

  const auto add = [&command](const std::string& flag, auto& value, const std::string& help) {
    return command.add_option(flag, value, help)->group("Files");
  };
  add("--checkpoint", train.checkpoint,
      "Save all runs here now and then, at the end and on Ctrl-C: .safetensors, .npz or .h5")
      ->type_name("FILE");
  add("--checkpoint-every", train.checkpointEvery, "Steps between saves")
      ->check(CLI::Range(1, 10'000'000))
      ->capture_default_str()
      ->needs("--checkpoint");
  add("--resume", train.resume, "Go on from a checkpoint")->type_name("FILE");
  add("--stop-after", train.stopAfter, "Stop at this step, with the schedule of the whole run")
      ->check(CLI::Range(0, 10'000'000));
  add("--dump", train.dump,
      "Write weights, activations and gradients: the last recipe's to a .safetensors, .npz or .h5 "
      "file, or every run's into a folder")
      ->type_name("PATH");
  add("--dump-at", train.dumpSteps, "By default the last (repeatable)")
      ->type_name("STEP")
      ->join(',')
      ->needs("--dump");
  add("--dump-every", train.dumpEvery, "Steps between dumps")
      ->check(CLI::Range(1, 10'000'000))
      ->needs("--dump");

  add("--save-model", train.saveModel,
      "Write the last recipe's fine-tuned model to this folder, in FP32")
      ->type_name("FOLDER");

  addFields(command, options.fields, trainFields().infos(), trainFields().textsOf({}),
            "Model and optimizer, with a transformer's defaults");
  addRecipes(command, options, "fp32 and hif8");
  addDevice(command, options);
}

void addMemory(CLI::App& app, Options& options) {
  CLI::App& command =
      addCommand(app, options, "memory",
                 "Work out the memory that training or serving a model takes", runMemory);
  addOnePath(command, options, "MODEL",
             "llama-7b, llama-13b, llama-70b, resnet50, trainer, or a config.json or its folder");
  addExports(command, options, kMemoryChartNames, "All but the first are at the largest --batch");
  addFields(command, options.fields, memoryFields().infos(), memoryFields().textsOf({}), "Job");
  addRecipes(command, options, "fp32, bf16 and hif8");
}

void addModelAndData(CLI::App& command, Options& options, const std::string& dataHelp) {
  addOnePath(command, options, "MODEL", "A Hugging Face model folder");
  command.add_option("--data", options.model.data, dataHelp)->type_name("PATH")->required();
}

/// Adds the flags that `eval` and `tune` share. `which` tells the help whose recipe the files use.
void addModelRun(CLI::App& command, Options& options, const Fields<ModelSettings>& fields,
                 const std::string& which) {
  addModelAndData(command, options,
                  "A text; texts as JSONL or CSV; token ids as .npy; a folder of images, or "
                  "pixel_values as .npz; or a time series as CSV");
  addExports(command, options, kQualityChartNames, "The last three are of each layer");
  command
      .add_option("--table", options.model.table,
                  "Write each layer's formats and scales under " + which + ", as CSV")
      ->type_name("FILE")
      ->group("Files");
  command
      .add_option("--save-model", options.model.saveModel,
                  "Write the model quantized under " + which)
      ->type_name("FOLDER")
      ->group("Files");
  addFields(command, options.fields, fields.infos(), fields.textsOf({}), "Run");
  addRecipes(command, options, "hif8", RecipeUse::Inference);
  addDevice(command, options);
}

void addModelCommands(CLI::App& app, Options& options) {
  ModelOptions& model = options.model;
  CLI::App& eval =
      addCommand(app, options, "eval", "Measure what recipes cost a pretrained model", runEval);
  addModelRun(eval, options, evaluationFields(), "the first recipe");
  eval.get_option("MODEL")->description(
      "A Hugging Face model folder, or the .json of an evaluation to show");
  eval.get_option("--data")->required(false);
  eval.add_flag(
      "--worst", model.showsWorst,
      "Also print the tokens that each recipe moves most, or the examples whose answer it changes");
  eval.add_flag("--sensitivity", model.sensitivity,
                "Also rank the layers of the first recipe by their harm");
  eval.add_option("--dump", model.dump, "Write what --record names: .safetensors, .npz or .h5")
      ->type_name("FILE")
      ->group("Files");
  addRepeated(eval, "--record", model.recorded, "GLOB",
              "Layers whose weights, inputs and gradients to record on the first window, in FP32; "
              "or 'outputs'")
      ->group("Files")
      ->needs("--dump");
  eval.get_option("--dump")->needs("--record");

  CLI::App& tune = addCommand(app, options, "tune",
                              "Find the best recipe within a quality budget, or a size", runTune);
  tune.add_option("--save-recipe,--out", options.saveRecipe, "Write the recipe that is found")
      ->type_name("RECIPE")
      ->group("Files");
  addModelRun(tune, options, tuningFields(), "that recipe");

  CLI::App& exporting =
      addCommand(app, options, "export", "Write a quantized model for another runtime", runExport);
  addModelAndData(exporting, options, "Data for the steps that are still to be fitted");
  exporting.get_option("--data")->required(false);
  exporting.add_option("-o,--output", model.saveModel, "The folder to write")
      ->type_name("FOLDER")
      ->required();
  addOverwrite(exporting, options);
  addSaveStudy(exporting, options);
  addFields(exporting, options.fields, exportFields().infos(), {}, "Run");
  exporting.get_option("--for")->required();
  addRecipes(exporting, options, "hif8, or for compressed-tensors fp8", RecipeUse::Inference);
  addDevice(exporting, options);

  addModelAndData(addCommand(app, options, "tokenize", "Print a text's token ids", runTokenize),
                  options, "A text");
}

void addCompare(CLI::App& app, Options& options) {
  CompareOptions& compare = options.compare;
  CLI::App& command =
      addCommand(app, options, "compare", "Find where two runs part, and why", runCompare);
  command.add_option("DUMPS", options.paths,
                     "REFERENCE and OTHER: files of any kind, or folders of samples");
  command.add_flag("--example", compare.example, "Compare GELU's two forms in a synthetic network");
  command.add_flag("--all", compare.all, "Print every tensor and every figure");
  addSelection(command, options);
  addRepeated(command, "--rename", compare.renames, "FROM=TO",
              compareFields().infoOf("rename").help);
  command.add_option("--fixed", compare.fixed, "OTHER after a fix, to be shown beside it")
      ->type_name("PATH")
      ->excludes("--example");
  addExports(command, options, kCompareChartNames, "Those from 'input' on are of one tensor");
  command.add_option("--chart-tensor", compare.chartTensor, "By default the first divergence")
      ->type_name("NAME")
      ->needs("--chart-kind");

  addFields(command, options.fields, compareFields().infos(),
            {{"wait", compareFields().textsOf({}).at("wait")}}, "Verdict");
  command
      .add_option(
          "--format", options.formats,
          "With any of these flags, REFERENCE is a quantizer's input and OTHER its codes or values")
      ->type_name("FORMAT")
      ->expected(1)
      ->allow_extra_args(false)
      ->group("Quantization");
  addQuantization(command, options);
  addCpu(command, options);
}

void addRecordingCommands(CLI::App& app, Options& options) {
  CLI::App& rerun =
      addCommand(app, options, "rerun",
                 "Run a pretrained model on a recording's inputs, to compare with it", runRerun);
  addOnePath(rerun, options, "MODEL", "A Hugging Face model folder");
  rerun
      .add_option("RECORDING", options.model.data,
                  "A dump, or a folder of them, with the model's input")
      ->required();
  rerun
      .add_option("OUT", options.rerunTo,
                  "A folder; or for one sample a .safetensors, .npz or .h5 file")
      ->required();
  rerun.add_option("--recipe", options.recipe, "A recipe file or a preset; by default fp32")
      ->type_name("FILE|NAME");
  addFields(rerun, options.fields, {evaluationFields().infoOf("gelu")}, {}, "Options");
  addOverwrite(rerun, options);
  addDevice(rerun, options);

  CLI::App& timeline =
      addCommand(app, options, "timeline",
                 "Show a tensor's amax, scale and error over a folder's steps", runTimeline);
  addOnePath(timeline, options, "FOLDER", "A recording, or dumps named by step");
  timeline.add_option("--tensors", options.tensorPatterns, "The first name that matches is shown")
      ->type_name("GLOB")
      ->expected(1)
      ->allow_extra_args(false);
  addExports(timeline, options, kTimelineChartNames, "Precision is at the last dump");
  addRepeated(
      timeline, "--recipe", options.recipes, "FILE|NAME",
      "A recipe file or a preset, which changes may follow: hif8,timing=delayed. By default hif8");
  addDevice(timeline, options);
}

void addOthers(CLI::App& app, Options& options) {
  CLI::App& formats = addCommand(app, options, "formats",
                                 "Describe the formats, and show how numbers round", runFormats);
  formats.add_option("NUMBER", options.numbers,
                     "Numbers to round in each format; put -- before -inf");
  addRepeated(formats, "--format", options.formats, "FORMAT", "Only this format");
  addChart(formats, options);
  addSettings(formats, options, {"rounding", "overflow", "nan-to-zero", "seed"});

  CLI::App& bench = addCommand(app, options, "bench", "Time the kernels on this machine", runBench);
  bench.add_option("--count", options.benchmark.values, "Values in the test tensor")
      ->check(CLI::Range(std::size_t{1024}, std::size_t{1} << 30))
      ->capture_default_str();
  bench.add_option("--repeats", options.benchmark.repeats, "Timed rounds")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  addChart(bench, options);
  addSaveStudy(bench, options);
  addDevice(bench, options);

  addDevice(addCommand(app, options, "doctor", "List the devices, and check each of their kernels",
                       runDoctor),
            options);
}

}  // namespace

std::optional<Options> parseCommandLine(std::span<char*> arguments) {
  Options options;
  CLI::App app(
      "Taper shows what HiFloat8 and other narrow formats do to your tensors.\n"
      "With no command it opens the window.",
      "taper");
  app.set_version_flag("--version", "taper " TAPER_VERSION);
  app.require_subcommand(0, 1);
  app.add_option("PATH", options.paths, kPathHelp);
  app.add_option("--watch", options.watched, "Open the window on a folder that a job is filling")
      ->type_name("FOLDER");
  addReadAs(app, options);
  addDeviceName(app, options);

  CLI::App& list = addCommand(app, options, "list", "List the tensors in a file", runList);
  list.add_option("PATH", options.paths, kPathHelp)->required();
  addSelection(list, options);
  addAnalyze(app, options);
  addReport(app, options);
  addScan(app, options);
  addCast(app, options);
  addFfn(app, options);
  addTrain(app, options);
  addMemory(app, options);
  addModelCommands(app, options);
  addCompare(app, options);
  addRecordingCommands(app, options);
  addOthers(app, options);

  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw InputError(std::string(error.what()) + "; see --help");
  }
  for (const std::string& chart : options.charts) {
    chartFileType(chart);
  }
  return options;
}

}  // namespace taper
