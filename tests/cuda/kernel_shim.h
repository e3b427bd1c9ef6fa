#pragma once

// What a kernel expects of CUDA, on one thread of the host. The items of a group are fibres that
// take turns from barrier to barrier. It includes little, as it is compiled with every module.

#include <setjmp.h>
#include <ucontext.h>

#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(items, groups)
#define __shared__ static
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define __float_as_uint(x) __builtin_bit_cast(unsigned, static_cast<float>(x))
#define __uint_as_float(x) __builtin_bit_cast(float, static_cast<unsigned>(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, x)
#define __double_as_longlong(x) __builtin_bit_cast(long long, x)
#define __umul64hi(a, b) \
  static_cast<unsigned long long>(static_cast<unsigned __int128>(a) * (b) >> 64)

#define OVERLOAD(name)                          \
  template <class... T>                         \
  auto name(float first, T... rest) {           \
    return __builtin_##name##f(first, rest...); \
  }                                             \
  template <class... T>                         \
  auto name(double first, T... rest) {          \
    return __builtin_##name(first, rest...);    \
  }
OVERLOAD(rint)
OVERLOAD(sqrt)
OVERLOAD(fabs)
OVERLOAD(fma)
OVERLOAD(fmin)
OVERLOAD(fmax)

struct alignas(8) float2 {
  float x, y;
};
struct alignas(16) double2 {
  double x, y;
};
static struct {
  unsigned x;
} threadIdx, blockIdx, gridDim;

inline unsigned atomicAdd(unsigned* word, unsigned amount) {
  return std::exchange(*word, *word + amount);
}

namespace shim {

struct Fibre {
  jmp_buf resume;
  bool started, at_barrier;
  alignas(64) char stack[32 << 10];
};

static Fibre fibres[256];
static jmp_buf scheduler;
static void (*body)(void**);
static void** arguments;

[[gnu::noinline]] static void pause(bool at_barrier) {
  fibres[threadIdx.x].at_barrier = at_barrier;
  if (_setjmp(fibres[threadIdx.x].resume) == 0) _longjmp(scheduler, 1);
}

static void live() {
  while (true) {
    body(arguments);
    pause(false);
  }
}

/// Returns whether the item stopped at a barrier.
[[gnu::noinline]] static bool resume(unsigned item) {
  threadIdx.x = item;
  if (_setjmp(scheduler) != 0) return fibres[threadIdx.x].at_barrier;
  if (std::exchange(fibres[item].started, true)) _longjmp(fibres[item].resume, 1);
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = fibres[item].stack;
  context.uc_stack.ss_size = sizeof(Fibre::stack);
  makecontext(&context, live, 0);
  setcontext(&context);
  __builtin_trap();
}

template <class Signature, Signature* kernel>
struct Launcher;

template <class... Parameters, void (*kernel)(Parameters...)>
struct Launcher<void(Parameters...), kernel> {
  static constexpr int sizes[] = {(std::is_pointer_v<Parameters> ? 0 : int{sizeof(Parameters)})...};
  static constexpr int count = sizeof...(Parameters);

  template <std::size_t... I>
  static void call(void** values, std::index_sequence<I...>) {
    kernel(*static_cast<Parameters*>(values[I])...);
  }

  static void run(void** values, unsigned groups, unsigned items) {
    body = [](void** given) { call(given, std::index_sequence_for<Parameters...>()); };
    arguments = values;
    gridDim.x = groups;
    for (blockIdx.x = 0; blockIdx.x < groups; ++blockIdx.x) {
      for (unsigned waiting = items; waiting > 0;) {
        waiting = 0;
        for (unsigned item = 0; item < items; ++item) waiting += resume(item);
        if (waiting % items != 0) __builtin_trap();  // a barrier that not all reach
      }
    }
  }
};

/// As in double.h.
struct Entry {
  void (*run)(void**, unsigned, unsigned);
  int count;
  const int* sizes;
};

}  // namespace shim

#define __syncthreads() shim::pause(true)
#define ENTRY(name)                                           \
  using Launch_##name = shim::Launcher<decltype(name), name>; \
  extern "C" __attribute__((visibility("default")))           \
  const shim::Entry entry_##name{Launch_##name::run, Launch_##name::count, Launch_##name::sizes};
