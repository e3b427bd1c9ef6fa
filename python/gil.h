#pragma once

// These guards of the GIL differ from nanobind's in one case. Once Python is exiting, it ends a
// daemon thread that wants the GIL by unwinding its stack, which aborts the process at the first
// destructor. Such a thread is made to sleep for ever instead, as Python itself does from
// version 3.14.

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace voxmill::python {

template <class Action>
auto unless_exiting(const Action& action) {
  try {
    return action();
  } catch (const abi::__forced_unwind&) {
    while (true) ::pause();
  }
}

class GilReleased {
 public:
  GilReleased() = default;
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased() {
    unless_exiting([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Calls `action`, which may call Python, with the GIL held.
template <class Action>
void with_gil(const Action& action) {
  while (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) ::pause();
  const PyGILState_STATE state = unless_exiting(&PyGILState_Ensure);
  try {
    unless_exiting(action);
  } catch (...) {
    PyGILState_Release(state);
    throw;
  }
  PyGILState_Release(state);
}

}  // namespace voxmill::python
