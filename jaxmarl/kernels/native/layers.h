// Dense layers and layer normalisation, in padded rows. The padding holds zeros, and keeps them.
#pragma once

#include <cmath>

#include "matrices.h"

// A layer's weights, or their gradient, as JAX holds them. A GRU's outputs are three gates side by side.
struct DenseArrays {
  Matrix kernel;  // [inputs, gates * width]
  Matrix bias;    // [1, gates * width]
  Size gates;

  Size width() const { return kernel.columns / gates; }
  Size padded_outputs() const { return gates * whole_lines(width()); }
};

// The same, with each gate padded to whole cache lines.
struct Dense {
  Workspace kernel, bias;

  static Dense zeros_like(const DenseArrays& arrays) {
    return {{arrays.kernel.rows, arrays.padded_outputs()}, {1, arrays.padded_outputs()}};
  }

  static Dense copy_of(const DenseArrays& arrays) {
    Dense layer = zeros_like(arrays);
    const Size width = arrays.width(), padded = whole_lines(width);
    for (Size gate = 0; gate < arrays.gates; ++gate) {
      copy_matrix(arrays.kernel.some_columns(gate * width, width),
                  layer.kernel.some_columns(gate * padded, width));
      copy_matrix(arrays.bias.some_columns(gate * width, width),
                  layer.bias.some_columns(gate * padded, width));
    }
    return layer;
  }

  void write_to(const DenseArrays& arrays) const {
    const Size width = arrays.width(), padded = whole_lines(width);
    for (Size gate = 0; gate < arrays.gates; ++gate) {
      copy_matrix(kernel.some_columns(gate * padded, width), arrays.kernel.some_columns(gate * width, width));
      copy_matrix(bias.some_columns(gate * padded, width), arrays.bias.some_columns(gate * width, width));
    }
  }

  // y = x W + b.
  void apply(Matrix x, Matrix y) const { multiply(x, kernel, bias.first_row_repeated(), y); }

  // For a gradient: dW += x^T dy, and db += the sum of dy.
  void add_gradient(Matrix x, Matrix dy) const {
    multiply(x.some_columns(0, kernel.rows).transposed(), dy, kernel, kernel);
    add_rows(dy, bias[0]);
  }
};

// W^T, padded like `Dense`, which takes a gradient from a layer's outputs to its inputs.
inline Workspace transposed_kernel(const DenseArrays& arrays) {
  Workspace result(arrays.padded_outputs(), arrays.kernel.rows);
  const Size width = arrays.width();
  for (Size gate = 0; gate < arrays.gates; ++gate) {
    copy_matrix(arrays.kernel.some_columns(gate * width, width).transposed(),
                result.some_rows(gate * whole_lines(width), width));
  }
  return result;
}

// Layer normalisation, y = (x - mean) * scale. JAX folds its learnt scale and shift into the next layer.
class LayerNorm {
 public:
  struct Moments {
    float mean, scale;  // scale = 1 / sqrt(variance + 1e-5)
  };

  explicit LayerNorm(Size width) : share_(1.f / static_cast<float>(width)), is_real_(1, width) {
    std::fill_n(is_real_[0], width, 1.f);
  }

  // Each loop goes over all rows, so that the processor can work on several rows' sums at once.
  void find_moments(Matrix x, Moments* moments) const {
    const float* const is_real = is_real_[0];
    const Size columns = is_real_.columns;
    for (Size row = 0; row < x.rows; ++row) {
      Vector sum{};
      for (Size j = 0; j < columns; j += kLanes) sum += load(x[row] + j);
      moments[row].mean = sum_of_lanes(sum) * share_;
    }
    for (Size row = 0; row < x.rows; ++row) {
      Vector squares{};
      for (Size j = 0; j < columns; j += kLanes) {
        const Vector centred = load(x[row] + j) - moments[row].mean * load(is_real + j);
        squares += centred * centred;
      }
      moments[row].scale = sum_of_lanes(squares) * share_ + 1e-5f;
    }
    for (Size row = 0; row < x.rows; ++row) moments[row].scale = 1 / std::sqrt(moments[row].scale);
  }

  void apply(Matrix x, const Moments* moments, Matrix y) const {
    const float* const is_real = is_real_[0];
    const Size columns = is_real_.columns;
    for (Size row = 0; row < x.rows; ++row) {
      const auto [mean, scale] = moments[row];
      for (Size j = 0; j < columns; j += kLanes) {
        store(y[row] + j, (load(x[row] + j) - mean * load(is_real + j)) * scale);
      }
    }
  }

  // Turns each row's dy into dx = scale * (dy - mean(dy) - y * mean(dy * y)).
  void pull_back(Matrix y, const Moments* moments, Matrix gradient) const {
    for (Size row = 0; row < y.rows; ++row) {
      const float* const result = y[row];
      float* const dy = gradient[row];
      Vector sum{}, products{};
      for (Size j = 0; j < is_real_.columns; j += kLanes) {
        sum += load(dy + j);
        products += load(dy + j) * load(result + j);
      }
      const float scale = moments[row].scale, mean = sum_of_lanes(sum) * share_,
                  along = sum_of_lanes(products) * share_;
      for (Size j = 0; j < is_real_.columns; j += kLanes) {
        store(dy + j, (load(dy + j) - mean - load(result + j) * along) * scale * load(is_real_[0] + j));
      }
    }
  }

 private:
  float share_;        // 1 / width
  Workspace is_real_;  // 1 in the row, and 0 in its padding
};
