#include "app/cli/command_flags.h"

#include "kernels/selection/device_choice.h"

namespace taper {

CLI::Option* addRepeated(CLI::App& command, const std::string& flag,
                         std::vector<std::string>& values, const std::string& type,
                         const std::string& help) {
  return command.add_option(flag, values, help + " (repeatable)")
      ->type_name(type)
      ->allow_extra_args(false);
}

void addReadAs(CLI::App& command, Options& options) {
  command.add_option("--as", options.readAs, "Read untyped codes, and integers as wide, as this")
      ->type_name("FORMAT");
  command
      .add_option("--raw", options.raw,
                  "Read plain bytes: hif8,shape=-1x128,offset=16,strides=256x1,order=big.\nOnly "
                  "the type is needed")
      ->type_name("LAYOUT");
  command.add_flag(
      "--stored", options.asStored,
      "Read a quantized checkpoint's codes and scales as they lie, not its real values");
}

void addSelection(CLI::App& command, Options& options) {
  addReadAs(command, options);
  addRepeated(command, "--tensors", options.tensorPatterns, "GLOB", "Only the names that match");
}

void addSettings(CLI::App& command, Options& options, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    addFields(command, options.settings, {settingFields().infoOf(name)}, {}, "Quantization");
  }
}

void addQuantizationFlags(CLI::App& command, Options& options) {
  std::vector<FieldInfo> fields = settingFields().infos();
  std::erase_if(fields, [](const FieldInfo& field) {
    return field.name == "format" || field.name == "keep";
  });
  addFields(command, options.settings, fields, {}, "Quantization");
}

void addQuantization(CLI::App& command, Options& options) {
  command.add_option("--recipe", options.recipe, "A recipe file or a preset; flags go over it")
      ->type_name("FILE|NAME")
      ->group("Quantization");
  addQuantizationFlags(command, options);
}

void addDeviceName(CLI::App& command, Options& options) {
  const auto check = [](const std::string& name) {
    return isDeviceName(name) ? "" : "'" + name + "' is none of auto, cpu, cuda and cuda:N";
  };
  command
      .add_option("--device", options.device,
                  "Where to compute: cpu, cuda, cuda:N, or auto for a GPU if there is a usable one")
      ->type_name("NAME")
      ->check(check)
      ->group("Device");
}

void addCpu(CLI::App& command, Options& options) {
  command.add_option("--threads", options.threads, "By default one per core")
      ->check(CLI::Range(1, 1024))
      ->group("Device");
  command
      .add_option("--code-path", options.codePath,
                  "Force the CPU's amx, avx512-bf16, avx512, avx2, sse4, neon or scalar (portable)")
      ->type_name("NAME")
      ->group("Device");
}

void addDevice(CLI::App& command, Options& options) {
  addDeviceName(command, options);
  addCpu(command, options);
}

void addOnePath(CLI::App& command, Options& options, const char* name, const char* help) {
  command.add_option(name, options.paths, help)->required()->expected(1)->allow_extra_args(false);
}

void addOverwrite(CLI::App& command, Options& options) {
  command.add_flag("--overwrite", options.overwrite,
                   "Replace files that are not the same kind of output from Taper; never an input");
}

void addChart(CLI::App& command, Options& options) {
  addOverwrite(command, options);
  addRepeated(command, "--chart", options.charts, "FILE", "Write a .png, .svg, .pdf or .csv chart");
  std::vector<std::string> sizes(kChartSizes.size());
  std::ranges::transform(kChartSizes, sizes.begin(), &ChartSize::name);
  command
      .add_option("--chart-size", options.chartSize, "What the chart is for; by default a screen")
      ->check(CLI::IsMember(sizes))
      ->needs("--chart");
}

void addReportTitle(CLI::App& command, Options& options, CLI::Option* file) {
  command.add_option("--title", options.reportTitle, "The report's title")->needs(file);
  file->type_name("FILE");
}

