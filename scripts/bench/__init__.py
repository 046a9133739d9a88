"""The rows of scripts/benchmark."""
