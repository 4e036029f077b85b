"""Resumable stages, their shards, and the executors that run them."""
