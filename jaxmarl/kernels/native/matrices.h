// Matrices, and their products. A product is computed in tiles of a few rows that stay in registers.
#pragma once

#include <algorithm>
#include <memory>
#include <new>
#include <type_traits>
#include <vector>

#include "vectors.h"

constexpr Size kLine = 16;  // the floats in a cache line, which is a whole number of vectors
constexpr int kTileRows = 6;

inline Size whole_lines(Size floats) { return (floats + kLine - 1) / kLine * kLine; }

// A view of memory that something else owns.
struct Matrix {
  float* data;
  Size rows, columns;
  Size row_stride, column_stride = 1;

  float* operator[](Size row) const { return data + row * row_stride; }
  Matrix some_rows(Size first, Size count) const {
    return {(*this)[first], count, columns, row_stride, column_stride};
  }
  Matrix some_columns(Size first, Size count) const { return {data + first, rows, count, row_stride}; }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Matrix first_row_repeated() const { return {data, rows, columns, 0}; }
};

enum class Start { kZeros, kUnwritten };

// A matrix that owns its memory. Its columns are rounded up to whole cache lines, and its rows lie an odd
// number of lines apart, so that a column does not crowd into a few sets of the cache.
class Workspace : public Matrix {
 public:
  Workspace(Size row_count, Size column_count, Start start = Start::kZeros)
      : Matrix{nullptr, row_count, whole_lines(column_count), whole_lines(column_count) | kLine},
        memory_(new (kAlignment) float[rows * row_stride]) {
    data = memory_.get();
    if (start == Start::kZeros) std::fill_n(data, rows * row_stride, 0.f);
  }

 private:
  static constexpr std::align_val_t kAlignment{4 * kLine};
  struct Free {
    void operator()(float* memory) const { operator delete[](memory, kAlignment); }
  };
  std::unique_ptr<float[], Free> memory_;
};

// For short rows this is faster than a call to the C library.
inline void copy_floats(const float* from, Size count, float* to) {
  if (count < kLanes) {
    std::copy_n(from, count, to);
    return;
  }
  for (Size done = 0; done < count; done += kLanes) {
    const Size first = std::min(done, count - kLanes);  // the last vector may overlap the one before
    store(to + first, load(from + first));
  }
}

// Copies `from` into the top left corner of `to`.
inline void copy_matrix(Matrix from, Matrix to) {
  for (Size row = 0; row < from.rows; ++row) {
    if (from.column_stride == 1) {
      copy_floats(from[row], from.columns, to[row]);
    } else {
      for (Size column = 0; column < from.columns; ++column) {
        to[row][column] = from[row][column * from.column_stride];
      }
    }
  }
}

// total += the sum of the rows.
inline void add_rows(Matrix matrix, float* total) {
  constexpr int kVectors = kLine / kLanes;
  for (Size column = 0; column < matrix.columns; column += kLine) {
    Vector even[kVectors] = {}, odd[kVectors] = {};  // two sums do not wait for each other
    for (Size row = 0; row < matrix.rows; row += 2) {
      for (int j = 0; j < kVectors; ++j) {
        even[j] += load(matrix[row] + column + j * kLanes);
        if (row + 1 < matrix.rows) odd[j] += load(matrix[row + 1] + column + j * kLanes);
      }
    }
    for (int j = 0; j < kVectors; ++j) add_to(total + column + j * kLanes, even[j] + odd[j]);
  }
}

inline bool is_finite(Matrix matrix) {
  Vector zeros{};  // x * 0 is NaN unless x is finite
  for (Size row = 0; row < matrix.rows; ++row) {
    for (Size column = 0; column < matrix.columns; column += kLanes) zeros += load(matrix[row] + column) * 0;
  }
  return sum_of_lanes(zeros) == 0;
}

// The terms that a product adds up, by their column in the left matrix.
struct AllTerms {
  Size count;
  Size operator[](Size index) const { return index; }
};

class NonzeroTerms {
 public:
  Size count = 0;
  Size operator[](Size index) const { return columns_[index]; }

  // Keeps the columns in which any of the tile's rows is not zero.
  void find(Matrix tile) {
    columns_.resize(tile.columns + 1);
    Size found = 0;
    for (Size first = 0; first < tile.columns; first += kLanes) {
      Bits any{};
      for (Size row = 0; row < tile.rows; ++row) any |= reinterpret_cast<Bits>(load(tile[row] + first));
#pragma GCC unroll 16
      for (int lane = 0; lane < kLanes; ++lane) {
        columns_[found] = static_cast<std::int32_t>(first + lane);
        found += any[lane] != 0;
      }
    }
    count = found;
  }

 private:
  std::vector<std::int32_t> columns_;
};

// Calls `function` with a number of rows, from 1 to kTileRows, as a constant that the compiler knows.
template <int Rows = kTileRows, typename Function>
void with_constant_rows(Size rows, const Function& function) {
  if (rows == Rows) return function(std::integral_constant<int, Rows>{});
  if constexpr (Rows > 1) with_constant_rows<Rows - 1>(rows, function);
}

