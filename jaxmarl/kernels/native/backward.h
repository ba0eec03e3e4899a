// The backward pass. `sequences.h` has the network and the names of its sizes. A name that begins with `d_`
// is the loss's gradient with respect to what follows.
#pragma once

#include "sequences.h"

class Backward {
 public:
  // `states` and `tape` come from the forward pass. `d_start` [M, H] is a result.
  Backward(const Network& network, const Sequences& sequences, Matrix states, Matrix tape, Matrix d_states,
           Matrix d_outputs, Matrix d_start)
      : network_(network),
        sequences_(sequences),
        states_(states),
        tape_(tape),
        d_states_(d_states),
        d_outputs_(d_outputs),
        d_start_(d_start) {
    for (const DenseArrays& arrays : network.layers) {
      const bool is_first = d_layers_.empty();  // the inputs need no gradient
      transposed_.push_back(is_first ? Workspace(0, 0) : transposed_kernel(arrays));
      d_layers_.push_back(Dense::zeros_like(arrays));
    }
  }

  // Writes the gradient of each layer's weights.
  void run(const std::vector<DenseArrays>& results) {
    Chunk::for_each(sequences_, steps_, true, [&](const Chunk& chunk) {
      const Matrix tape = tape_.some_rows(chunk.first_tape_row, chunk.rows());
      through_head(chunk);
      through_gru(chunk, network_.gates_on(tape));
      through_layers(chunk, tape.some_rows(0, chunk.distinct_rows()));
    });
    for (std::size_t layer = 0; layer < results.size(); ++layer) {
      if (static_cast<Size>(layer) == network_.head()) {
        copy_matrix(d_head_kernel_.some_columns(0, network_.width()).transposed(), d_layers_[layer].kernel);
      }
      d_layers_[layer].write_to(results[layer]);
    }
  }

 private:
  const Network& network_;
  const Sequences& sequences_;
  const Matrix states_, tape_, d_states_, d_outputs_, d_start_;
  std::vector<Workspace> transposed_;
  std::vector<Dense> d_layers_;

  const Size width_ = network_.padded_width();
  const Size steps_ = sequences_.distinct_steps();
  InputTile inputs_{network_, sequences_};
  NonzeroTerms nonzero_outputs_;
  LayerNorm norm_{network_.width()};
  LayerNorm::Moments moments_[Chunk::kMostRows];
  Workspace zeros_{1, width_};
  Workspace activations_{Chunk::kMostRows, width_};  // of whichever layer is being gone through
  Workspace d_padded_outputs_{Chunk::kMostRows, d_outputs_.columns, Start::kUnwritten};
  Workspace d_head_kernel_{d_outputs_.columns, width_};  // transposed
  Workspace d_after_{Chunk::kMostRows, width_, Start::kUnwritten};
  Workspace d_before_{Chunk::kMostSequences, width_};
  Workspace d_from_state_{Chunk::kMostRows, 3 * width_, Start::kUnwritten};
  Workspace d_from_input_{Chunk::kMostRows, 3 * width_, Start::kUnwritten};
  Workspace d_layer_[2] = {{Chunk::kMostRows, width_, Start::kUnwritten},
                           {Chunk::kMostRows, width_, Start::kUnwritten}};

  // Adds a position's row of a gradient, and the rows of any padding that is a copy of it.
  void add_with_copies(Matrix gradient, Size position, float* __restrict total) const {
    const bool has_copies = position >= (steps_ - 1) * sequences_.count;
    const Size end = has_copies ? gradient.rows : position + 1;
    for (; position < end; position += sequences_.count) {
      const float* row = gradient[position];
      for (Size j = 0; j < gradient.columns; ++j) total[j] += row[j];
    }
  }

  // In Q-learning only the action that was played has a gradient, so the others are skipped.
  void through_head(const Chunk& chunk) {
    const Matrix x = activations_.some_rows(0, chunk.rows()), d_x = d_after_.some_rows(0, x.rows);
    const Matrix d_y = d_padded_outputs_.some_rows(0, x.rows);
    for (Size row = 0; row < x.rows; ++row) {
      copy_floats(states_[chunk.position(row)], states_.columns, x[row]);
      std::fill_n(d_y[row], d_y.columns, 0.f);
      add_with_copies(d_outputs_, chunk.position(row), d_y[row]);
    }
    if (network_.normalises_state) normalise(x, x);
    add_rows(d_y, d_layers_[network_.head()].bias[0]);
    for (Size row = 0; row < x.rows; row += kTileRows) {
      const Matrix tile = d_y.some_rows(row, std::min<Size>(kTileRows, x.rows - row));
      nonzero_outputs_.find(tile);
      add_sparse_outer_product(tile, x.some_rows(row, tile.rows), nonzero_outputs_, d_head_kernel_);
      multiply_rows(d_y, transposed_[network_.head()], zeros_.first_row_repeated(), d_x, row, 1, tile.rows,
                    nonzero_outputs_);
    }
    if (network_.normalises_state) norm_.pull_back(x, moments_, d_x);
    for (Size row = 0; row < x.rows; ++row) add_with_copies(d_states_, chunk.position(row), d_x[row]);
  }

