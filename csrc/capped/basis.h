// Chooses the basis of a capped model: the rows whose span holds w.
//
// Each class has an equal part of the cap, as far as its rows go. Its candidates are a fixed random
// sample, and randomly pivoted Cholesky picks among them: each next row is drawn in proportion to
// its squared distance from the span so far.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dense/symmetric.h"
#include "kernel/source.h"

namespace widemargin::capped {

// How many rows each class may have, from how many it has.
std::vector<Index> split_cap(std::span<const Index> sizes, Index cap);

// The order in which rows become candidates: the least keys first. It depends on a row's number
// alone, so rows that lie on several machines give the same candidates.
std::uint64_t candidate_key(Index row);
// How many candidates compete for so many places.
Index candidates_for(Index places);

// The `count` rows with the least keys, in that order. Of equal rows only the first counts, as they
// would crowd out the others. `numbers` are those of the rows of `data`, if not their places.
std::vector<Index> candidates_of(const Matrix& data, std::span<const Index> rows, Index count,
                                 Team& team, const Index* numbers = nullptr);

// At most `most` of the candidates, whose kernel matrix is safely positive definite in the order
// given; or the first alone, if that matrix is zero. Throws std::invalid_argument if the kernel
// proves indefinite.
std::vector<Index> independent_rows(const Source& source, std::span<const Index> candidates,
                                    Index most, Team& team);

// The same among all the rows of `data`. When it `chooses` a class's part of a basis, it also
// throws if the linear kernel's values hide how the rows differ, as choose_basis does.
std::vector<Index> independent_rows(const Matrix& data, const Kernel& kernel, Index most,
                                    bool chooses, Team& team);

// The basis, in ascending order, from the rows of each class.
std::vector<Index> choose_basis(const Source& source, const Matrix& data, const Kernel& kernel,
                                std::span<const Array<Index>> classes, Index cap, Team& team);

// K among the samples.
dense::Symmetric kernel_matrix(const Source& source, std::span<const Index> samples, Team& team);

}  // namespace widemargin::capped
