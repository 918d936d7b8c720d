// Under OMP_PLACES, an OpenMP runtime pins the main thread to one core, and each thread that it
// starts inherits the pin. This frees the threads that work for us. It acts only on Linux.
#pragma once

#include <string>
#include <vector>

namespace widemargin::affinity {

// The bytes of the calling thread's set of CPUs, which serve to tell whether it has changed.
std::string mask();

// Records that the calling thread is pinned, and the CPUs that the process was given.
void note_pinned(const std::vector<int>& given);

// If the calling thread has inherited that pin, lets it run on all those CPUs.
void unpin();

}  // namespace widemargin::affinity
