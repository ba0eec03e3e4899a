// Tells which of the kernel's libraries this processor can run. It uses no special instruction itself.

// Their names, the fastest first, with spaces between them.
extern "C" __attribute__((visibility("default"))) const char* instruction_sets() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return "";
  return __builtin_cpu_supports("avx512f") ? "avx512 avx2" : "avx2";
#elif defined(__aarch64__)
  return "neon";
#else
  return "";
#endif
}
