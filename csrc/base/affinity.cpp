#include "base/affinity.h"

#ifdef __linux__
#include <sched.h>

#include <atomic>
#include <memory>
#endif

namespace widemargin::affinity {

#ifdef __linux__
namespace {

struct Pin {
  cpu_set_t pinned;
  cpu_set_t given;
};

// Never freed, as any thread may be reading it.
std::atomic<const Pin*> known_pin{nullptr};

cpu_set_t current() {
  cpu_set_t cpus{};
  sched_getaffinity(0, sizeof cpus, &cpus);
  return cpus;
}

}  // namespace

std::string mask() {
  const cpu_set_t cpus = current();
  return {reinterpret_cast<const char*>(&cpus), sizeof cpus};
}

void note_pinned(const std::vector<int>& given) {
  auto pin = std::make_unique<Pin>(Pin{.pinned = current(), .given = {}});
  for (const int cpu : given) CPU_SET(cpu, &pin->given);
  known_pin.store(pin.release());
}

void unpin() {
  const Pin* pin = known_pin.load();
  if (pin == nullptr) return;
  const cpu_set_t cpus = current();
  if (CPU_EQUAL(&cpus, &pin->pinned)) sched_setaffinity(0, sizeof pin->given, &pin->given);
}
#else
std::string mask() { return {}; }
void note_pinned(const std::vector<int>& /*given*/) {}
void unpin() {}
#endif

}  // namespace widemargin::affinity
