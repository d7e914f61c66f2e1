"""Measures larder beside its peers. ./dev bench runs it; docs/performance.md has the method."""