void addRivals(CLI::App& command, Options& options) {
  addRepeated(command, "--rival", options.rivals, "FORMAT",
              "A format to show beside the recipe, which keeps its own: e4m3, or e4m3,target=100")
      ->group("Quantization");
}

void addSaveStudy(CLI::App& command, Options& options) {
  command
      .add_option("--save-study", options.saveStudy,
                  "Add this run to a study, which is made if need be")
      ->type_name("FILE");
}

void addExports(CLI::App& command, Options& options, std::span<const std::string_view> names,
                const std::string& remark) {
  addChart(command, options);
  command.add_option("--chart-kind", options.chartKind, "Which chart. " + remark)
      ->check(CLI::IsMember(std::vector<std::string>(names.begin(), names.end())))
      ->needs("--chart");
  addReportTitle(command, options,
                 command.add_option("--report", options.report, "Write a .html or .pdf report"));
  addSaveStudy(command, options);
}

void addFields(CLI::App& command, FieldTexts& texts, const std::vector<FieldInfo>& fields,
               const FieldTexts& defaults, const std::string& group) {
  for (const FieldInfo& field : fields) {
    const std::string flag = "--" + field.name;
    const bool repeats =
        field.type == FieldInfo::Type::List || field.type == FieldInfo::Type::Lines;
    const std::string help = field.help + (repeats ? " (repeatable).\n" : ".\n") + field.accepted();
    const std::string byDefault = defaults.contains(field.name) ? defaults.at(field.name) : "";
    const auto keep = [&texts, name = field.name](const std::string& text) { texts[name] = text; };
    if (field.type == FieldInfo::Type::Flag) {
      const auto keepChoice = [keep, words = field.choices](std::int64_t count) {
        keep(words[count > 0 ? 1 : 0]);
      };
      command.add_flag_function(flag, keepChoice, field.help)->group(group);
    } else if (field.type != FieldInfo::Type::Custom) {
      CLI::Option* option = command.add_option_function<std::string>(flag, keep, help)
                                ->default_str(byDefault)
                                ->group(group);
      if (repeats) {
        option->join(field.type == FieldInfo::Type::List ? ',' : '\n');
      }
    }
  }
  for (const FieldInfo& field : fields) {
    for (const std::string& other : field.needs) {
      command.get_option("--" + field.name)->needs(other);
    }
    for (const std::string& other : field.excludes) {
      command.get_option("--" + field.name)->excludes(other);
    }
  }
}

void addRecipes(CLI::App& command, Options& options, const std::string& byDefault, RecipeUse use) {
  addRepeated(
      command, "--recipe", options.recipes, "FILE|NAME",
      "A recipe file or a preset, which changes may follow: hif8,scaling=channel. By default " +
          byDefault + ". The flags below go over all but FP32")
      ->group("Quantization");
  addRepeated(command, "--format", options.formats, "FORMAT", "A format to try in place of HiF8")
      ->group("Quantization");
  addSettings(
      command, options,
      {"scaling", "target", "scale", "pow2", "mx-rule", "rounding", "overflow", "nan-to-zero"});
  std::vector<FieldInfo> shortcuts = recipeShortcuts();
  addRepeated(command, "--layer", options.layers, "GLOB:FORMAT", shortcuts.back().help)
      ->group("Quantization");
  shortcuts.pop_back();
  if (use == RecipeUse::Inference) {
    addSettings(command, options, {"clip"});
    addFields(command, options.settings, inferenceShortcuts(), {}, "Quantization");
    addFields(command, options.settings, {trainingRuleFields().infos().front()}, {},
              "Quantization");
    return;
  }
  addSettings(command, options, {"timing", "margin"});
  addFields(command, options.settings, trainingRuleFields().infos(), {}, "Quantization");
  addFields(command, options.settings, shortcuts, {}, "Quantization");
}

}  // namespace taper
