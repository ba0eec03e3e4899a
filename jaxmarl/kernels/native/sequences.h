// What the forward and the backward pass share: the network, its inputs, and the order of the work.
//
//     inputs -> [norm] -> L times (dense, ReLU, [norm]) -> GRU -> [norm] -> dense -> outputs
//
// Shapes: K steps of M sequences, O observed and E one-hot inputs, H hidden units, A outputs.
// A position is a step of a sequence, counted as step * M + sequence.
#pragma once

#include "layers.h"

struct Network {
  std::vector<DenseArrays> layers;  // the L layers before the GRU, and then the three below
  bool normalises_inputs, normalises_layers, normalises_state;

  Size depth() const { return static_cast<Size>(layers.size()) - 3; }  // L
  Size gru_input() const { return depth(); }
  Size gru_state() const { return depth() + 1; }
  Size head() const { return depth() + 2; }
  Size width() const { return layers[0].width(); }  // H
  Size padded_width() const { return whole_lines(width()); }
  Size input_count() const { return layers[0].kernel.rows - normalises_inputs; }  // see `InputTile`

  // A row of the tape holds the GRU's four `Gates`, the L layers' results, and a line of padding.
  Size tape_columns() const { return (4 + depth()) * padded_width() + kLine; }
  Matrix gates_on(Matrix tape) const { return tape.some_columns(0, 4 * padded_width()); }
  Matrix layer_on(Matrix tape, Size layer) const {
    return tape.some_columns((4 + layer) * padded_width(), padded_width());
  }
};

// Where each lies in a row of the tape, in widths. The first three are also PyTorch's order of the weights.
enum Gates { kReset, kUpdate, kCandidate, kRecalled };

struct Sequences {
  Size steps, count;             // K and M
  Matrix observed;               // [K * M, O]
  const std::int32_t* one_hots;  // [K * M, E]: the further inputs that are 1. A negative index is none.
  Size one_hot_count;            // E
  const std::uint8_t* is_first;  // [K * M]: the state before this step is zero
  Matrix start;                  // [M, H]: otherwise, the state before the first step

  // A dead agent's inputs are those of its previous step.
  bool repeats_inputs(Size position) const {
    const std::int32_t* own = one_hots + position * one_hot_count;
    const float* row = observed[position];
    return std::equal(own, own + one_hot_count, own - count * one_hot_count) &&
           (observed.columns == 0 || !std::memcmp(row, observed[position - count], 4 * observed.columns));
  }

  // A batch is padded with copies of one first step. Only the first of those needs computing.
  Size distinct_steps() const {
    for (Size position = steps * count - 1; position >= count; --position) {
      const bool is_copy = is_first[position] && is_first[position - count] && repeats_inputs(position);
      if (!is_copy) return position / count + 1;
    }
    return steps;
  }

  // Writes the state before a position, given the `states` [K * M, H] after each.
  void state_before(Size position, Matrix states, float* to) const {
    if (is_first[position]) {
      std::fill_n(to, states.columns, 0.f);
    } else {
      copy_floats(position < count ? start[position] : states[position - count], states.columns, to);
    }
  }
};

// Some steps of some sequences, few enough for their activations to stay in the cache. Its rows are in the
// order of time. A row whose inputs repeat shares the work before the GRU with the distinct row before it.
class Chunk {
 public:
  static constexpr Size kMostRows = 120, kMostSequences = 2 * kTileRows;

  Size first_step, steps, first_sequence, sequences;
  Size first_tape_row;
  std::vector<Size> distinct;     // the positions with new inputs, by sequence, since neighbours are alike
  std::vector<Size> distinct_of;  // for each row, an index into those

  Size rows() const { return steps * sequences; }
  Size distinct_rows() const { return static_cast<Size>(distinct.size()); }
  Size position(Size row) const { return positions_[row]; }

