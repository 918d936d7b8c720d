// Lets a fit that max_time cut short go on where it stopped.
//
// From the coefficients alone, a solve must first compute K b, which is a third of a whole fit and
// may be more than the time allowed. A checkpoint holds the gradient too, stale ranges included.
// Each is filed under a hash of its problem, so one that no longer applies is never found, and the
// solve is then an ordinary warm start.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "qp/workspace.h"

namespace widemargin::qp {

// The checkpoints of one fit. Its problems may use them from several threads.
class Checkpoints {
 public:
  // `saved` is what take() gave in an earlier fit, and must outlive this; any part that is damaged
  // is ignored. `data_key` is a hash of the data and the kernel.
  Checkpoints(const double* saved, Index size, std::uint64_t data_key);

  // All that was recorded; or nothing, if no problem ran out of time.
  std::vector<double> take();

  [[nodiscard]] std::uint64_t key_of(const Problem& problem, const Source& source,
                                     Team& team) const;

  // Replaces the start of a new workspace, if there is a checkpoint for it.
  void resume(std::uint64_t key, Workspace& work) const;

  void record(std::uint64_t key, const Workspace& work, Status status);

  // For another solver, which tells its problems apart by some numbers and checks what it finds.
  [[nodiscard]] std::uint64_t key_of(std::span<const double> numbers) const;
  [[nodiscard]] std::span<const double> find(std::uint64_t key) const;
  void record(std::uint64_t key, std::vector<double> body, Status status);

 private:
  std::uint64_t data_key_;
  std::map<std::uint64_t, std::span<const double>> saved_;
  std::mutex mutex_;  // guards the next two
  std::map<std::uint64_t, std::vector<double>> recorded_;
  bool unfinished_ = false;
};

}  // namespace widemargin::qp
