#pragma once

#include <deque>
#include <utility>

#include "engine/network/sites.h"

namespace taper {

/// FP32 values that training changes.
struct Parameter {
  std::string name;
  Array values;
  Array gradient;  ///< Absent for running statistics, which no optimizer moves.
  std::optional<std::size_t> gradientSite;  ///< For a product's weights.

  // These last for one step.
  Operands operands;
  bool hasGradient = false;

  /// Call it before writing a gradient: true if that must be added to one that is there.
  bool addsGradient() { return std::exchange(hasGradient, true); }
};

/// What a network's layers share: the device, the parameters and the sites. It must outlive them.
class Parts {
public:
  Parts(std::unique_ptr<Compute> compute, std::uint32_t seed)
      : compute_(std::move(compute)), sites_(*compute_), seed_(seed) {}

  Compute& compute() const { return *compute_; }
  Sites& sites() { return sites_; }
  const Sites& sites() const { return sites_; }
  std::deque<Parameter>& parameters() { return parameters_; }

  /// Normal values, which depend on the seed and on how many parameters came before.
  Parameter& addNormal(std::string name, const Extents& extents, double sigma);
  Parameter& addConstant(std::string name, std::size_t count, float value, bool trained = true);

  /// Whether a backward pass will follow the forward one under way.
  bool saves() const { return sites_.pass().kind != Pass::Kind::Validation; }
  /// Rounds the weights' gradients, if the recipe says so.
  void roundGradients();
  /// Drops the step's copies of the weights, and lets the next gradients replace these.
  void endStep();

  // Small steps that several layers take.

  Array write(const Feed& feed, std::size_t elementSize) const;
  /// Adds `rows` to the rows of `total`, starting over when they run out.
  void add(const Array& total, const Array& rows) const;
  /// Sums all the rows of `terms.values`, whose `columns` and `sums` are set.
  void sumRows(op::SumColumns terms) const;
  /// Makes a parameter's gradient the sum of `gradient`'s rows, times `factors` if there are any.
  void sumInto(Parameter& parameter, const Array& gradient, const Array& factors = {}) const;

private:
  Parameter& add(std::string name, const Extents& extents, const std::vector<float>& values,
                 bool trained);

  std::unique_ptr<Compute> compute_;
  Sites sites_;
  std::uint32_t seed_;
  std::deque<Parameter> parameters_;
};

/// Layers that turn a batch into one row of outputs per example or token.
class Network {
public:
  virtual ~Network() = default;

  virtual Array forward(Array input) = 0;
  /// Gives every parameter its gradient, and frees what the forward pass saved.
  virtual void backward(Array gradient) = 0;
};

}  // namespace taper
