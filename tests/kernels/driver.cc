// Calls one of the kernel's handlers without XLA, so that it can run under a sanitiser or an emulator.
//
// The input is 64-bit integers: the numbers of arguments and of results, and for each array its type, the
// bytes of an entry, its rank and its shape. An argument's bytes follow its shape. The output is the results'
// bytes.

#include <cstdio>
#include <cstdlib>
#include <deque>

#include "handlers.cc"

namespace {

void read_bytes(void* to, Size count) {
  if (std::fread(to, 1, count, stdin) != static_cast<std::size_t>(count)) std::abort();
}

Size read_integer() {
  Size value;
  read_bytes(&value, sizeof value);
  return value;
}

// Each array has an allocation of exactly its size, so that the sanitiser sees any step beyond it.
struct OwnedArray {
  std::vector<Size> shape;
  Size bytes;
  std::unique_ptr<char[]> memory;
  XLA_FFI_Buffer buffer{};

  explicit OwnedArray(bool is_argument) {
    buffer.dtype = static_cast<XLA_FFI_DataType>(read_integer());
    bytes = read_integer();
    shape.resize(read_integer());
    for (Size& size : shape) bytes *= size = read_integer();
    memory.reset(new char[bytes]);
    if (is_argument) read_bytes(memory.get(), bytes);
    buffer.data = memory.get();
    buffer.rank = shape.size();
    buffer.dims = shape.data();
  }
};

XLA_FFI_Error* fail(XLA_FFI_Error_Create_Args* details) {
  std::fprintf(stderr, "%s\n", details->message);
  std::exit(1);
}

}  // namespace

int main(int, char** words) {
  const Size arguments = read_integer(), results = read_integer();
  std::deque<OwnedArray> arrays;
  std::vector<void*> buffers;
  for (Size i = 0; i < arguments + results; ++i)
    buffers.push_back(&arrays.emplace_back(i < arguments).buffer);

  XLA_FFI_Api api{};
  api.XLA_FFI_Error_Create = fail;
  XLA_FFI_CallFrame frame{};
  frame.api = &api;
  frame.args.size = arguments;
  frame.args.args = buffers.data();
  frame.rets.size = results;
  frame.rets.rets = buffers.data() + arguments;
  (std::string(words[1]) == "agent_forward" ? agent_forward : agent_backward)(&frame);

  for (Size i = arguments; i < arguments + results; ++i) {
    std::fwrite(arrays[i].memory.get(), 1, arrays[i].bytes, stdout);
  }
}
