"""What Python programs and notebooks use. The package `jaxmarl` exports its public names."""
