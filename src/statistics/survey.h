#pragma once

#include "base/process/waiting.h"
#include "engine/work.h"
#include "voxmill/parts.h"

namespace voxmill {

/// A sink that looks at voxels and keeps none. Each thread has a State of its own, made when it is
/// first needed.
template <class State>
class Survey final : public Sink {
 public:
  /// Adds some voxels to a thread's State, using the device that holds them.
  using Look = std::function<void(const View&, State&)>;

  /// `state_bytes` is what one State allocates. As much again is set aside for their total.
  Survey(const Context& context, Index state_bytes, Look look)
      : Sink({.file = ones,
              .needs = {0, state_bytes},
              .shared_bytes = state_bytes,
              .on_device = true}),
        states_(std::max(context.threads(), distant_threads)),
        look_(std::move(look)) {}

  void write(const View& voxels, Worker& worker) override {
    const Timer timer(worker.tally, Activity::measure, voxels.byte_count());
    std::unique_ptr<State>& state = states_[worker.id];
    if (!state) state = std::make_unique<State>();
    look_(voxels, *state);
  }

  template <class Action>
  void for_each_state(const Action& action) {
    for (const auto& state : states_) {
      if (state) action(*state);
    }
  }

 private:
  std::vector<std::unique_ptr<State>> states_;
  Look look_;
};

/// Takes a volume through sinks, one pass each.
struct Surveyor {
  Chain volume;
  Context& context;
  std::string name;    ///< The file's name, for errors.
  Spread spread;       ///< If it is set, other processes make the passes of surveys.h.
  Index channel = -1;  ///< Which channel of those processes' volume this is, or -1 for all.

  void pass(const SinkPtr& sink) const {
    if (product(volume.info().shape) == 0) return;
    Work work({{volume, {{volume.info().shape, ones, sink}}, {}, "measuring"}}, context, name);
    work.run();
    work.report();
  }

  /// Calls `look` on all voxels, and then `gather` on each thread's State.
  template <class State, class Gather>
  void survey(Index state_bytes, typename Survey<State>::Look look, const Gather& gather) const {
    const auto sink = std::make_shared<Survey<State>>(context, state_bytes, std::move(look));
    pass(sink);
    sink->for_each_state(gather);
  }

  /// The sum over the threads of `size` counters, which `look(voxels, counters)` raises.
  template <class Look>
  std::vector<Index> count(Index size, const Look& look) const {
    std::vector<Index> total(size);
    survey<std::vector<Index>>(
        size * Index{sizeof(Index)},
        [&](const View& voxels, std::vector<Index>& own) {
          own.resize(size);
          look(voxels, std::span(own));
        },
        [&](const std::vector<Index>& own) {
          std::ranges::transform(total, own, total.begin(), std::plus());
        });
    return total;
  }
};

}  // namespace voxmill
