// A source for one pair of classes, which draws its whole float32 rows from ClassRows.
#pragma once

#include <array>
#include <memory>

#include "kernel/reuse/class_rows.h"
#include "kernel/source.h"

namespace widemargin {

// Its values are those of `source`, bit for bit. Both arguments must outlive it.
std::unique_ptr<Source> make_pair_source(const Source& source, ClassRows& rows,
                                         std::array<Index, 2> labels);

}  // namespace widemargin
