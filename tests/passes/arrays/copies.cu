// Kernels that copy a parameter, a constant variable or a table to their stacks, or pass an array to a call.
struct Mixed {
  float weights[32];
  unsigned char bytes[64];
  int count, spare[3];
};
struct __align__(16) Vectors {
  uint4 rows[11];
  short shorts[8];
  int last;
};
struct Wide {
  long long size[12], stride[12];
  int rank;
  short flags[6];
};
struct Bytes {
  signed char cells[207];
  unsigned char last;
};
__constant__ int squares[40] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100, 121, 144, 169, 196, 225, 256, 289, 324};

#define KERNEL(name, type) extern "C" __global__ void name(const unsigned* in, unsigned* out, int n, type p)
#define X in[threadIdx.x]
#define OUT out[threadIdx.x]

KERNEL(two_arrays_and_a_clamped_count, Mixed) {
  if (p.count - 1u >= 32) p.count = 32;
  unsigned sum = 0;
  for (int i = 0; i < p.count; i++) sum += __float_as_uint(p.weights[i]) * p.bytes[(X + i) & 63];
  OUT = sum;
}

KERNEL(vectors, Vectors) {
  p.last += X;
  uint4 row = p.rows[X % 11];
  OUT = row.x + 3 * row.y + 5 * row.z + 7 * row.w + p.shorts[p.last & 7];
}

KERNEL(wide_cells, Wide) {
  Wide own = p;
  own.rank = (own.rank ^ X) & 7;
  long long sum = own.flags[X % 6];
  for (int i = own.rank; i >= 0; i--) sum = sum * own.size[i] + own.stride[i];
  OUT = sum >> 7;
}

KERNEL(signed_bytes, Bytes) {
  p.last ^= X;
  OUT = p.cells[X % 207] * p.last;
}

KERNEL(a_changed_cell_within_reach, Mixed) {
  for (int i = 0; i < n; i++) p.bytes[5] += p.bytes[(X >> i) & 7] + p.bytes[X >> 26];
  OUT = p.bytes[X & 63];
}

KERNEL(part_of_a_parameter, Wide) {
  long long some[10];
  for (int i = 0; i < 10; i++) some[i] = p.stride[i + 2];
  OUT = some[X % 10] >> 9;
}

KERNEL(a_constant_variable, Mixed) {
  int own[40];
  for (int i = 0; i < 40; i++) own[i] = squares[i];
  OUT = own[X % 40];
}

KERNEL(tables, Mixed) {
  const unsigned char digits[] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4, 6, 2, 6, 4, 200};
  const double steps[] = {1.5, 2.5, 3.5, 0.25, 7, 8, 1e9, 12, 13};
  int mostly_zero[100] = {1, 2, 3, n};
  OUT = digits[X % 25] + (unsigned)steps[(X >> 8) % 9] + mostly_zero[X & 1 ? X % 100 : X >> 30];
}

KERNEL(a_computed_table, Mixed) {
  int table[64];
#pragma unroll 1
  for (int i = 0; i < 64; i++) table[i] = i * i ^ 5;
  OUT = table[X & 63];
}

__device__ __noinline__ float turn(unsigned* state, signed char by, bool twice) {
  if (by < 0) return 2;
  for (int i = 0; i <= twice; i++) state[0] += state[1] ^ by, state[1] = state[1] << 3 | state[0] >> 29;
  return state[0] >> 20;
}

__device__ __noinline__ uint2 stir(unsigned* state, uint2 with) {
  unsigned own[2] = {with.x, state[2]};
  state[2] += (unsigned)turn(own, with.y, false) + (unsigned)turn(state, own[1], with.x & 1);
  return make_uint2(own[0], state[1]);
}

KERNEL(nested_calls, Mixed) {
  unsigned state[3] = {X, 1, 2};
  uint2 pair = make_uint2(X, X >> 9);
#pragma unroll 1
  for (int i = 0; i < n; i++) pair = stir(state, pair);
  OUT = state[0] ^ state[2] ^ pair.y;
}
