// A vector of floats as wide as the instruction set's, and the activation functions on it.
#pragma once

#include <cstdint>
#include <cstring>

using Size = std::int64_t;

// AVX-512 and NEON have 32 vector registers, and AVX2 has 16. The tests define WIDE_VECTORS, to run
// AVX-512's arrangement on a processor that lacks its instructions.
#if defined(__AVX512F__) || defined(WIDE_VECTORS)
constexpr int kLanes = 16, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kLanes = 4, kRegisters = 32;
#else
#error "The kernel needs AVX2, AVX-512 or NEON."
#endif

using Vector = float __attribute__((vector_size(4 * kLanes)));
using Bits = std::uint32_t __attribute__((vector_size(4 * kLanes)));

typedef float UnalignedVector __attribute__((vector_size(4 * kLanes), aligned(4)));

inline Vector load(const float* from) { return *reinterpret_cast<const UnalignedVector*>(from); }

inline void store(float* to, Vector vector) { *reinterpret_cast<UnalignedVector*>(to) = vector; }

inline void add_to(float* total, Vector vector) { store(total, load(total) + vector); }

// Subtracting zero changes no float, so this compiles to a broadcast alone.
inline Vector broadcast(float x) { return x - Vector{}; }

inline float sum_of_lanes(Vector vector) {
  using Four = float __attribute__((vector_size(16)));
  Four parts[kLanes / 4];
  std::memcpy(parts, &vector, sizeof vector);
  for (int part = 1; part < kLanes / 4; ++part) parts[0] += parts[part];
  return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

// Every comparison with NaN is false, so each function below passes NaN on, as JAX's does.

inline Vector relu(Vector x) { return x < Vector{} ? Vector{} : x; }

// exp(x) - 1 = 2^n (exp(r) - 1) + (2^n - 1), where x = n ln 2 + r and |r| <= ln 2 / 2.
inline Vector exp_minus_one(Vector x) {
  const Vector limit = broadcast(80);  // 2^n stays a normal float
  x = limit < x ? limit : x;
  x = -limit > x ? -limit : x;

  // Adding 1.5 * 2^23 rounds to a whole number. The last bits then hold n + 127, the exponent of 2^n.
  constexpr float kRounder = 12582912 + 127;
  const Vector shifted = x * 1.44269504f + kRounder;
  const Vector power = reinterpret_cast<Vector>(reinterpret_cast<Bits>(shifted) << 23);
  const Vector r = x - (shifted - kRounder) * 0.693147181f;

  // Taylor's series to the sixth power, whose error is about that of rounding.
  const Vector tail = (((r * (1.f / 720) + 1.f / 120) * r + 1.f / 24) * r + 1.f / 6) * r + 0.5f;
  return power * (tail * (r * r) + r) + (power - 1);
}

inline Vector sigmoid(Vector x) { return 1 / (exp_minus_one(-x) + 2); }

inline Vector hyperbolic_tangent(Vector x) {
  const Vector grown = exp_minus_one(x + x);
  return grown / (grown + 2);
}
