"""Runs larder's programs and their peers on one machine, for both the benchmark and the system tests.

A peer is another project's server. bench/harness.py adds what measuring needs to this package, and
tests/system/harness/ adds what testing needs.
"""
