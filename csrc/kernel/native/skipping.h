// Decides from a sample whether skipping far tiles pays. See boxed_panels.h for how it is done.
#pragma once

#include <optional>
#include <span>

#include "kernel/native/spatial_order.h"

namespace widemargin {

struct Skipping {
  SpatialOrder order;
  // Cycles for each value of K, skipped or not. In a precision where skipping does not pay, none.
  std::optional<double> value_cost32;
  std::optional<double> value_cost64;
  // Shorter lists than this have loose boxes, and are better met in full.
  Index least_samples;
};

// For `samples` of the embedding's own rows. With `always`, wherever the kernel allows it.
std::optional<Skipping> plan_skipping(const Embedding& embedding, std::span<const Index> samples,
                                      bool always, Team& team);

}  // namespace widemargin
