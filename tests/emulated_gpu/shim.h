// What the kernels' CUDA source needs in order to build and run on the host, one thread after another.
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <type_traits>
#include <utility>

#define __device__ inline
#define __global__ __attribute__((flatten))
#define CHECK_OFFSET(offset, size) \
  if ((offset) < 0 || (offset) >= (size)) throw OutOfBounds{}

struct OutOfBounds {};
struct Axis { unsigned x; };
static Axis gridDim, blockDim, blockIdx, threadIdx;  // one grid runs at a time

using std::abs, std::fmax, std::fmin, std::sqrt;
template <class A, class B> std::common_type_t<A, B> min(A a, B b) { return a < b ? a : b; }
template <class A, class B> std::common_type_t<A, B> max(A a, B b) { return a > b ? a : b; }
inline int atomicAdd(int* sum, int amount) { return std::exchange(*sum, *sum + amount); }

// One numpy type code for each parameter: a GPU reads an argument of another type as garbage.
template <class... Parameters> const char* signature(void (*)(Parameters...)) {
  static const char codes[] = {
      (std::is_pointer_v<Parameters> ? 'L' : std::is_same_v<Parameters, float> ? 'f' : 'i')..., 0};
  return codes;
}

template <class T> T unpack(const uint64_t& slot) {
  T value;
  std::memcpy(&value, &slot, sizeof value);
  return value;
}

template <auto launch, class... Parameters, size_t... I>
void call(void (*)(Parameters...), const uint64_t* slots, std::index_sequence<I...>) {
  launch(unpack<Parameters>(slots[I])...);
}

template <class... Parameters> constexpr auto indices(void (*)(Parameters...)) {
  return std::index_sequence_for<Parameters...>{};
}

// Threads run in a scrambled order. Backwards, each pair of them runs the other way round.
inline bool run_grid(void (*thread)(const uint64_t*), unsigned blocks, unsigned threads, bool backwards,
                     const uint64_t* slots) {
  unsigned count = blocks * threads, stride = count * 0.382;
  while (std::gcd(stride, count) != 1) ++stride;
  unsigned index = backwards ? count - stride : 0, step = backwards ? count - stride : stride;
  gridDim.x = blocks, blockDim.x = threads;
  try {
    for (unsigned done = 0; done < count; ++done) {
      blockIdx.x = index / threads, threadIdx.x = index % threads;
      thread(slots);
      index += step;
      if (index >= count) index -= count;
    }
  } catch (OutOfBounds) {
    return false;
  }
  return true;
}

#define EXPORT(name)                                                                                    \
  extern "C" const char* name##_signature() { return signature(name); }                                 \
  extern "C" bool name##_run(unsigned blocks, unsigned threads, bool backwards, const uint64_t* slots) { \
    auto thread = [](const uint64_t* slots) { call<name>(name, slots, indices(name)); };                \
    return run_grid(thread, blocks, threads, backwards, slots);                                         \
  }
