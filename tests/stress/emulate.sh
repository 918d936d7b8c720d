#!/usr/bin/env bash
# Runs the builds that this machine cannot: NEON, and x86 without AVX.
# Needs an x86-64 host with qemu-user and g++-aarch64-linux-gnu, and widemargin, cmake and ninja
# installed for the first python on PATH.
set -euo pipefail
cd "$(dirname "$0")/../.."

cmake -S . -B build/aarch64 -G Ninja -DCMAKE_BUILD_TYPE=Release --log-level=WARNING \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DWIDEMARGIN_PYTHON=OFF -DWIDEMARGIN_WERROR=ON
cmake --build build/aarch64 -- --quiet
qemu-aarch64 -L /usr/aarch64-linux-gnu build/aarch64/check | tee build/aarch64/check.log
grep -q 'checking neon' build/aarch64/check.log

# A BLAS kernel pinned for the host would crash NumPy on the emulated CPU.
unset OPENBLAS_CORETYPE
qemu-x86_64 -cpu Nehalem "$(command -v python)" - <<'PYTHON'
from sklearn.datasets import load_digits

import widemargin

widemargin.show_config()
assert widemargin._common.context.AVAILABLE_SETS == ("baseline",)
X, y = load_digits(n_class=3, return_X_y=True)
for model in (widemargin.SVC(), widemargin.SVC(kernel="linear"), widemargin.LinearSVC()):
    assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.98
assert widemargin.SVR().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
PYTHON
