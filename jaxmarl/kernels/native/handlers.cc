// The two passes as handlers of XLA's foreign function interface. They check every array that they are given.
// This file is compiled into a library for each instruction set. `recurrent.py` is the other side.

#include <stdexcept>
#include <string>

#include "backward.h"
#include "forward.h"
#include "xla/ffi/api/c_api.h"

namespace {

constexpr Size kAny = -1;

void require(bool condition, const std::string& problem) {
  if (!condition) throw std::invalid_argument("the agents' kernel: " + problem);
}

// Hands out a call's arguments, or its results, in their order.
class Arrays {
 public:
  Arrays(void** buffers, Size count) : buffers_(buffers), count_(count) {}

  const XLA_FFI_Buffer& next(const std::string& name, XLA_FFI_DataType type, const std::vector<Size>& shape) {
    require(taken_ < count_, name + " is missing");
    const auto& buffer = *static_cast<const XLA_FFI_Buffer*>(buffers_[taken_++]);
    require(buffer.dtype == type, name + " has the wrong type");
    const auto fits = [](Size wanted, Size size) { return wanted == kAny || wanted == size; };
    require(std::equal(shape.begin(), shape.end(), buffer.dims, buffer.dims + buffer.rank, fits),
            name + " has the wrong shape");
    return buffer;
  }

  // An array of floats, with all axes but the last as its rows.
  Matrix next_matrix(const std::string& name, const std::vector<Size>& shape) {
    const XLA_FFI_Buffer& buffer = next(name, XLA_FFI_DataType_F32, shape);
    Size rows = 1;
    for (Size axis = 0; axis + 1 < buffer.rank; ++axis) rows *= buffer.dims[axis];
    const Size columns = buffer.dims[buffer.rank - 1];
    return {static_cast<float*>(buffer.data), rows, columns, columns};
  }

  DenseArrays next_layer(Size inputs, Size outputs, Size gates) {
    const Matrix kernel = next_matrix("a layer's kernel", {inputs, outputs});
    require(kernel.rows > 0 && kernel.columns > 0, "a layer is empty");
    return {kernel, next_matrix("a layer's bias", {kernel.columns}), gates};
  }

  void require_no_more() const { require(taken_ == count_, "there are too many arrays"); }

 private:
  void** buffers_;
  Size count_, taken_ = 0;
};

Sequences read_sequences(Arrays& arguments) {
  const XLA_FFI_Buffer& is_first = arguments.next("is_first", XLA_FFI_DataType_PRED, {kAny, kAny});
  const Size steps = is_first.dims[0], count = is_first.dims[1];
  require(steps > 0 && count > 0, "there are no steps");
  const Matrix observed = arguments.next_matrix("obs", {steps, count, kAny});
  const XLA_FFI_Buffer& one_hots = arguments.next("one_hots", XLA_FFI_DataType_S32, {steps, count, kAny});
  return {steps,
          count,
          observed,
          static_cast<const std::int32_t*>(one_hots.data),
          one_hots.dims[2],
          static_cast<const std::uint8_t*>(is_first.data),
          arguments.next_matrix("start", {count, kAny})};
}

Network read_network(Arrays& arguments, const Sequences& sequences) {
  const auto* form = static_cast<const std::int32_t*>(arguments.next("form", XLA_FFI_DataType_S32, {4}).data);
  const Size depth = form[0], width = sequences.start.columns;
  require(depth > 0, "there is no layer before the GRU");
  Network network{{}, form[1] != 0, form[2] != 0, form[3] != 0};
  for (Size layer = 0; layer < depth; ++layer) {
    network.layers.push_back(arguments.next_layer(layer ? width : kAny, width, 1));
  }
  network.layers.push_back(arguments.next_layer(width, 3 * width, 3));
  network.layers.push_back(arguments.next_layer(width, 3 * width, 3));
  network.layers.push_back(arguments.next_layer(width, kAny, 1));
  require(network.input_count() >= std::max<Size>(sequences.observed.columns, 1),
          "the first layer has too few inputs");
  return network;
}

void forward(Arrays arguments, Arrays results) {
  const Sequences sequences = read_sequences(arguments);
  const Network network = read_network(arguments, sequences);
  const Size steps = sequences.steps, count = sequences.count;
  const Matrix states = results.next_matrix("states", {steps, count, network.width()});
  const Matrix outputs = results.next_matrix("outputs", {steps, count, network.layers.back().width()});
  const Matrix tape = results.next_matrix("tape", {kAny, count, network.tape_columns()});
  require(tape.rows == 0 || tape.rows == states.rows, "tape has the wrong shape");
  arguments.require_no_more();
  results.require_no_more();
  Forward(network, sequences, states, outputs, tape).run();
}

void backward(Arrays arguments, Arrays results) {
  const Sequences sequences = read_sequences(arguments);
  const Network network = read_network(arguments, sequences);
  const Size steps = sequences.steps, count = sequences.count;
  const Matrix states = arguments.next_matrix("states", {steps, count, network.width()});
  const Matrix tape = arguments.next_matrix("tape", {steps, count, network.tape_columns()});
  const Matrix d_states = arguments.next_matrix("d_states", {steps, count, network.width()});
  const Matrix d_outputs = arguments.next_matrix("d_outputs", {steps, count, network.layers.back().width()});
  const Matrix d_start = results.next_matrix("d_start", {count, network.width()});
  std::vector<DenseArrays> d_layers;
  for (const DenseArrays& layer : network.layers) {
    d_layers.push_back(results.next_layer(layer.kernel.rows, layer.kernel.columns, layer.gates));
  }
  arguments.require_no_more();
  results.require_no_more();
  Backward(network, sequences, states, tape, d_states, d_outputs, d_start).run(d_layers);
}

// XLA first asks a handler for its version of the interface, and refuses one that is newer than its own.
// pip builds with the newest header. All that is used here is in every version, so the older one is named.
void describe(const XLA_FFI_CallFrame& frame, XLA_FFI_Metadata& metadata) {
  const int minor = std::min(XLA_FFI_API_MINOR, frame.api->api_version.minor_version);
  metadata.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR, minor};
  metadata.traits = 0;
}

XLA_FFI_Error* handle(XLA_FFI_CallFrame* frame, void (*pass)(Arrays, Arrays)) {
  auto* extension = frame->extension_start;  // its type has another name in later headers
  if (extension && extension->type == XLA_FFI_Extension_Metadata) {
    describe(*frame, *reinterpret_cast<XLA_FFI_Metadata_Extension*>(extension)->metadata);
    return nullptr;
  }
  try {
    pass({frame->args.args, frame->args.size}, {frame->rets.rets, frame->rets.size});
    return nullptr;
  } catch (const std::exception& error) {
    XLA_FFI_Error_Create_Args details{XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, error.what(),
                                      XLA_FFI_Error_Code_INVALID_ARGUMENT};
    return frame->api->XLA_FFI_Error_Create(&details);
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" XLA_FFI_Error* agent_forward(XLA_FFI_CallFrame* frame) { return handle(frame, forward); }
extern "C" XLA_FFI_Error* agent_backward(XLA_FFI_CallFrame* frame) { return handle(frame, backward); }
#pragma GCC visibility pop
