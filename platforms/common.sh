# What the scripts for other platforms share. They run on Debian or Ubuntu for x86-64, from `make`,
# which puts the project's environment on the PATH.
set -euo pipefail

ROOT=$PWD
WORK=$ROOT/build/$(basename "$0" .sh)
# A cross-build takes its ABI tag from the Python that runs it, so the target has the same version.
VERSION=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')
mkdir -p "$WORK"

install_packages() {
    dpkg --status "$@" > /dev/null 2>&1 && return
    local sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    $sudo apt-get update -qq
    $sudo apt-get install -y -qq --no-install-recommends "$@"
}

# fetch_python CONDA_PLATFORM: that platform's Python, in $WORK/python.
fetch_python() {
    [ -d "$WORK/python" ] ||
        micromamba create -q -y -p "$WORK/python" --platform "$1" -c conda-forge "python=$VERSION"
}

# install_wheels FOLDER PIP_ARGUMENTS...: pip needs --platform among them.
install_wheels() {
    pip install --quiet --disable-pip-version-check --only-binary=:all: --upgrade --target "$@"
}

# The tests run outside the checkout, whose own build would hide the one under test.
copy_tests() {
    rm -rf "$WORK/suite"
    mkdir "$WORK/suite"
    cp -r tests docs benchmarks README.md LICENSE CHANGELOG.md pyproject.toml "$WORK/suite"
    python -m tests.same_bits write "$WORK/suite/bits.pickle"
    cd "$WORK/suite"
}
