#include <nlohmann/json.hpp>

#include "engine/ffn/ffn_tables.h"

namespace taper {
namespace {

Json measurementJson(const FfnSweep& sweep, const Measurement& point) {
  const FfnVariant& variant = sweep.variantOf(point);
  return {{"variant", variant.name()},
          {"tokens", point.tokens},
          {"median_ms", point.medianMs},
          {"p90_ms", point.p90Ms},
          {"bytes", variant.weightBytes},
          {"sqnr_db", point.errors.sqnrDb()},
          {"device", sweep.device},
          {"scratch_bytes", point.scratchBytes},
          {"max_abs_error", point.errors.maxError},
          {"nonfinite", point.nonfinite},
          {"speedup_fp32", sweep.speedup(point, FfnVariant::Kind::Fp32)},
          {"speedup_bf16", sweep.speedup(point, FfnVariant::Kind::Bf16)},
          {"floor_ms", point.floorMs.value_or(kNan)},
          {"rounds", point.rounds},
          {"launches", point.launches > 0 ? Json(point.launches) : Json()},
          {"emulated", variant.kind == FfnVariant::Kind::Emulated},
          {"recipe", variant.recipe},
          {"plan", point.plan}};
}

}  // namespace

Json toJson(const FfnSweep& sweep) {
  Json results = Json::array();
  for (const Measurement& point : sweep.measurements) {
    results.push_back(measurementJson(sweep, point));
  }
  Json allGains = Json::array();
  for (const Gains& gains : sweep.gains()) {
    Json entry{{"tokens", gains.tokens}, {"precision", gains.precision}, {"fusion", gains.fusion}};
    if (gains.skipping) {
      entry["skipped_share"] = gains.skipping->share;
      entry["time_saved_share"] = gains.skipping->timeSaved;
      entry["sqnr_lost_db"] = gains.skipping->sqnrLostDb;
    }
    allGains.push_back(entry);
  }
  Json backward = Json::array();
  for (const BackwardMeasurement& point : sweep.backward) {
    backward.push_back({{"variant", point.name},
                        {"tokens", point.tokens},
                        {"median_ms", point.medianMs},
                        {"p90_ms", point.p90Ms},
                        {"speedup_fp32", point.speedup},
                        {"saved_bytes", point.savedBytes},
                        {"peak_bytes", point.peakBytes}});
  }
  const Roofline& roofline = sweep.roofline;
  return {{"source", sweep.source},
          {"input", sweep.input},
          {"width", sweep.shape.width},
          {"hidden", sweep.shape.hidden},
          {"activation", sweep.shape.kind.name()},
          {"read_gigabytes_per_s", roofline.readBytesPerSecond / 1e9},
          {"fp32_gigaflops", roofline.fp32Flops / 1e9},
          {"bf16_gigaflops", roofline.bf16Flops > 0 ? roofline.bf16Flops / 1e9 : kNan},
          {"int8_gigaops", roofline.int8Ops > 0 ? roofline.int8Ops / 1e9 : kNan},
          {"int4_gigaops", roofline.int4Ops > 0 ? roofline.int4Ops / 1e9 : kNan},
          {"results", results},
          {"gains", allGains},
          {"backward", backward},
          {"notes", sweep.notes}};
}

}  // namespace taper
