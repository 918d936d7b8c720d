// Rows of K cut by class, in float32, for the pairs of a fit with many classes.
//
// Each class is packed or indexed once, not once for each of its pairs. A sample's row against its
// own class is the same in all those pairs, so it is kept.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "kernel/source.h"

namespace widemargin {

class ClassRows {
 public:
  // `members` lists each class's samples; it and the source must outlive this.
  ClassRows(const Source& source, std::span<const Array<Index>> members, Index budget_bytes,
            Team& team);

  [[nodiscard]] Index class_of(Index sample) const { return by_sample_[sample].label; }
  [[nodiscard]] Index place_of(Index sample) const { return by_sample_[sample].place; }
  [[nodiscard]] std::span<const Index> members(Index label) const { return members_[label]; }
  [[nodiscard]] Index row_length(Index label) const;  // padded
  [[nodiscard]] Index reused_rows() const { return reused_rows_; }

  // rows[t][offset + p] = K(samples[t], member p of class `label`). Threads may call it at once.
  void fill(Index label, std::span<const Index> samples, std::span<float* const> rows, Index offset,
            Team& team);

 private:
  struct Member {
    Index label = 0;
    Index place = 0;  // among its class
    const float* own_row = nullptr;
  };

  struct Class {
    std::unique_ptr<Columns<float>> columns;
    Buffer<float> own_rows;
    Index kept = 0;  // values
  };

  const float* own_row(Index label, Index sample);
  void keep(Index label, Index sample, const float* row);

  std::span<const Array<Index>> members_;
  std::vector<Member> by_sample_;  // by sample
  std::vector<Class> classes_;
  Index reused_rows_ = 0;
  std::mutex mutex_;  // guards that, Member::own_row and Class::kept
};

}  // namespace widemargin
