#include "formats/tiff/predictor.h"

#include <vector>

namespace voxmill {
namespace {

template <class Word>
void accumulate(Bytes row, Index samples) {
  Word* const words = reinterpret_cast<Word*>(row.data());
  const Index count = std::ssize(row) / Index{sizeof(Word)};
  for (Index first = 0; first < samples; ++first) {
    Word sum = 0;
    for (Index i = first; i < count; i += samples) words[i] = sum += words[i];
  }
}

}  // namespace

void restore_rows(Bytes rows, const StoredRows& stored) {
  if (stored.swapped && stored.predictor != 3) swap_bytes(rows, stored.word);
  std::vector<std::byte> planes;
  for (Index at = 0; stored.predictor > 1 && at < std::ssize(rows); at += stored.row_bytes) {
    const Bytes row = rows.subspan(at, stored.row_bytes);
    const Index word = stored.predictor == 2 ? stored.word : 1;
    if (word == 1) accumulate<std::uint8_t>(row, stored.samples);
    if (word == 2) accumulate<std::uint16_t>(row, stored.samples);
    if (word == 4) accumulate<std::uint32_t>(row, stored.samples);
    if (word == 8) accumulate<std::uint64_t>(row, stored.samples);
    if (stored.predictor == 2) continue;
    // A row holds the top bytes of all its floats, then the next ones, and so on.
    planes.assign(row.begin(), row.end());
    const Index count = stored.row_bytes / stored.word;
    for (Index byte = 0; byte < stored.word; ++byte) {
      const std::byte* const plane = &planes[(stored.word - 1 - byte) * count];
      for (Index i = 0; i < count; ++i) row[i * stored.word + byte] = plane[i];
    }
  }
}

}  // namespace voxmill
