# shellcheck shell=bash
# Finds or fetches a conda client and keeps one environment per environment file. Sourced by ./dev.

cache_dir=${STEPSCOPE_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/stepscope}
micromamba_version=2.9.0-0
micromamba_releases=${STEPSCOPE_MICROMAMBA_RELEASES:-https://github.com/mamba-org/micromamba-releases/releases/download}

say() { printf 'dev: %s\n' "$*" >&2; }

die() {
  say "$*"
  exit 2
}

download() {
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --connect-timeout 20 --output "$2" "$1"
  elif command -v wget >/dev/null; then
    wget --quiet --timeout 20 --tries 2 --output-document "$2" "$1"
  else
    say "neither curl nor wget is installed"
    return 1
  fi
}

fetch_micromamba() {
  local target=$1 url=$micromamba_releases/$micromamba_version/micromamba-linux-64
  local partial=$target.$$ published actual problem=
  say "downloading micromamba $micromamba_version"
  mkdir -p "$(dirname "$target")"
  if download "$url" "$partial" && download "$url.sha256" "$partial.sha256"; then
    published=$(awk '{ print $1; exit }' "$partial.sha256")
    actual=$(sha256sum <"$partial" | cut -d ' ' -f 1)
    [[ $published == "$actual" ]] || problem="$url does not match its published checksum"
  else
    problem="could not download $url"
  fi
  [[ -n $problem ]] || { chmod +x "$partial" && mv "$partial" "$target"; }
  rm -f "$partial" "$partial.sha256"
  [[ -z $problem ]] || die "$problem.
Install micromamba, mamba or conda, put it on PATH and run this again:
https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
}

conda_client() {
  local name fetched=$cache_dir/bin/micromamba-$micromamba_version/micromamba
  for name in micromamba mamba conda; do
    type -P "$name" && return
  done
  [[ -x $fetched ]] || fetch_micromamba "$fetched"
  echo "$fetched"
}

install_environment() {
  local file=$1 prefix=$2 client
  [[ $(uname -sm) == "Linux x86_64" ]] ||
    die "the pinned packages are for x86-64 Linux; docs/developing/README.md says how to build with plain CMake"
  client=$(conda_client)
  say "installing $(basename "$file") into $prefix"
  rm -rf "$prefix" # An install that was interrupted.
  if [[ $(basename "$client") == micromamba ]]; then
    MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$cache_dir/mamba} \
      "$client" create --yes --prefix "$prefix" --file "$file"
  else
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
      "$client" env create --prefix "$prefix" --file "$file"
  fi >"$prefix.log" 2>&1 || {
    tail -n 20 "$prefix.log" >&2
    die "could not install $file; the whole log is $prefix.log"
  }
  touch "$prefix/.installed"
}

# Prints the prefix of the environment for a file, installing it first if need be. The prefix is
# named after the file's content, so checkouts with different pins never disturb each other.
environment() {
  local file=$1 digest prefix
  digest=$(sed 's/ *#.*//; /^$/d' "$file" | sha256sum | cut -c 1-12)
  prefix=$cache_dir/envs/$(basename "$file" .yml)-$digest
  mkdir -p "$cache_dir/envs"
  (
    flock 9
    [[ -f $prefix/.installed ]] || install_environment "$file" "$prefix"
  ) 9>"$prefix.lock"
  echo "$prefix"
}
