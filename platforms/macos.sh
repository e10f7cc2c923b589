#!/usr/bin/env bash
# Cross-compiles and links for macOS on arm64, and checks that clang's hot loops use NEON.
source platforms/common.sh

install_packages llvm
fetch_python osx-arm64

rm -rf "$WORK/lib"
COMPILER="python -m ziglang cc -target aarch64-macos.11.0"
# Zig turns a plain -O3 into -O2, which Apple's clang does not.
CC="$COMPILER -Xclang -O3" LDSHARED="$COMPILER -shared -undefined dynamic_lookup" \
    _PYTHON_HOST_PLATFORM=macosx-11.0-arm64 SETUPTOOLS_EXT_SUFFIX=.so python setup.py --quiet \
    build --build-base "$WORK/build" --build-lib "$WORK/lib" \
    build_ext --include-dirs "$WORK/python/include/python$VERSION"
python platforms/check_neon.py "$WORK/lib"
