#pragma once

#include "base/view.h"

namespace voxmill {

/// How the rows of a decompressed strip or tile are stored.
struct StoredRows {
  Index row_bytes = 0;
  Index samples = 1;  ///< The samples from one pixel to the next.
  Index word = 1;     ///< The bytes of a sample.
  /// It is 1 for none, 2 for differences of samples, and 3 for differences of the bytes of floats.
  int predictor = 1;
  bool swapped = false;
};

/// Turns the rows into plain samples in the machine's byte order.
void restore_rows(Bytes rows, const StoredRows& stored);

}  // namespace voxmill
