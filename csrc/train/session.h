// One training set under one kernel. It runs lists of problems, and keeps the kernel values that
// they share from one list to the next.
//
//   values shared                  by                              when
//   a table for each job           the pairs of many small classes always
//   ClassRows                      the pairs of larger classes     a value is dear
//   a RowStore over all the rows   outputs and folds               a value is dear
//                                  any problems                    a callback gives the values
//
// The first depends on sizes alone, and the others change no bit.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "kernel/reuse/row_store.h"
#include "kernel/source.h"
#include "qp/problem.h"
#include "train/machine.h"
#include "train/problems.h"

namespace widemargin {

// Each of `problems` may start from its row of `start`: see Members::examples. The cache budget in
// `options` covers them all together.
struct Request {
  Machine machine;
  std::vector<Problem> problems;
  Matrix start;
  qp::Options options;
};

// What the source that a task gets must serve, which limits what it can share.
enum class Sharing : std::uint8_t {
  own_samples,  // those of its problem
  any_samples,
  none,  // the task makes its own source
};

class Session {
 public:
  // Gets a problem's place in its list, a source for its samples, and its share of the cache.
  using Task = std::function<void(Index, const Source&, const qp::Options&)>;

  // What `set` points to must outlive the session. Requests keep to the machine's kind, tol and
  // max_support.
  Session(TrainingSet set, const Kernel& kernel, const Machine& machine, Index cache_bytes,
          Team& team, SourceFactory factory = make_cpu_source);

  [[nodiscard]] const TrainingSet& set() const { return set_; }
  [[nodiscard]] const Kernel& kernel() const { return kernel_; }
  [[nodiscard]] const Members& members() const { return members_; }

  // Whether the machine's max_support applies, as there are more rows than that.
  [[nodiscard]] bool is_capped() const { return capped_; }

  // Runs the task for each of `problems`, which are the request's or their folds, side by side.
  // Returns how many rows of K one pair took from another.
  Index for_each(std::span<const Problem> problems, const Request& request, Team& team,
                 const Task& task, Sharing sharing = Sharing::own_samples);

  // Every problem is solved here, with its equal rows merged. A class with no examples loses to any
  // other.
  DecisionFunction solve(const Machine& machine, Array<Example> examples, const Source& source,
                         const qp::Options& options, Team& team) const;

  // A source that shares nothing, for a problem with a kernel of its own.
  std::unique_ptr<Source> source_with(const Kernel& kernel, Team& team) const;

 private:
  DecisionFunction solve_as_given(const Machine& machine, Array<Example> examples,
                                  const Source& source, const qp::Options& options,
                                  Team& team) const;
  [[nodiscard]] std::vector<Index> rows_by_class() const;
  template <class T>
  void store_rows(std::unique_ptr<RowStore<T>>& store, Index cache_bytes, bool now, Team& team);
  [[nodiscard]] std::vector<Index> basis_for(std::span<const Example> examples) const;
  void share_between_repeats(std::span<const Problem> problems, const Request& request, Team& team);

  TrainingSet set_;
  Kernel kernel_;
  Members members_;
  bool capped_;
  SourceNeeds needs_;
  SourceFactory factory_;
  Array<Index> first_equal_;  // see equal_rows.h
  std::unique_ptr<Source> source_;
  std::unique_ptr<RowStore<float>> rows32_;
  std::unique_ptr<RowStore<double>> rows64_;
  std::unique_ptr<Source> stored_;  // over one of those two
  Index stored_bytes_ = 0;
  std::vector<Index> basis_;  // under a cap, the rows that all support vectors come from
};

}  // namespace widemargin
