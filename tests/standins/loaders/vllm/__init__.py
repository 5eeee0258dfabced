"""A stand-in for vLLM: the names, arguments and order of calls that 0.11, 0.23 and 0.32 share.

A prompt's token takes a millisecond, and so does a step. tools/vllm_check.py has the real one.
"""