  // Calls `function(chunk)` for each chunk of the first `steps` steps, along time or against it.
  template <typename Function>
  static void for_each(const Sequences& all, Size steps, bool backwards, const Function& function) {
    Chunk chunk;
    for (Size first = 0; first < all.count; first += kMostSequences) {
      chunk.first_sequence = first;
      chunk.sequences = std::min(kMostSequences, all.count - first);
      const Size length = kMostRows / chunk.sequences, chunks = (steps + length - 1) / length;
      for (Size index = 0; index < chunks; ++index) {
        chunk.first_step = (backwards ? chunks - 1 - index : index) * length;
        chunk.steps = std::min(length, steps - chunk.first_step);
        chunk.first_tape_row = first * all.steps + chunk.first_step * chunk.sequences;
        chunk.find_distinct(all);
        function(chunk);
      }
    }
  }

 private:
  std::vector<Size> positions_;

  void find_distinct(const Sequences& all) {
    distinct.clear();
    distinct_of.resize(rows());
    positions_.resize(rows());
    for (Size sequence = 0; sequence < sequences; ++sequence) {
      for (Size step = 0; step < steps; ++step) {
        const Size row = step * sequences + sequence;
        positions_[row] = (first_step + step) * all.count + first_sequence + sequence;
        if (step == 0 || !all.repeats_inputs(positions_[row])) distinct.push_back(positions_[row]);
        distinct_of[row] = distinct_rows() - 1;
      }
    }
  }
};

// The whole inputs of a few positions. Most of them are zero, for the units that are dead or out of sight.
//
// Subtracting the mean would fill in those zeros. So a normalised row is (x, -mean) * scale, and the first
// kernel has one more row, which holds the sum of the others.
class InputTile {
 public:
  NonzeroTerms nonzero;

  InputTile(const Network& network, const Sequences& sequences)
      : network_(network),
        sequences_(sequences),
        rows_(kTileRows, network.layers[0].kernel.rows),
        norm_(network.input_count()) {}

  // The inputs of the chunk's distinct rows, from the `first` on.
  Matrix read(const Chunk& chunk, Size first) {
    const Matrix tile = rows_.some_rows(0, std::min<Size>(kTileRows, chunk.distinct_rows() - first));
    for (Size row = 0; row < tile.rows; ++row) read_row(chunk.distinct[first + row], tile[row]);
    if (network_.normalises_inputs) normalise(tile);
    nonzero.find(tile);
    // A row that is NaN is so in its padding too, for which the kernel has no weights.
    while (nonzero.count && nonzero[nonzero.count - 1] >= network_.layers[0].kernel.rows) --nonzero.count;
    return tile;
  }

 private:
  const Network& network_;
  const Sequences& sequences_;
  Workspace rows_;
  LayerNorm norm_;

  void read_row(Size position, float* row) const {
    const Size observed = sequences_.observed.columns, inputs = network_.input_count();
    copy_floats(sequences_.observed[position], observed, row);
    std::fill(row + observed, row + rows_.columns, 0.f);
    for (Size each = 0; each < sequences_.one_hot_count; ++each) {
      const Size index = sequences_.one_hots[position * sequences_.one_hot_count + each];
      if (index >= observed && index < inputs) row[index] = 1;
    }
  }

  void normalise(Matrix tile) const {
    LayerNorm::Moments moments[kTileRows];
    float deferred[kTileRows];
    norm_.find_moments(tile, moments);
    for (Size row = 0; row < tile.rows; ++row) {
      // A mean that is larger than the spread is subtracted at once, or its rounding would swamp the result.
      deferred[row] = std::abs(moments[row].mean * moments[row].scale) < 1 ? moments[row].mean : 0;
      moments[row].mean -= deferred[row];
    }
    norm_.apply(tile, moments, tile);
    for (Size row = 0; row < tile.rows; ++row)
      tile[row][network_.input_count()] = -deferred[row] * moments[row].scale;
  }
};
