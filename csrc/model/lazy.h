// A value that is made on first use.
#pragma once

#include <atomic>
#include <memory>

namespace widemargin {

// It takes no lock, which a forked child might inherit held. So two threads may both make the
// value, and then both get the first.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  ~Lazy() { delete value_.load(); }
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;

  // make() returns a std::unique_ptr<T>.
  template <class Make>
  const T& get(const Make& make) const {
    T* value = value_.load();
    if (value != nullptr) return *value;
    std::unique_ptr<T> fresh = make();
    return value_.compare_exchange_strong(value, fresh.get()) ? *fresh.release() : *value;
  }

 private:
  mutable std::atomic<T*> value_{nullptr};
};

}  // namespace widemargin
