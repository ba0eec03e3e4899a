"""The native kernel that runs the built-in recurrent networks on a CPU."""
