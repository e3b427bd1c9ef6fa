// These macros hide what OpenCL C and CUDA spell differently, and divide every kernel's work.
//
// The host defines GROUP_SIZE and TEAM. A team is the work items that run in step: a warp, or on a
// CPU one item. It takes a piece of a row at a time, so that neighbouring items touch neighbouring
// voxels, and a position is worked out once for a piece. No kernel relies on their being in step.

typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef short i16;
typedef unsigned int u32;
typedef int i32;

#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF
typedef unsigned long u64;
typedef long i64;
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define ITEM ((int)get_local_id(0))
#define GROUP ((i64)get_group_id(0))
#define GROUPS ((i64)get_num_groups(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define add_atomically atomic_add
#define high_product mul_hi
#define bits_of_float as_uint
#define float_of_bits as_float
#define double_of_bits as_double
#define bits_of_double as_ulong
#else
typedef unsigned long long u64;
typedef long long i64;
// Without the 1, the compiler spills registers to fit more groups on a multiprocessor.
#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE, 1)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define ITEM ((int)threadIdx.x)
#define GROUP ((i64)blockIdx.x)
#define GROUPS ((i64)gridDim.x)
#define BARRIER() __syncthreads()
#define add_atomically atomicAdd
#define high_product __umul64hi
#define bits_of_float __float_as_uint
#define float_of_bits __uint_as_float
#define double_of_bits(bits) __longlong_as_double((i64)(bits))
#define bits_of_double(value) ((u64)__double_as_longlong(value))
#endif

#define UNROLLED _Pragma("unroll")

// Division must round as IEEE 754 says. A quotient of doubles that is rounded to a float does.
#ifdef LOOSE_DIVISION
#define divide(a, b) ((float)((double)(a) / (double)(b)))
#else
#define divide(a, b) ((a) / (b))
#endif

FUNCTION i64 lesser(i64 a, i64 b) {
  return a < b ? a : b;
}

FUNCTION i64 clamped(i64 value, i64 low, i64 high) {
  return value < low ? low : lesser(value, high);
}

// The host declares these three types too, under the same names.
typedef struct {
  i64 t, c, z, y, x;
} Shape;

typedef struct {
  i64 offset;
  Shape step;  // The strides, in bytes.
} Place;

typedef struct {
  Shape size;
  i64 length;  // The voxels in a piece.
  i64 per_row;
  i64 pieces;
} Walk;

typedef struct {
  i64 number;
  i64 t, c, z, y;
  i64 begin, end;
} Piece;

FUNCTION i64 take_digit(i64* number, i64 base) {
  if (base == 1) return 0;
  const i64 rest = (i64)((u64)*number / (u64)base);
  const i64 digit = *number - rest * base;
  *number = rest;
  return digit;
}

FUNCTION Piece piece_of(Walk walk, i64 number) {
  Piece p;
  p.number = number;
  p.begin = take_digit(&number, walk.per_row) * walk.length;
  p.end = lesser(p.begin + walk.length, walk.size.x);
  p.y = take_digit(&number, walk.size.y);
  p.z = take_digit(&number, walk.size.z);
  p.c = take_digit(&number, walk.size.c);
  p.t = number;
  return p;
}

#define LANE (ITEM % TEAM)
#define TEAMS (GROUP_SIZE / TEAM)

#define FOR_EACH_PIECE(p)                                                             \
  for (Piece p = piece_of(walk, GROUP * TEAMS + ITEM / TEAM); p.number < walk.pieces; \
       p = piece_of(walk, p.number + GROUPS * TEAMS))
#define FOR_EACH_X(x, p) for (i64 x = p.begin + LANE; x < p.end; x += TEAM)

// ARRAY declares an array as a parameter. START is its first voxel, and ROW the start of the row
// that piece p lies in.
#define ARRAY(name) GLOBAL char *name##_data, Place name
#define START(T, name) ((GLOBAL T*)(name##_data + name.offset))
#define ROW(T, name, p)                                                            \
  ((GLOBAL T*)(name##_data + name.offset + p.t * name.step.t + p.c * name.step.c + \
               p.z * name.step.z + p.y * name.step.y))
#define BEYOND(T, pointer, bytes) (*(GLOBAL T*)((GLOBAL char*)(pointer) + (bytes)))

// Runs `statement` for each x of a piece, with `value` being what `load` gave for that x. A GPU
// reaches its bandwidth only with several loads under way for each item, and the compiler cannot
// move a load above a store that may alias it.
#define AHEAD (TEAM > 1 ? 8 : 1)
#define STREAM(p, T, load, statement)                                         \
  for (i64 first_ = p.begin + LANE; first_ < p.end; first_ += TEAM * AHEAD) { \
    const int left_ = (int)(p.end - first_);                                  \
    T held_[AHEAD];                                                           \
    UNROLLED for (int k_ = 0; k_ < AHEAD; ++k_) {                             \
      const i64 x = first_ + k_ * TEAM;                                       \
      if (k_ * TEAM < left_) held_[k_] = load;                                \
    }                                                                         \
    UNROLLED for (int k_ = 0; k_ < AHEAD; ++k_) {                             \
      const i64 x = first_ + k_ * TEAM;                                       \
      if (k_ * TEAM < left_) {                                                \
        const T value = held_[k_];                                            \
        statement;                                                            \
      }                                                                       \
    }                                                                         \
  }

// Defines a function that all items of a group call, each with a value, and that gives all of them
// the values joined. `shared` has room for one of each.
#define GROUP_FUNCTION(T, name, join)                         \
  FUNCTION T name(LOCAL T* shared, T own) {                   \
    BARRIER();                                                \
    shared[ITEM] = own;                                       \
    for (int apart = GROUP_SIZE / 2; apart > 0; apart /= 2) { \
      BARRIER();                                              \
      if (ITEM < apart) {                                     \
        const T a = shared[ITEM];                             \
        const T b = shared[ITEM + apart];                     \
        shared[ITEM] = join;                                  \
      }                                                       \
    }                                                         \
    BARRIER();                                                \
    return shared[0];                                         \
  }

GROUP_FUNCTION(double, group_sum, a + b)
GROUP_FUNCTION(u64, group_least, a < b ? a : b)

// Writes the group's sums of two values to its row of `sums`, for the host to add up.
FUNCTION void report(LOCAL double* shared, GLOBAL double* sums, double first, double second) {
  first = group_sum(shared, first);
  second = group_sum(shared, second);
  if (ITEM == 0) {
    sums[2 * GROUP] = first;
    sums[2 * GROUP + 1] = second;
  }
}
