// The calls that the core makes to a device. The host answers them; the core only hands over lists
// of samples and weights, as the data is on the device already.
#pragma once

#include <vector>

#include "base/index.h"
#include "kernel/formula.h"
#include "kernel/source.h"

namespace widemargin {

// K(x, z) = link(scale * metric(x - centre, z - centre) + bias(x) + bias(z)); see formula.h.
struct TilePlan {
  simd::Metric metric{};
  simd::Link link{};
  double scale = 1;
  int degree = 0;
  Bias bias{};
  std::vector<double> centre;
  double value_cost = 0;  // on a CPU, in cycles
};

// Asks for K(terms, a range of a list), row-major; or with weights, for weights @ that, in float64.
struct TileCall {
  void* tile;
  void* list;
  Range range;
  const Index* terms;
  const double* weights;
  Index count;
  bool float32;
};

// Each call returns an object of the host's, or null to cancel. Any thread may call.
struct Device {
  void* (*open_tile)(void* host, const TilePlan& plan) = nullptr;
  void* (*upload_list)(void* host, const Index* samples, Index count) = nullptr;
  // `values` last as long as the object.
  void* (*evaluate)(void* host, const TileCall& call, const void** values) = nullptr;
  void (*release)(void* object) = nullptr;
  void* host = nullptr;

  // In cycles of a CPU core: the work that the device does in some 50 ms, and what it costs to make
  // a call and to fetch a value. The CPU takes what is cheaper than those two.
  double batch_cycles = 0;
  double call_cycles = 0;
  double fetch_cycles = 0;
};

SourceFactory device_sources(const Device& device);

// The plan for a model's support vectors.
TilePlan plan_tile(const Matrix& vectors, const Kernel& kernel, Team& team);

}  // namespace widemargin
