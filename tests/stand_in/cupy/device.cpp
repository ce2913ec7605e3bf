// A GPU's threads as coroutines. Each runs alone from one barrier to the next, and the order is reversed every time, so
// a barrier that is missing gives wrong numbers.
#include <stddef.h>
#include <ucontext.h>

struct Index { unsigned x; };
enum { MOST = 1024, STACK = 1 << 17 };
static char stacks[MOST][STACK];
static void *scheduler[5], *threads[MOST][5], *words;
static void (*kernel)(void*);
static bool is_started[MOST], is_done[MOST], is_reversed;

__attribute__((noinline)) static void jump(void** to) { __builtin_longjmp(to, 1); }

extern "C" {
Index threadIdx, blockIdx, blockDim, gridDim;

__attribute__((noinline)) void __syncthreads() {
  if (!__builtin_setjmp(threads[threadIdx.x])) jump(scheduler);
}

static void live() {
  for (;;) {
    kernel(words);
    is_done[threadIdx.x] = true;
    __syncthreads();
  }
}

__attribute__((noinline)) static void resume() {
  static ucontext_t context;
  if (__builtin_setjmp(scheduler)) return;
  if (is_started[threadIdx.x]) jump(threads[threadIdx.x]);
  is_started[threadIdx.x] = true;
  getcontext(&context);
  context.uc_stack = {stacks[threadIdx.x], 0, STACK};
  makecontext(&context, live, 0);
  setcontext(&context);
}

void run_grid(void (*function)(void*), void* arguments, int blocks, int block, int has_barriers) {
  kernel = function, words = arguments, gridDim.x = blocks, blockDim.x = block;
  for (int b = blocks - 1; b >= 0; b--) {
    blockIdx.x = b;
    for (int done = 0; !done;) {
      is_reversed = !is_reversed;
      for (int t = 0; t < block; t++) {
        threadIdx.x = is_reversed ? block - 1 - t : t;
        is_done[threadIdx.x] = !has_barriers;
        has_barriers ? resume() : kernel(words);
        done += is_done[threadIdx.x];
      }
      if (done && done != block) __builtin_trap();  // some threads never reach a barrier that others wait at
    }
  }
}

// cuBLAS, with the prototypes of its header. Setting the stream forgets the workspace, as it does there.
int (*gemm)(long long*);
static void *stream, *workspace;
int cublasCreate_v2(void** handle) { *handle = &gemm; return 0; }
int cublasSetStream_v2(void* handle, void* to) { stream = to, workspace = 0; return handle != &gemm; }
int cublasSetWorkspace_v2(void* handle, void* to, size_t size) { workspace = to; return handle != &gemm || !size; }
int cublasGemmStridedBatchedEx(
    void* handle, int transa, int transb, int m, int n, int k, void* alpha, void* a, int a_type, int lda, long long a_stride,
    void* b, int b_type, int ldb, long long b_stride, void* beta, void* c, int c_type, int ldc, long long c_stride,
    int batch, int how, int algorithm) {
  typedef long long W;
  W all[] = {(W)stream, (W)workspace, transa, transb, m, n, k, (W)alpha, (W)a, a_type, lda, a_stride, (W)b, b_type, ldb,
             b_stride, (W)beta, (W)c, c_type, ldc, c_stride, batch, how, algorithm};
  return handle != &gemm || gemm(all);
}
}
