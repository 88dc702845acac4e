#include <cmath>

#include "engine/network/image_layers.h"
#include "engine/network/linear.h"
#include "engine/network/networks.h"
#include "engine/network/norms.h"

namespace taper {
namespace {

/// A convolution, as a product with its input's windows, and then batch normalization.
class ConvUnit {
public:
  ConvUnit(NetworkContext& net, const std::string& name, const op::Windows& windows,
           const ConvNetShape& shape)
      : net_(&net),
        windows_(windows),
        linear_(
            net, name + ".conv",
            {windows.size(), shape.channels, std::sqrt(2 / static_cast<double>(windows.size()))}),
        norm_(net, name + ".norm", shape.channels, shape.momentum) {}

  Array forward(const Array& images) {
    // With a single scale the codes can be unfolded, so each pixel is saved once, not once per
    // window. Other scales run along the windows, so the input is unfolded before it is quantized.
    Sites& sites = net_->sites();
    savedFolded_ = sites.planOf(linear_.inputSite()).hasOneScale();
    const Operands input =
        sites.quantize(linear_.inputSite(), {savedFolded_ ? images : unfold(images)});
    input_ = net_->saves() ? input.byRows : Operand();
    const Array out = linear_.apply(windowsOf(input.byColumns));
    norm_.forward(out);
    return out;
  }

  /// Overwrites `gradient`, and adds the images' gradient to `total` if that is given.
  void backward(Array gradient, const Array& total) {
    norm_.backward(gradient);
    const Operand ofOutput =
        linear_.backwardToWeights(std::move(gradient), windowsOf(std::exchange(input_, {})));
    if (total) {
      const Array patches = linear_.inputGradient(ofOutput);
      net_->compute().run(op::Fold{patches.floats(), windows_, total.floats()}, Rows::of(total));
    }
  }

private:
  Array unfold(const Array& images) const { return unfolded(net_->compute(), images, windows_); }

  Operand windowsOf(Operand operand) {
    if (savedFolded_) {
      operand.elements = unfold(operand.elements);
    }
    return operand;
  }

  NetworkContext* net_;
  op::Windows windows_;
  Linear linear_;
  BatchNorm norm_;
  Operand input_;
  bool savedFolded_ = true;
};

std::vector<ConvUnit> convUnits(NetworkContext& net, const ConvNetShape& shape) {
  std::vector<ConvUnit> units{{net, "stem", shape.stem(), shape}};
  for (std::size_t index = 0; index < 2 * shape.blocks; ++index) {
    const std::string block = "blocks." + std::to_string(index / 2);
    units.emplace_back(net, block + (index % 2 == 0 ? ".first" : ".second"), shape.inner(), shape);
  }
  return units;
}

class ConvNet final : public Network {
public:
  ConvNet(NetworkContext& net, const ConvNetShape& shape)
      : net_(&net),
        pixels_(shape.inner().height * shape.inner().width),
        units_(convUnits(net, shape)),
        head_(net, "head", {shape.channels, shape.classes, 0.02, true, SiteKind::HighPrecision}),
        relus_(net) {}

  Array forward(Array input) override {
    Array values = relus_.forward(units_.front().forward(std::exchange(input, {})));
    for (std::size_t unit = 1; unit < units_.size(); unit += 2) {
      const Array hidden = relus_.forward(units_[unit].forward(values));
      const Array sum = units_[unit + 1].forward(hidden);
      net_->add(sum, values);
      values = relus_.forward(sum);
    }
    return head_.forward({meanOfPixels(net_->compute(), values, pixels_)});
  }

  void backward(Array gradient) override {
    Compute& compute = net_->compute();
    const Array ofMeans = head_.backward(std::move(gradient));
    const Array total = meanOfPixelsBack(compute, ofMeans, pixels_);
    for (std::size_t unit = units_.size() - 1; unit > 0; unit -= 2) {
      relus_.backward(total);
      Array ofHidden = compute.array(total.extents);
      compute.clear(ofHidden);
      units_[unit].backward(net_->write({total}, kFloatSize), ofHidden);
      relus_.backward(ofHidden);
      units_[unit - 1].backward(std::move(ofHidden), total);
    }
    relus_.backward(total);
    units_.front().backward(total, {});
  }

private:
  NetworkContext* net_;
  std::size_t pixels_;
  std::vector<ConvUnit> units_;
  Linear head_;
  Relus relus_;
};

}  // namespace

std::unique_ptr<Network> makeConvNet(NetworkContext& net, const ConvNetShape& shape) {
  return std::make_unique<ConvNet>(net, shape);
}

}  // namespace taper
