#!/usr/bin/env bash
# Cross-builds the Windows wheel, and runs the suite on it under wine. Arguments go to pytest.
source platforms/common.sh
export WINEPREFIX=$WORK/wine WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b" PYTHONUNBUFFERED=1
PACKAGES=$WORK/python/Lib/site-packages

install_packages wine wine64
fetch_python win-64
if [ ! "$WORK/ready" -nt "$1" ]; then
    wine wineboot --init && wine winecfg -v win10
    # From Python 3.12, `platform` asks WMI, which hangs under wine 8.
    rm -f "$WORK/python/DLLs/_wmi.pyd"
    # polars needs this system library, which wine 8 lacks.
    python -m ziglang cc -target x86_64-windows-gnu -shared platforms/bcryptprimitives.c \
        -ladvapi32 -o "$WORK/python/bcryptprimitives.dll"
    # pip reads markers for the system that it runs on, and so misses the last two.
    grep -v mpi "$1" > "$WORK/requirements.txt"
    install_wheels "$PACKAGES" --platform win_amd64 -r "$WORK/requirements.txt" colorama tzdata
    touch "$WORK/ready"
fi
cp platforms/wine_sitecustomize.py "$PACKAGES/sitecustomize.py"
shift

rm -rf "$WORK/dist" "$WORK/build/lib" "$PACKAGES"/gbdt_hist*
cat > "$WORK/setup.cfg" <<END
[build]
build_base = $WORK/build
build_lib = $WORK/build/lib
[build_ext]
include_dirs = $WORK/python/include
library_dirs = $WORK/python/libs
END
DIST_EXTRA_CONFIG=$WORK/setup.cfg _PYTHON_HOST_PLATFORM=win-amd64 SETUPTOOLS_EXT_SUFFIX=.pyd \
    python setup.py --quiet bdist_wheel --dist-dir "$WORK/dist"
install_wheels "$PACKAGES" --platform win_amd64 --no-deps "$WORK"/dist/*.whl

# Python fails to start under wine if its output is a file, so it gets a pipe.
windows_python() { wine "$WORK/python/python.exe" "$@" < /dev/null 2>&1 | cat; }
copy_tests
windows_python -m tests.same_bits check bits.pickle
# Under wine psutil sees no ports, XGBoost crashes, and so does LightGBM as it trains a random
# forest or linear trees.
windows_python -m pytest -m "not builds" --ignore tests/test_layers.py \
    --ignore tests/porting/test_losses.py \
    -k "not (no_port_is_opened or factors_on_the_raw_score or test_linear_trees)" "$@"
