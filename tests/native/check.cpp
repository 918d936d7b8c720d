#include "check.h"

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string_view>
#include <utility>
#include <vector>

namespace widemargin::checks {
namespace {

struct Harness {
  std::vector<std::pair<const char*, void (*)(Team&)>> checks;
  const char* check = "";
  std::string description;
  int passed = 0;
  int failed = 0;
};

Harness& harness() {
  static Harness instance;
  return instance;
}

void run_all(Isa isa) {
  for (const auto& [name, body] : harness().checks) {
    harness().check = name;
    describe("");
    try {
      Team team({.threads = 3, .isa = isa});
      body(team);
    } catch (const std::exception& error) {
      expect(false, error.what());
    }
  }
}

}  // namespace

Check::Check(const char* name, void (*body)(Team&)) { harness().checks.emplace_back(name, body); }

void describe(std::string description) { harness().description = std::move(description); }

void expect(bool holds, const char* what) {
  Harness& all = harness();
  ++(holds ? all.passed : all.failed);
  if (!holds) std::printf("FAILED %s (%s): %s\n", all.check, all.description.c_str(), what);
}

void expect_at_most(double value, double limit, const char* what) {
  expect(value <= limit, what);
  if (!(value <= limit)) std::printf("  %g is not at most %g\n", value, limit);
}

}  // namespace widemargin::checks

int main() try {
  const char* only = std::getenv("WIDEMARGIN_ISA");  // NOLINT: no other thread runs yet
  using widemargin::Isa;
  for (const auto& [isa, name] : {std::pair{Isa::baseline, "baseline"},
                                  {Isa::neon, "neon"},
                                  {Isa::avx2, "avx2"},
                                  {Isa::avx512, "avx512"}}) {
    if (!widemargin::is_available(isa) || (only != nullptr && std::string_view(name) != only))
      continue;
    std::printf("checking %s\n", name);
    widemargin::checks::run_all(isa);
  }
  const auto& harness = widemargin::checks::harness();
  std::printf("%d passed, %d failed\n", harness.passed, harness.failed);
  return harness.failed > 0 || harness.passed == 0 ? 1 : 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
