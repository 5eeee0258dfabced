# What .ci/run and tools/release-check share. A failed check does not hide the later ones.

jobs=$(nproc)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export OLD_PYTHON=${OLD_PYTHON:-$PWD/build/python-3.7/bin/python}

check() {
    local start=$SECONDS
    echo "== $*"
    "$@" || echo "FAILED: $*" >>"$scratch/failed"
    echo "   $((SECONDS - start)) s"
}

# Runs a check in the background, and prints its output in one piece when it ends.
beside() {
    local log
    log=$(mktemp -p "$scratch")
    { check "$@" &>"$log"; cat "$log"; } &
}

finish() {
    wait
    if [ -e "$scratch/failed" ]; then
        cat "$scratch/failed"
        exit 1
    fi
    echo "All checks passed in $SECONDS s"
}

# Those that tools/test needs, and those given.
install_system_packages() {
    local package missing=() sudo=()
    for package in gcc g++ libc6-dev make cmake pkg-config git python3-dev python3-venv \
        chromium curl prometheus systemd musl-tools "$@"; do
        dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_old_python() {
    [ -x "$OLD_PYTHON" ] ||
        micromamba create --quiet --yes --prefix "${OLD_PYTHON%/bin/*}" -c conda-forge python=3.7
}

c_tests() {
    make -C tests/c --no-print-directory --keep-going -j "$jobs" "$@"
}
