// Local arrays as people write them. Optimizers leave each in another shape, and none needs a stack.
#include "prelude.h"
typedef unsigned char u8;

#define CASE(name)                                                       \
  DEVICE u32 name##_body(u32 x, int n);                                  \
  KERNEL void name(u32 *out, const u32 *seeds, int n) {                  \
    out[thread_id()] = name##_body(seeds[thread_id()], n);               \
  }                                                                      \
  DEVICE u32 name##_body(u32 x, int n)
#define REPEAT for (int i = 0; i < n; i++, x = next_random(x))

CASE(listed) {
  u8 a[12] = {3, 1, 2};
  REPEAT a[x % 12] = i & 7;
  return a[x % 12];
}

CASE(every_cell_stepped) {
  short a[8] = {};
  REPEAT {
    a[x >> 29] = -int(x & 7);
    for (short &cell : a) cell = (cell + 1) & 15;
  }
  return a[x & 7];
}

CASE(counted_bools) {
  bool seen[24] = {};
  REPEAT seen[x % 24] ^= true;
  u32 total = 0;
  for (bool each : seen) total += each;
  return total;
}

CASE(rolled_initializer) {
  u8 a[32];
  ROLLED for (int j = 0; j < 32; j++) a[j] = j;
  REPEAT a[x >> 27] = a[i & 31];
  return a[x & 31];
}

CASE(filled_at_run_time) {
  signed char a[32];
  for (int j = 0; j < 32; j++) a[j] = int(x & 3) - 2;
  REPEAT a[x >> 27] = x & 1;
  return a[x & 31];
}

CASE(rows) {
  u8 a[4][4] = {};
  REPEAT {
    a[x >> 30][x >> 8 & 3] = x & 3;
    for (int k = 0; k < 4; k++) a[x >> 12 & 3][k] = a[x >> 14 & 3][k];
    for (int k = 0; k < 4; k++) a[x >> 16 & 3][k] = 0;
  }
  return a[x >> 30][x & 3];
}

CASE(declared_in_a_loop) {
  u32 total = 0;
  REPEAT {
    int a[2][2][3] = {};
    for (int j = 0; j < 3; j++) a[x >> j & 1][x >> 31][(x >> 8) % 3]++;
    total += a[x & 1][i & 1][x % 3];
  }
  return total;
}

CASE(structs) {
  struct Slot { u8 kind; bool on; int level; } a[6] = {};
  REPEAT {
    a[x % 6] = {u8(x >> 30), !a[i % 6].on, int(x >> 8 & 7) - 4};
    a[(x >> 12) % 6] = a[i % 6];
  }
  Slot last = a[x % 6];
  return last.kind + 8 * last.on + 16 * last.level;
}

CASE(stack_pointer) {
  u8 a[16], *top = a;
  u32 popped = 0;
  REPEAT {
    if (x >> 31 && top < a + 16) *top++ = x & 7;
    else if (top > a) popped = 8 * popped + *--top;
  }
  return popped;
}

CASE(either_array) {
  u8 a[8] = {}, b[8] = {};
  REPEAT {
    if (x & 256) a[x >> 29] = x & 3;
    else b[x >> 29] = x & 3;
  }
  return a[x & 7] + 4 * b[x & 7];
}

static __attribute__((device, noinline)) u32 insertion_sort(u32 x, int n) {
  u8 a[8] = {};
  REPEAT {
    int j = 7;
    for (; j > 0 && a[j - 1] > x >> 28; j--) a[j] = a[j - 1];
    a[j] = x >> 28;
  }
  return a[x & 7];
}
CASE(in_a_device_function) { return insertion_sort(x, n); }
