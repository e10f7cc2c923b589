#!/usr/bin/env bash
# Cross-builds for Linux on aarch64, checks that the hot loops use NEON, and runs tests under QEMU.
source platforms/common.sh
PACKAGES=$WORK/python/lib/python$VERSION/site-packages

install_packages llvm qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
fetch_python linux-aarch64
[ -d "$PACKAGES/sklearn" ] || install_wheels "$PACKAGES" --platform manylinux_2_28_aarch64 \
    --platform manylinux2014_aarch64 scikit-learn narwhals tqdm pandas polars pyarrow pytest hypothesis

rm -rf "$WORK/lib"
CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" \
    _PYTHON_HOST_PLATFORM=linux-aarch64 SETUPTOOLS_EXT_SUFFIX=.so python setup.py --quiet \
    build --build-base "$WORK/build" --build-lib "$WORK/lib" \
    build_ext --include-dirs "$WORK/python/include/python$VERSION"
python platforms/check_neon.py "$WORK/lib"

arm_python() {
    PYTHONPATH=$WORK/lib qemu-aarch64 -L /usr/aarch64-linux-gnu "$WORK/python/bin/python" "$@"
}
copy_tests
arm_python -m tests.same_bits check bits.pickle
# Emulation is too slow for the whole suite.
arm_python -m pytest -m "not builds" tests/core/test_threads.py tests/model/test_forest.py "$@"
