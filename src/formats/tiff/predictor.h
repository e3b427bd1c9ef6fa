#pragma once

#include "base/view.h"

namespace voxmill {

/// How the rows of a decompressed strip or tile are stored.
struct StoredRows {
  Index row_bytes = 0;
  Index samples = 1;  ///< Between one pixel and the next.
  Index word = 1;     ///< Bytes per sample.
  int predictor = 1;  ///< 1 none; 2 differences of samples; 3 differences of the bytes of floats.
  bool swapped = false;
};

/// Makes them plain samples in the machine's byte order.
void restore_rows(Bytes rows, const StoredRows& stored);

}  // namespace voxmill
