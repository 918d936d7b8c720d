// K b for the solution b on all the rows, which every fold starts from and so would compute anew.
//
// A fold's coefficients differ from b in few places, so its own sums are those of b plus those of
// the difference. If each fold has its own gamma, the sums of b are interpolated between Chebyshev
// nodes. With m nodes over gamma (1 +- h), a value under exp errs by at most 2 (h / (2 - 2 h))^m,
// and a polynomial as little if h is divided by its degree.
#pragma once

#include <memory>
#include <vector>

#include "kernel/expansion.h"
#include "train/session.h"

namespace widemargin {

class StartSums {
 public:
  // Of one problem in the request.
  StartSums(const Session& session, const Request& request, Index parent, bool gamma_varies,
            Team& team);

  // The values of `source`, whose kernel has this gamma; or null, if nothing would be saved. Both
  // must outlive the result.
  [[nodiscard]] std::unique_ptr<Source> beside(const Source& source, double gamma) const;

 private:
  class ShortenedSource;
  template <class T>
  class ShortenedColumns;

  Expansion start_;
  std::vector<Index> samples_;             // the problem's, sorted
  std::vector<double> gammas_;             // the nodes, from the highest down
  std::vector<std::vector<double>> sums_;  // by node and sample
};

}  // namespace widemargin
