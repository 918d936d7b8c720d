#!/usr/bin/env bash
# Usage: sanitize.sh address|thread [pytest arguments]
# Builds the extension with a sanitizer, apart from the installed one, and runs tests on it.
set -euo pipefail
cd "$(dirname "$0")/../.."
kind=$1
shift

case $kind in
  address) flags='-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS' runtime=asan ;;
  thread) flags='-fsanitize=thread' runtime=tsan ;;
esac
cmake -S . -B "build/$kind" -G Ninja --log-level=WARNING -DCMAKE_CXX_FLAGS="-O1 -g1 $flags" \
  -DPython_EXECUTABLE="$(command -v python)"
cmake --build "build/$kind" -- --quiet
rm -rf "build/$kind/site"
mkdir "build/$kind/site"
cp -r src/widemargin "build/$kind/site"
cp "build/$kind"/_core*.so "build/$kind/site/widemargin/_core.abi3.so"

# Python is not built with the sanitizer, so its runtime is preloaded, with the C++ library whose
# exceptions it intercepts. Python frees nothing at exit, and BLAS's own threads would look racy.
preload="$(g++ -print-file-name="lib$runtime.so") $(g++ -print-file-name=libstdc++.so)"
PYTHONPATH="$PWD/build/$kind/site" OPENBLAS_NUM_THREADS=1 \
  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 TSAN_OPTIONS=halt_on_error=1 \
  setarch --addr-no-randomize env LD_PRELOAD="$preload" python -m pytest --capture=sys -q "$@"
