"""Speed, memory and quality studies. `python -m benchmarks` runs the speed ones."""
