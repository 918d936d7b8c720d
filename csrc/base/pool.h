// The process's worker threads. Teams borrow them; see team.h.
#pragma once

#include <functional>

namespace widemargin::pool {

// Promises a thread to one more borrower and runs `serve` on it, starting a thread only if every
// existing one is promised. Throws std::bad_alloc if none can be started.
void borrow(std::function<void()> serve);

// Ends `count` promises. Their `serve` functions must be about to return.
void give_back(int count);

}  // namespace widemargin::pool
