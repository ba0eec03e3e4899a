// The forward pass. `sequences.h` has the network and the names of its sizes.
#pragma once

#include "sequences.h"

class Forward {
 public:
  // `states` is [K * M, H] and `outputs` [K * M, A]. The `tape` has K * M rows, or none if it is not wanted.
  Forward(const Network& network, const Sequences& sequences, Matrix states, Matrix outputs, Matrix tape)
      : network_(network), sequences_(sequences), states_(states), outputs_(outputs), tape_(tape) {
    for (const DenseArrays& arrays : network.layers) layers_.push_back(Dense::copy_of(arrays));
    skips_zeros_ = is_finite(layers_[0].kernel);  // zero times NaN is not zero
  }

  void run() {
    const Size steps = sequences_.distinct_steps(), count = sequences_.count;
    Chunk::for_each(sequences_, steps, false, [&](const Chunk& chunk) {
      const Matrix tape = tape_.rows ? tape_.some_rows(chunk.first_tape_row, chunk.rows()) : spare_tape_;
      encode(chunk, tape.some_rows(0, chunk.distinct_rows()));
      recur(chunk, tape_.rows ? network_.gates_on(tape) : network_.gates_on(tape).first_row_repeated());
      decode(chunk);
    });
    for (Size step = steps; step < sequences_.steps; ++step) {
      for (const Matrix& result : {states_, outputs_}) {
        copy_matrix(result.some_rows((steps - 1) * count, count), result.some_rows(step * count, count));
      }
    }
  }

 private:
  const Network& network_;
  const Sequences& sequences_;
  const Matrix states_, outputs_, tape_;
  std::vector<Dense> layers_;
  bool skips_zeros_;

  const Size width_ = network_.padded_width();
  InputTile inputs_{network_, sequences_};
  LayerNorm norm_{network_.width()};
  LayerNorm::Moments moments_[Chunk::kMostRows];
  Workspace spare_tape_{tape_.rows ? 0 : Chunk::kMostRows, network_.tape_columns(), Start::kUnwritten};
  Workspace normalised_{Chunk::kMostRows, width_, Start::kUnwritten};
  Workspace from_input_{Chunk::kMostRows, 3 * width_, Start::kUnwritten};
  Workspace before_{Chunk::kMostSequences, width_};
  Workspace from_state_{Chunk::kMostSequences, 3 * width_, Start::kUnwritten};
  Workspace after_{Chunk::kMostRows, width_, Start::kUnwritten};
  Workspace padded_outputs_{Chunk::kMostRows, outputs_.columns, Start::kUnwritten};

  // For each distinct row: x = relu(x W + b) through the layers, and then the input's share of the gates.
  void encode(const Chunk& chunk, Matrix tape) {
    const Dense& first = layers_[0];
    Matrix x = network_.layer_on(tape, 0);
    for (Size row = 0; row < x.rows; row += kTileRows) {
      const Matrix tile = inputs_.read(chunk, row), result = x.some_rows(row, tile.rows);
      if (skips_zeros_) {
        multiply_rows(tile, first.kernel, first.bias.first_row_repeated(), result, 0, 1, tile.rows,
                      inputs_.nonzero);
      } else {
        first.apply(tile, result);
      }
    }
    for (Size next = 1; next <= network_.gru_input(); ++next) {
      for (Size row = 0; row < x.rows; ++row) {
        for (Size j = 0; j < width_; j += kLanes) store(x[row] + j, relu(load(x[row] + j)));
      }
      if (network_.normalises_layers) x = normalised(x);
      const Matrix result = next == network_.gru_input() ? from_input_ : network_.layer_on(tape, next);
      layers_[next].apply(x, result);
      x = result;
    }
  }

  void recur(const Chunk& chunk, Matrix gates) {
    const Matrix before = before_.some_rows(0, chunk.sequences);
    for (Size first = 0; first < chunk.rows(); first += chunk.sequences) {
      for (Size i = 0; i < before.rows; ++i) {
        sequences_.state_before(chunk.position(first + i), states_, before[i]);
      }
      layers_[network_.gru_state()].apply(before, from_state_);
      for (Size i = 0; i < before.rows; ++i) {
        const Size row = first + i;
        gru_cell(from_input_[chunk.distinct_of[row]], from_state_[i], before[i], gates[row], after_[row]);
        copy_floats(after_[row], states_.columns, states_[chunk.position(row)]);
      }
    }
  }

  // r = sigmoid(x_r + h_r),  z = sigmoid(x_z + h_z),  n = tanh(x_n + r h_n),  h' = (1 - z) n + z h.
  void gru_cell(const float* from_input, const float* from_state, const float* before, float* gates,
                float* after) const {
    const Size width = width_;
    for (Size j = 0; j < kCandidate * width; j += kLanes) {
      store(gates + j, sigmoid(load(from_input + j) + load(from_state + j)));
    }
    for (Size j = 0; j < width; j += kLanes) {
      const Vector reset = load(gates + kReset * width + j), update = load(gates + kUpdate * width + j);
      const Vector recalled = load(from_state + kCandidate * width + j);
      const Vector candidate =
          hyperbolic_tangent(load(from_input + kCandidate * width + j) + reset * recalled);
      store(gates + kCandidate * width + j, candidate);
      store(gates + kRecalled * width + j, recalled);
      store(after + j, candidate + update * (load(before + j) - candidate));
    }
  }

  void decode(const Chunk& chunk) {
    const Matrix after = after_.some_rows(0, chunk.rows());
    layers_[network_.head()].apply(network_.normalises_state ? normalised(after) : after, padded_outputs_);
    for (Size row = 0; row < after.rows; ++row) {
      copy_floats(padded_outputs_[row], outputs_.columns, outputs_[chunk.position(row)]);
    }
  }

  Matrix normalised(Matrix x) {
    norm_.find_moments(x, moments_);
    norm_.apply(x, moments_, normalised_);
    return normalised_.some_rows(0, x.rows);
  }
};
