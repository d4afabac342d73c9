// clang would drop these attributes of nvcc's without a word. They reach the IR as annotations instead.
#pragma once

#undef __maxnreg__
#undef __cluster_dims__
#undef __block_size__
#define __maxnreg__(__n) __attribute__((annotate("nvvm.maxnreg", __n)))
#define __cluster_dims__(...) __attribute__((annotate("nvvm.cluster_dim", ##__VA_ARGS__)))
#define __block_size__(...) _Pragma("GCC error \"clang has no __block_size__, which changes how a grid is counted\"")
