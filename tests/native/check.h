// A small harness for checks of the core without Python, so that they can be cross-compiled and run
// under an emulator. Each check runs once for every available instruction set.
#pragma once

#include <string>

#include "base/team.h"

namespace widemargin::checks {

// Define one at namespace scope to add a check. Its team has three threads.
struct Check {
  Check(const char* name, void (*body)(Team&));
};

// Names the case that later failures belong to.
void describe(std::string description);

void expect(bool holds, const char* what);
// NaN fails.
void expect_at_most(double value, double limit, const char* what);

template <class Error, class Call>
void expect_throw(const Call& call, const char* what) {
  try {
    call();
  } catch (const Error&) {
    return expect(true, what);
  }
  expect(false, what);
}

}  // namespace widemargin::checks
