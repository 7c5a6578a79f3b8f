// Enough of CUDA C++ to run the kernels on the CPU. Each thread is a fiber that runs from one
// barrier to the next. Their order alternates between launches, so a missing barrier changes the
// result.

#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

#define __global__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Blocks take turns only at a barrier of the whole grid, across which no kernel keeps shared
// memory.
#define __shared__ static

static struct {
    unsigned x;
} threadIdx, blockIdx, gridDim;

namespace fibers {

constexpr unsigned BLOCK = 256, RESIDENT_BLOCKS = 3, STACK_BYTES = 1 << 15;

enum State { READY, AT_BARRIER, ASLEEP, DONE };

struct Fiber {
    jmp_buf place;
    State state;
    char* stack;
};

static Fiber all[RESIDENT_BLOCKS][BLOCK], *current;
static jmp_buf scheduler;
static void (*kernel)(void*), *argument;
static bool is_reversed, vote, last_vote;

[[gnu::noinline]] static void pause(State state) {
    current->state = state;
    if (!_setjmp(current->place)) _longjmp(scheduler, 1);
}

static void live() {
    for (;; pause(DONE)) kernel(argument);
}

[[gnu::noinline]] static void resume(Fiber& fiber) {
    current = &fiber;
    if (_setjmp(scheduler)) return;
    if (fiber.stack) _longjmp(fiber.place, 1);
    static ucontext_t start;
    getcontext(&start);
    start.uc_stack.ss_sp = fiber.stack = (char*)malloc(STACK_BYTES);
    start.uc_stack.ss_size = STACK_BYTES;
    makecontext(&start, live, 0);
    setcontext(&start);
}

// Runs a block until it ends or one of its threads sleeps. Returns whether it ended.
static bool advance(Fiber (&block)[BLOCK]) {
    for (;;) {
        unsigned counts[4] = {};
        for (unsigned i = 0; i < BLOCK; i++) {
            Fiber& fiber = block[threadIdx.x = is_reversed ? BLOCK - 1 - i : i];
            if (fiber.state == READY || fiber.state == ASLEEP) resume(fiber);
            counts[fiber.state]++;
        }
        if (counts[ASLEEP] || counts[DONE] == BLOCK) return !counts[ASLEEP];
        if (counts[AT_BARRIER] != BLOCK) abort();
        last_vote = vote, vote = false;
        for (Fiber& fiber : block) fiber.state = READY;
    }
}

// Runs the blocks, `together` at a time.
static void launch(void (*body)(void*), void* parameter, unsigned blocks, unsigned together) {
    kernel = body, argument = parameter, gridDim.x = blocks, is_reversed = !is_reversed;
    for (unsigned first = 0; first < blocks; first += together) {
        for (unsigned slot = 0; slot < together; slot++)
            for (Fiber& fiber : all[slot]) fiber.state = READY;
        for (unsigned ended = 0; ended < together;)
            for (unsigned slot = ended = 0; slot < together; slot++) {
                blockIdx.x = is_reversed ? blocks - 1 - first - slot : first + slot;
                ended += advance(all[slot]);
            }
    }
}

}  // namespace fibers

static void __syncthreads() { fibers::pause(fibers::AT_BARRIER); }
static void __nanosleep(unsigned) { fibers::pause(fibers::ASLEEP); }
static void __threadfence() {}
static void atomicAdd(unsigned* counter, unsigned amount) { *counter += amount; }

static bool __syncthreads_or(bool vote) {
    fibers::vote |= vote;
    __syncthreads();
    return fibers::last_vote;
}

static long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
static double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
