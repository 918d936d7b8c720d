// The process's worker threads. Teams borrow them; see team.h.
#pragma once

#include <functional>

namespace widemargin::pool {

// glibc allocates a thread's exception state on first use, and aborts the process if it cannot. So
// each thread calls this early, rather than find out when memory has run out.
void prepare_to_throw();

// Promises a thread to one more borrower and runs `serve` on it, starting a thread only if every
// existing one is promised. Throws std::bad_alloc if none can be started.
void borrow(std::function<void()> serve);

// Ends `count` promises. Their `serve` functions must be about to return.
void give_back(int count);

}  // namespace widemargin::pool
