#!/usr/bin/env bash
# On a machine with a CUDA GPU: the tests that need one, then the step-time benchmark.
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH="src${PYTHONPATH:+:$PYTHONPATH}"
python -m pytest -q tests/engine/test_cuda.py
python benchmarks/speed.py ratios --rounds 5 "$@"
