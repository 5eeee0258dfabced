"""Each benchmark measures ge_prof beside a peer in one run. tools/benchmark.py runs them."""
