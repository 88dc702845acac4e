#include "datasets/sample.h"

#include <cmath>
#include <numbers>

#include <fmt/core.h>

namespace taper {
namespace {

/// Normal values whose spread varies from row to row and from column to column.
struct Blueprint {
  const char* name;
  std::size_t rows;
  std::size_t columns;
  double sigma;
  double rowOctaves;     ///< The standard deviation of log2 of a row's spread.
  double columnOctaves;  ///< The same for a column's.
  double outlierGain;    ///< For one column in 97, as in language models' activations.
};

std::vector<float> generate(const Blueprint& plan, std::uint32_t seed) {
  std::vector<float> values = normalValues(plan.rows * plan.columns, plan.sigma, 3 * seed);
  const std::vector<float> rows = normalValues(plan.rows, plan.rowOctaves, 3 * seed + 1);
  const std::vector<float> columns = normalValues(plan.columns, plan.columnOctaves, 3 * seed + 2);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t column = i % plan.columns;
    const double gain = column % 97 == 41 ? plan.outlierGain : 1;
    values[i] *= static_cast<float>(gain * std::exp2(rows[i / plan.columns] + columns[column]));
  }
  return values;
}

}  // namespace

std::vector<float> normalValues(std::size_t count, double sigma, std::uint32_t seed) {
  // Box and Muller's method, since std::normal_distribution differs between libraries.
  const auto uniform = [key = mixBits(seed + 1)](std::size_t index) {
    return (mixBits(mixBits(static_cast<std::uint32_t>(index)) + key) + 0.5) * 0x1p-32;
  };
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    const double radius = sigma * std::sqrt(-2 * std::log(uniform(2 * i)));
    values[i] = static_cast<float>(radius * std::cos(2 * std::numbers::pi * uniform(2 * i + 1)));
  }
  return values;
}

Dataset sampleDataset() {
  constexpr std::array<Blueprint, 6> kLayer{{
      {"attn.weight", 384, 128, 0.02, 0.3, 0.2, 1},
      {"ffn.weight", 512, 128, 0.03, 0.5, 0.2, 4},
      {"ffn.input", 256, 128, 0.8, 0.3, 0.4, 25},
      {"ffn.hidden", 256, 512, 0.2, 0.4, 1.2, 8},
      {"ffn.grad_output", 256, 128, 2e-6, 2.5, 0.5, 1},
      {"ffn.weight.grad", 512, 128, 1e-4, 1.2, 0.8, 6},
  }};
  Dataset dataset{.title = "Synthetic sample"};
  for (int layer = 0; layer < 2; ++layer) {
    for (Blueprint plan : kLayer) {
      plan.outlierGain = std::pow(plan.outlierGain, 1 + 0.5 * layer);
      const auto seed = static_cast<std::uint32_t>(dataset.tensors.size());
      const std::string name = fmt::format("layer{}.{}", layer, plan.name);
      dataset.tensors.push_back(
          {.name = name,
           .shape = {plan.rows, plan.columns},
           .type = ElementType::float32(),
           .open = [bytes = bytesInMemory(generate(plan, seed))](const Job&) { return bytes; },
           .role = guessRole(name),
           .axes = {1, 1}});
    }
  }
  return dataset;
}

}  // namespace taper
