// Stands in for cuFFT, and computes its transforms as plain sums.

#include <cufft.h>

#include <complex>
#include <cstring>
#include <map>
#include <numbers>

#include "double.h"

using namespace cuda_double;

namespace {

struct Plan {
  CUcontext context = nullptr;
  bool allocates = true;
  std::vector<long long> lengths;
  long long count = 0;  ///< The numbers in the whole batch.
  cufftType type = CUFFT_R2C;
  void* work = nullptr;
  CUstream stream = nullptr;
};

constexpr std::size_t work_bytes = 4096;

std::map<cufftHandle, Plan>& plans() {
  static auto& all = *new std::map<cufftHandle, Plan>();
  return all;
}

Plan& plan_of(cufftHandle handle) {
  require(plans().contains(handle) && plans()[handle].context == current_context(),
          "a plan is of the current context");
  return plans()[handle];
}

template <class T>
void transform(std::complex<T>* data, const Plan& plan, int sign) {
  const bool wrong = setting("DOUBLE_WRONG_FFT", 0) != 0;
  const double skew = setting("DOUBLE_SKEWED_FFT", 0) != 0 ? std::pow(1.05, sign) : 1;
  long long stride = 1;
  for (auto axis = plan.lengths.size(); axis-- > 0; stride *= plan.lengths[axis]) {
    const long long n = plan.lengths[axis];
    std::vector<std::complex<double>> turns;
    for (long long k = 0; k < n; ++k)
      turns.push_back(std::polar(
          1.0, sign * 2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n)));
    std::vector<std::complex<double>> line(n);
    for (long long i = 0; i < plan.count / n; ++i) {
      std::complex<T>* const first = data + i / stride * stride * n + i % stride;
      for (long long j = 0; j < n; ++j) line[j] = first[j * stride];
      for (long long k = 0; k < n; ++k) {
        std::complex<double> sum;
        for (long long j = 0, turn = 0; j < n; ++j, turn += turn + k < n ? k : k - n)
          sum += line[j] * turns[turn];
        if (wrong && k == 2) sum = 0;
        first[k * stride] = std::complex<T>(sum * skew);
      }
    }
  }
}

template <class T>
cufftResult execute(cufftHandle handle, cufftType type, void* in, void* out, int sign) {
  const auto lock = enter();
  const Plan plan = plan_of(handle);
  require(plan.type == type && in == out && std::abs(sign) == 1,
          "a transform is as planned, and in place");
  std::vector<void*> uses;
  char* const data = resolve(std::bit_cast<CUdeviceptr>(in), plan.count * 2 * sizeof(T), uses);
  char* const work = resolve(std::bit_cast<CUdeviceptr>(plan.work), work_bytes, uses);
  const auto run = [=] {
    std::memset(work, 0xFF, work_bytes);
    transform(reinterpret_cast<std::complex<T>*>(data), plan, sign);
  };
  enqueue(plan.stream, {run, uses});
  return CUFFT_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cufftResult cufftCreate(cufftHandle* handle) {
  const auto lock = enter();
  static cufftHandle last = 0;
  *handle = ++last;
  plans()[*handle].context = current_context();
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle handle) {
  const auto lock = enter();
  plan_of(handle);
  plans().erase(handle);
  return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) {
  const auto lock = enter();
  plan_of(handle).allocates = allocates != 0;
  return CUFFT_SUCCESS;
}

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* lengths,
                                long long* in_layout, long long /*stride*/, long long /*distance*/,
                                long long* out_layout, long long /*stride*/, long long /*distance*/,
                                cufftType type, long long batch, std::size_t* work) {
  const auto lock = enter();
  Plan& plan = plan_of(handle);
  require(!plan.allocates && rank >= 1 && rank <= 3 && in_layout == nullptr &&
              out_layout == nullptr && batch > 0,
          "a plan is dense, and has no work area of its own");
  if (setting("DOUBLE_NO_PLAN", 0) != 0) return CUFFT_INTERNAL_ERROR;
  plan.lengths.assign(lengths, lengths + rank);
  plan.count = batch;
  for (const long long length : plan.lengths) plan.count *= length;
  plan.type = type;
  *work = work_bytes;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle handle, void* work) {
  const auto lock = enter();
  plan_of(handle).work = work;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  const auto lock = enter();
  plan_of(handle).stream = stream;
  return CUFFT_SUCCESS;
}

cufftResult cufftExecC2C(cufftHandle handle, cufftComplex* in, cufftComplex* out, int sign) {
  return execute<float>(handle, CUFFT_C2C, in, out, sign);
}

cufftResult cufftExecZ2Z(cufftHandle handle, cufftDoubleComplex* in, cufftDoubleComplex* out,
                         int sign) {
  return execute<double>(handle, CUFFT_Z2Z, in, out, sign);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
