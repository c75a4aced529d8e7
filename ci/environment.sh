# Sourced by the scripts beside it: enters the checkout and its virtual environment, .venv.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1

[ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
export VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH

install_build_tools() {
    pip install -q -r ci/requirements/build.txt
}

# Installs the checkout with the given extras. The build folder is kept, so a second run is quick.
install_hyperslab() {
    install_build_tools
    echo "Building hyperslab (a few minutes the first time)" >&2
    pip install -q --no-build-isolation -C build-dir=build/python ".[$1]"
}
