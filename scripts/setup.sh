#!/usr/bin/env bash
# Installs what building and testing need, and writes .deps/activate, which puts it on the PATH.
#
#   scripts/setup.sh [GROUP...]     each GROUP is a function setup_GROUP below
#
# Libraries come from conda-forge if micromamba, mamba or conda is on the PATH, which needs no root,
# and otherwise from Debian's or Ubuntu's packages. VOXMILL_ROUTE=conda or apt decides instead.
set -euo pipefail
cd "$(dirname "$0")/.."
deps="$PWD/.deps"
mkdir -p "$deps"
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

# Runs a command, with a file as its last argument, unless that has succeeded with the same content.
once() {
  local stamp="$deps/done-${1//\//-}" file=$1
  shift
  cmp -s "$file" "$stamp" && return
  "$@" "$file"
  cp "$file" "$stamp"
}

create_environment() {
  echo "Installing the compiler and libraries from conda-forge into .deps/env"
  rm -rf "$deps"/{env,venv,done-requirements-*,done-.deps-*} build/{,*/}CMakeCache.txt build-wheel
  if [[ $(basename "$conda") == micromamba ]]; then
    "$conda" create --yes --quiet --prefix "$deps/env" --file "$1"
  else
    "$conda" env create --quiet --prefix "$deps/env" --file "$1"
  fi
}

# Makes .deps/$1, an environment of the packages that the file $2 lists.
create_apart() {
  echo "Installing $2 from conda-forge into .deps/$1"
  rm -rf "${deps:?}/$1"
  "$conda" create --yes --quiet --prefix "$deps/$1" --override-channels --channel conda-forge --file "$2"
}

# Installs from PyPI with the pip of .deps/$1. The last argument is the list of packages.
pip_install() {
  echo "Installing ${*: -1} from PyPI"
  "$deps/$1/bin/pip" install --no-compile "${@:2:$#-2}" -r "${*: -1}"
}