  void through_gru(const Chunk& chunk, Matrix gates) {
    const Matrix before = activations_.some_rows(0, chunk.rows());
    const Matrix d_before = d_before_.some_rows(0, chunk.sequences);  // it is handed from chunk to chunk
    if (chunk.first_step + chunk.steps == steps_) clear(d_before);
    clear(d_from_input_.some_rows(0, chunk.distinct_rows()));
    for (Size first = chunk.rows() - chunk.sequences; first >= 0; first -= chunk.sequences) {
      for (Size i = 0; i < chunk.sequences; ++i) {
        const Size row = first + i;
        sequences_.state_before(chunk.position(row), states_, before[row]);
        through_cell(gates[row], before[row], d_after_[row], d_before[i], d_from_state_[row],
                     d_from_input_[chunk.distinct_of[row]]);
      }
      multiply(d_from_state_.some_rows(first, chunk.sequences), transposed_[network_.gru_state()], d_before,
               d_before);
      for (Size i = 0; i < chunk.sequences; ++i) {
        if (sequences_.is_first[chunk.position(first + i)]) clear(d_before.some_rows(i, 1));
      }
    }
    d_layers_[network_.gru_state()].add_gradient(before, d_from_state_.some_rows(0, chunk.rows()));
    if (chunk.first_step == 0) {
      copy_matrix(d_before.some_columns(0, d_start_.columns),
                  d_start_.some_rows(chunk.first_sequence, chunk.sequences));
    }
  }

  // The gradient of `Forward::gru_cell`. `d_carried` comes from the later step, and leaves for the earlier.
  // With g for the gradient of h', the sums inside n, r and z get
  //     dn = g (1 - z) (1 - n^2),   dr = dn h_n r (1 - r),   dz = g (h - n) z (1 - z).
  void through_cell(const float* gates, const float* before, const float* d_after, float* d_carried,
                    float* d_from_state, float* d_from_input) const {
    const Size width = width_;
    for (Size j = 0; j < width; j += kLanes) {
      const Size r = kReset * width + j, z = kUpdate * width + j, n = kCandidate * width + j;
      const Vector reset = load(gates + r), update = load(gates + z), candidate = load(gates + n);
      const Vector gradient = load(d_after + j) + load(d_carried + j);
      const Vector d_candidate = gradient * (1 - update) * (1 - candidate * candidate);
      const Vector d_reset = d_candidate * load(gates + kRecalled * width + j) * reset * (1 - reset);
      const Vector d_update = gradient * (load(before + j) - candidate) * update * (1 - update);
      store(d_carried + j, gradient * update);
      store(d_from_state + r, d_reset);
      store(d_from_state + z, d_update);
      store(d_from_state + n, d_candidate * reset);
      add_to(d_from_input + r, d_reset);
      add_to(d_from_input + z, d_update);
      add_to(d_from_input + n, d_candidate);
    }
  }

  void through_layers(const Chunk& chunk, Matrix tape) {
    Matrix d_y = d_from_input_.some_rows(0, tape.rows);
    for (Size layer = network_.gru_input(); layer > 0; --layer) {
      const Matrix rectified = network_.layer_on(tape, layer - 1);
      const Matrix x = network_.normalises_layers ? activations_.some_rows(0, tape.rows) : rectified;
      const Matrix d_x = d_layer_[layer % 2].some_rows(0, tape.rows);
      if (network_.normalises_layers) normalise(rectified, x);
      d_layers_[layer].add_gradient(x, d_y);
      multiply(d_y, transposed_[layer], zeros_.first_row_repeated(), d_x);
      if (network_.normalises_layers) norm_.pull_back(x, moments_, d_x);
      for (Size row = 0; row < tape.rows; ++row) {
        for (Size j = 0; j < width_; j += kLanes) {
          store(d_x[row] + j, load(rectified[row] + j) > Vector{} ? load(d_x[row] + j) : Vector{});
        }
      }
      d_y = d_x;
    }
    add_rows(d_y, d_layers_[0].bias[0]);
    for (Size row = 0; row < tape.rows; row += kTileRows) {
      const Matrix tile = inputs_.read(chunk, row);
      add_sparse_outer_product(tile, d_y.some_rows(row, tile.rows), inputs_.nonzero, d_layers_[0].kernel);
    }
  }

  void normalise(Matrix x, Matrix y) {
    norm_.find_moments(x, moments_);
    norm_.apply(x, moments_, y);
  }

  static void clear(Matrix rows) { std::fill_n(rows.data, rows.rows * rows.row_stride, 0.f); }
};