// Calls `function(column, vectors)` across the columns, with as many vectors as fit beside that many rows.
template <int Rows, typename Function>
void across_columns(Size columns, const Function& function) {
  // The registers hold Rows * kWide sums, kWide weights and one factor.
  constexpr int kWide = std::min(4, (kRegisters - 1) / (Rows + 1));
  Size column = 0;
  for (; column + kWide * kLanes <= columns; column += kWide * kLanes) {
    function(column, std::integral_constant<int, kWide>{});
  }
  for (; column + 2 * kLanes <= columns; column += 2 * kLanes)
    function(column, std::integral_constant<int, 2>{});
  if (column < columns) function(column, std::integral_constant<int, 1>{});
}

// One tile of result = start + left right.
template <int Rows, int Vectors, typename Terms>
__attribute__((always_inline)) inline void multiply_tile(const Matrix& left, const Matrix& right,
                                                         const Matrix& start, const Matrix& result, Size row,
                                                         Size column, const Terms& terms) {
  Vector sums[Rows][Vectors];
  const float* left_rows[Rows];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    left_rows[i] = left[row + i];
#pragma GCC unroll 8
    for (int j = 0; j < Vectors; ++j) sums[i][j] = load(start[row + i] + column + j * kLanes);
  }
  const Size count = terms.count, left_stride = left.column_stride, right_stride = right.row_stride;
  const float* right_columns = right.data + column;
#pragma GCC unroll 2
  for (Size index = 0; index < count; ++index) {
    const Size term = terms[index];
    Vector weights[Vectors];
#pragma GCC unroll 8
    for (int j = 0; j < Vectors; ++j) weights[j] = load(right_columns + term * right_stride + j * kLanes);
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      const Vector factor = broadcast(left_rows[i][term * left_stride]);
#pragma GCC unroll 8
      for (int j = 0; j < Vectors; ++j) sums[i][j] += factor * weights[j];
    }
  }
  const Matrix out = result;
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 8
    for (int j = 0; j < Vectors; ++j) store(out[row + i] + column + j * kLanes, sums[i][j]);
  }
}

// Some rows of a product, in `tiles` tiles of that many rows. The tiles take turns at one strip of `right`,
// which therefore stays in the cache.
template <typename Terms>
void multiply_rows(Matrix left, Matrix right, Matrix start, Matrix result, Size first, Size tiles,
                   Size tile_rows, const Terms& terms) {
  with_constant_rows(tile_rows, [&](auto rows) {
    across_columns<rows()>(right.columns, [&](Size column, auto vectors) {
      for (Size tile = 0; tile < tiles; ++tile) {
        multiply_tile<decltype(rows)::value, vectors()>(left, right, start, result, first + tile * tile_rows,
                                                        column, terms);
      }
    });
  });
}

// result = start + left right. `start` may be `result`. The terms are the rows of `right`.
inline void multiply(Matrix left, Matrix right, Matrix start, Matrix result) {
  // A tile of one or two rows would wait on its own sums, so the last two tiles share their rows evenly.
  const AllTerms terms{right.rows};
  const Size full = left.rows / kTileRows - (left.rows % kTileRows && left.rows > kTileRows);
  const Size done = full * kTileRows, rest = left.rows - done, half = rest > kTileRows ? rest / 2 : 0;
  if (full) multiply_rows(left, right, start, result, 0, full, kTileRows, terms);
  if (half) multiply_rows(left, right, start, result, done, 1, half, terms);
  if (rest) multiply_rows(left, right, start, result, done + half, 1, rest - half, terms);
}

// total += left^T right, for one tile of rows, over the given columns of `left`.
inline void add_sparse_outer_product(Matrix left, Matrix right, const NonzeroTerms& terms, Matrix total) {
  with_constant_rows(left.rows, [&](auto rows) {
    constexpr int kRows = rows();
    across_columns<kTileRows>(right.columns, [&](Size column, auto vectors) {
      constexpr int kVectors = vectors();
      const Matrix factors = left, sums = total;
      Vector held[kRows][kVectors];
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 8
        for (int j = 0; j < kVectors; ++j) held[i][j] = load(right[i] + column + j * kLanes);
      }
      for (Size index = 0, count = terms.count; index < count; ++index) {
        const Size term = terms[index];
        float* const row = sums[term] + column;
        Vector sum[kVectors];
#pragma GCC unroll 8
        for (int j = 0; j < kVectors; ++j) sum[j] = load(row + j * kLanes);
#pragma GCC unroll 8
        for (int i = 0; i < kRows; ++i) {
          const Vector factor = broadcast(factors[i][term]);
#pragma GCC unroll 8
          for (int j = 0; j < kVectors; ++j) sum[j] += factor * held[i][j];
        }
#pragma GCC unroll 8
        for (int j = 0; j < kVectors; ++j) store(row + j * kLanes, sum[j]);
      }
    });
  });
}
