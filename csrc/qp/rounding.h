// The rounding model: how far a stored gradient may be from the true one.
//
// A gradient is a sum of terms w_t K(x_t, x_p). With kernel values of unit roundoff u, its error is
// estimated as
//
//   error(p) = kTypicalError * u * error_scale(p) * sqrt(sum over t of (w_t * norm(t))^2)
//            + u64 * sqrt(additions) * size(p)
//            + cutoff * sum over t of |w_t|
//
// The first line is the error in the kernel values; the source gives error_scale and norm (see
// kernel/formula.h). The second is that of adding the terms up in float64, where size(p) is how
// large the running sum gets. The third applies to a source that skips values below kCutoff. It is
// a strict bound, as what is left out may all have one sign. The model assumes that:
//
//   1. Roundings are independent, so they add in squares. Repeated rows break this, so recheck.h
//      measures the errors that it corrects, and widens its search by what it finds.
//   2. Nothing underflows or overflows. fits_float32 and DescentError::overflows see to that.
//   3. The weights sum to zero where the source has shifted the data. residual_error adds what the
//      drift in that sum costs.
//
// The model only chooses which gradients to recompute, and when more steps are useless. A fit is
// called optimal on gradients that were recomputed in float64, or whose error cannot matter.
#pragma once

#include <vector>

#include "qp/workspace.h"

namespace widemargin::qp {

// error_scale is a bound, and the typical error is this fraction of it.
constexpr double kTypicalError = 0.25;

// Whether the targets and the starting values are far enough inside float32's range.
bool fits_float32(const State& state);

// The model for one descent, whose terms are the moves of all its rounds.
class DescentError {
 public:
  explicit DescentError(Workspace& work);

  // The terms of b were added to the gradient to give that of the starting point.
  void note_start();
  // Call once, before the first move.
  void begin();
  void note_moves(std::span<const Move> moves);
  void note_scaling(double factor);

  [[nodiscard]] bool overflows() const;

  // The violation that rounding alone could produce between typical rows.
  [[nodiscard]] double noise(const GroupExtremes& extremes) const;

  // Adds what the descent has incurred to each variable's gradient_error.
  void finish();

 private:
  [[nodiscard]] bool is_float32() const { return work_.precision == Precision::float32; }
  [[nodiscard]] double roundoff() const;
  [[nodiscard]] double error_scale(Index p) const;

  Workspace& work_;

  int id_shift_;                   // from a variable's id to its sample's place
  std::vector<double> net_moves_;  // by sample: the sum of move * norm
  double squared_moves_ = 0;       // the sum over all moves of (move * norm)^2
  // The same sum over the first b, in a float64 descent: no recheck can remove that part of the
  // error.
  double squared_start_ = 0;
  double absolute_moves_ = 0;  // the sum of |move|
  double median_error_scale_ = 0;
};

// The model for gradients computed from scratch in float64, whose terms are b itself: the error
// that remains in the violation after a recheck.
double residual_error(const Workspace& work, const GroupExtremes& extremes);

}  // namespace widemargin::qp
