#include "tasks/match/kernels/correlator.h"

namespace voxmill::matching {
namespace {

class SplitCorrelator final : public Correlator {
 public:
  explicit SplitCorrelator(std::vector<std::unique_ptr<Correlator>> members)
      : members_(std::move(members)) {}

  void begin(const Shape& valid, double magnitude) override {
    for (const auto& member : members_) member->begin(valid, magnitude);
  }

  void set_searched(Index z, std::span<const std::uint8_t> searched) override {
    for (const auto& member : members_) member->set_searched(z, searched);
  }

  void load(Index z, std::span<const double> plane, bool for_deviation, int thread) override {
    for (const auto& member : members_) member->load(z, plane, for_deviation, thread);
  }

  Index parts() const override { return std::ssize(members_) * members_[0]->parts(); }

  void transform(Index part, int thread) override {
    members_[part % std::ssize(members_)]->transform(part / std::ssize(members_), thread);
  }

  void divide_by_deviation() override {
    for (const auto& member : members_) member->divide_by_deviation();
  }

  Trials score(std::span<const Pose> poses, int scorer) override {
    return members_[scorer]->score(poses, 0);
  }

  void read(Index z, std::span<double> scores, std::span<float> indices) const override {
    members_[0]->read(z, scores, indices);
    std::vector<double> other_scores(scores.size());
    std::vector<float> other_indices(scores.size());
    for (const auto& member : std::span(members_).subspan(1)) {
      member->read(z, other_scores, other_indices);
      for (std::size_t i = 0; i < scores.size(); ++i) {
        if (std::pair(other_scores[i], -other_indices[i]) <= std::pair(scores[i], -indices[i]))
          continue;
        scores[i] = other_scores[i];
        indices[i] = other_indices[i];
      }
    }
  }

 private:
  std::vector<std::unique_ptr<Correlator>> members_;
};

}  // namespace

std::unique_ptr<Correlator> split_between(std::vector<std::unique_ptr<Correlator>> members) {
  if (members.size() == 1) return std::move(members[0]);
  return std::make_unique<SplitCorrelator>(std::move(members));
}

}  // namespace voxmill::matching