# Unpacks source packages from PyPI into .deps/sources/NAME. pip reads their metadata, which takes
# CMake and a compiler, and the system may have neither.
unpack_sources() {
  local archive name
  rm -rf "$deps/sources"
  PATH="$deps/env/bin:$PATH" VKFFT_BACKEND=opencl "$deps/venv/bin/pip" download --no-deps \
    --no-binary :all: --no-build-isolation --dest "$deps/sources" -r "$1"
  for archive in "$deps"/sources/*.tar.gz; do
    name=${archive%-*}
    mkdir "$name"
    tar -xmf "$archive" -C "$name" --strip-components=1 --no-same-owner
  done
}

# Installs the Debian packages that a file lists.
install_packages() {
  local missing=() package sudo=()
  if ! command -v apt-get > /dev/null; then
    echo "The packages of $1 need apt. With micromamba, 'make demo' and 'make test' do not." >&2
    exit 1
  fi
  while read -r package; do
    dpkg-query -W -f '${Status}' "$package" 2> /dev/null | grep -q 'ok installed' || missing+=("$package")
  done < <(grep -v '^#' "$1")
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# Unpacks Debian's arm64 builds of the libraries that a file lists, and of all that they need, into
# .deps/arm/root. apt keeps its records beside that, so the system's own packages stay as they are.
unpack_arm_libraries() {
  local arm=$deps/arm archive libraries
  echo "Unpacking Debian's libraries for Arm into .deps/arm"
  rm -rf "$arm" build/arm
  mkdir -p "$arm"/{root,lists/partial,archives/partial}
  touch "$arm/status"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=root
    -o Dir::State="$arm" -o Dir::State::status="$arm/status" -o Dir::Cache="$arm" -o Debug::NoLocking=1)
  mapfile -t libraries < <(grep -E -- '-(dev|headers)$' "$1" | grep -v '^python')
  "${apt[@]}" update
  "${apt[@]}" install -y --download-only --no-install-recommends libc6-dev libstdc++6 "${libraries[@]}"
  for archive in "$arm"/archives/*.deb; do
    dpkg-deb --extract "$archive" "$arm/root"
  done
  # An absolute link would lead to the system's own file.
  find "$arm/root" -type l -lname '/*' -printf "$arm/root%l\0%p\0" | xargs -0 -r -n 2 ln -sfn
  rm -rf "$arm"/{lists,archives}
}

# Makes .deps/user, where the Python tests run. It is like a user's environment: its packages come
# from PyPI, and its C++ runtime is the system's. conda's Python would find conda's beside itself.
create_user_environment() {
  local base=/usr/bin/python3
  if [[ $route == conda ]]; then
    create_apart python "$1"
    rm -f "$deps"/python/lib/libstdc++.so*
    base="$deps/python/bin/python"
  fi
  rm -rf "$deps/user" "$deps"/done-requirements-{test,test-newest,test-torch,test-full,bench}.txt
  "$base" -m venv "$deps/user"
}

# Resolving packages there takes back the newest versions, which are installed over them.
install_peers() {
  pip_install user "$1"
  rm -f "$deps/done-requirements-test-newest.txt"
}

setup_build() {
  [[ -x $deps/venv/bin/pip ]] || "$python" -m venv "$deps/venv"
  once requirements/build.txt pip_install venv
  [[ $route != conda ]] || once requirements/sources.txt unpack_sources
}

# The readers for vendors' formats and the viewer, for the checkout's command and module.
setup_extras() {
  "$deps/venv/bin/python" - > "$deps/extras.txt" << 'END'
import tomllib
with open("pyproject.toml", "rb") as file:
    extras = tomllib.load(file)["project"]["optional-dependencies"]
print(*extras["microscopes"], sep="\n")
# Neuroglancer has no wheel for Linux on Arm.
print(*(f"{package}; platform_machine == 'x86_64'" for package in extras["view"]), sep="\n")
END
  once .deps/extras.txt pip_install venv
}

setup_wheel() {
  once requirements/wheel.txt pip_install venv
  [[ $route != conda ]] || once requirements/wheel-conda.txt pip_install venv
}

setup_test() {
  once requirements/test-python.txt create_user_environment
  once requirements/test.txt install_peers
  once requirements/test-newest.txt pip_install user --no-deps
  once requirements/test-older.txt pip_install user --upgrade --no-deps --target "$deps/older"
  [[ ! $conda ]] || once requirements/test-servers.txt create_apart servers
}

setup_torch() {
  setup_test
  once requirements/test-torch.txt pip_install user
}

# What `make test` does without, since it needs root or is a large download.
setup_full() {
  install_packages requirements/test-full-debian.txt
  setup_torch
  once requirements/test-full.txt pip_install user
  once requirements/test-nvidia.txt pip_install user --upgrade --no-deps --target "$deps/nvidia"
  [[ $route != conda ]] || once requirements/test-full-conda.txt create_apart pocl
}

setup_bench() {
  setup_full
  once requirements/bench.txt pip_install user
}

setup_sanitize() {
  [[ $route != conda ]] || once requirements/sanitize-conda.txt create_apart clang
  [[ $route != apt ]] || install_packages requirements/sanitize-debian.txt
}

setup_package() {
  if [[ ! $conda ]]; then
    echo "The conda package needs micromamba, mamba or conda on the PATH." >&2
    exit 1
  fi
  once requirements/sources.txt unpack_sources
  once requirements/package-conda.txt create_apart rattler
}

setup_arm() {
  install_packages requirements/arm-debian.txt
  once requirements/debian.txt unpack_arm_libraries
}

setup_docs() {
  once requirements/docs.txt pip_install venv
}

setup_lint() {
  once requirements/lint.txt pip_install venv
}

conda=$(type -P micromamba mamba conda | head -n 1) || true
route=${VOXMILL_ROUTE:-$(cat "$deps/route" 2> /dev/null || { [[ $conda ]] && echo conda; } || echo apt)}
if [[ -e $deps/route && $(< "$deps/route") != "$route" ]]; then
  echo "This checkout was set up with $(< "$deps/route"). Run 'make distclean' to change that." >&2
  exit 1
fi

# It is moved into place, as another command may be reading it.
activate=$deps/activate.$$
case $route in
  conda)
    if [[ ! $conda && ! -d $deps/env ]]; then
      echo "None of micromamba, mamba and conda is on the PATH." >&2
      exit 1
    fi
    once environment.yml create_environment
    python="$deps/env/bin/python"
    cat > "$activate" << END
export PATH="$deps/venv/bin:$deps/env/bin:\$PATH"
export CMAKE_PREFIX_PATH="$deps/env" CXX="$deps/env/bin/g++" CMAKE_ARGS=-DVOXMILL_STATIC_RUNTIME=ON
export CMAKE_INCLUDE_PATH="$deps/sources/gemmi/include:$deps/sources/pyvkfft/src/VkFFT"
export VOXMILL_CLANG="$deps/clang/bin/clang++"
END
    ;;
  apt)
    install_packages requirements/debian.txt
    python=/usr/bin/python3
    echo "export PATH=\"$deps/venv/bin:\$PATH\" VOXMILL_CLANG=/usr/lib/llvm-19/bin/clang++" > "$activate"
    # The wheel's build would call the compiler by another name, and so miss all that ccache holds.
    echo 'export CXX="${CXX:-c++}"' >> "$activate"
    ;;
  *)
    echo "VOXMILL_ROUTE must be conda or apt, not '$route'." >&2
    exit 1
    ;;
esac
echo "export PATH=\"$PWD/build:\$PATH\" PYTHONPATH=\"$PWD/build/python\"" >> "$activate"
echo "export VOXMILL_TEST_OLDER=\"$deps/older\" VOXMILL_TEST_SERVERS=\"$deps/servers\"" >> "$activate"
mv "$activate" "$deps/activate"
[[ -e $deps/route ]] || echo "$route" > "$deps/route"

for group in build "$@"; do
  "setup_$group"
done
