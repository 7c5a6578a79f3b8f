//! The CUDA kernels, and safe calls to them.
