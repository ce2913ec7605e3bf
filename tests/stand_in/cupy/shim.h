// Enough of CUDA for its kernels to compile, unchanged, for the host. device.cpp runs them.
struct Index { unsigned x; };
extern "C" Index threadIdx, blockIdx, blockDim, gridDim;
extern "C" void __syncthreads();
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
inline unsigned long long atomicCAS(unsigned long long* at, unsigned long long expected, unsigned long long value) {
  return __sync_val_compare_and_swap(at, expected, value);
}
#define ONE(name) extern "C" double name(double); extern "C" float name##f(float);
#define TWO(name) extern "C" double name(double, double); extern "C" float name##f(float, float);
ONE(exp) ONE(expm1) ONE(log) ONE(log1p) ONE(log2) ONE(log10) ONE(sqrt) ONE(sin) ONE(cos) ONE(tan) ONE(sinh) ONE(cosh)
ONE(tanh) ONE(rint) ONE(floor) ONE(ceil) ONE(trunc) ONE(erf) ONE(fabs) ONE(asin) ONE(acos) ONE(atan)
TWO(fmod) TWO(atan2) TWO(pow)
