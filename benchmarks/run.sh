#!/usr/bin/env bash
# The whole benchmark: installs the peers, builds, generates data, times and checks.
# See `benchmarks/run.sh --help` and benchmarks/README.md.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
project=$(dirname "$here")
cache=$(realpath -m -- "${MRJOIN_BENCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/mrjoin-bench}")
target=${CARGO_TARGET_DIR:-$project/target}
cluster=$project/streaming-scripts/dev-cluster.sh

bin='' peers=yes timing=yes previous=''
for word in "$@"; do
    case $word in
        --bin=*) bin=${word#*=} ;;
        --no-peers) peers='' ;;
        -h | --help | --list | --report | --chart | --chart=*) timing='' ;;
        *) [[ $previous != --bin ]] || bin=$word ;;
    esac
    previous=$word
done

build() { cargo build --locked --manifest-path "$project/Cargo.toml" "$@"; }

# The driver is never timed, so it takes the slow release profile only to share a build.
profile=release
[[ -z $bin || $bin -ef $target/release ]] || profile=profiling
build --profile "$profile" --example bench
driver=("$target/$profile/examples/bench" --cache "$cache")
[[ $timing ]] || exec "${driver[@]}" "$@"
cases=$("${driver[@]}" --list "$@")

for tool in time mawk zstd; do
    type -P "$tool" >/dev/null || { echo "run.sh: install the package $tool" >&2; exit 1; }
done
if [[ -z $bin ]]; then
    build --release --bins
    bin=$target/release
fi
[[ -x $bin/mrjoin ]] || { echo "run.sh: $bin has no mrjoin" >&2; exit 1; }

mkdir -p "$cache"
# One of the peers' packages generates TPC-H.
if [[ $peers || $cases == *tpch* ]] && ! cmp -s "$here/peers/requirements.txt" "$cache/venv/requirements.txt"; then
    python3 -m venv "$cache/venv"
    "$cache/venv/bin/pip" install --quiet --requirement "$here/peers/requirements.txt" >&2
    cp "$here/peers/requirements.txt" "$cache/venv"
fi

started_cluster='' output='' spills=''
finish() {
    rm -rf "$output" "$spills"
    [[ -z $started_cluster ]] || "$cluster" stop
}
trap finish EXIT
output=$(mktemp -d "${MRJOIN_BENCH_TMPFS:-/dev/shm}/mrjoin-bench.XXXXXX")
spills=$(mktemp -d "$cache/spills.XXXXXX")

launch=()
if grep -q ^hadoop <<<"$cases"; then
    if ! "$cluster" status &>/dev/null; then
        started_cluster=yes
        "$cluster" start
    fi
    launch=("$cluster" run)
elif [[ $peers ]] && grep -q ^harness/ <<<"$cases"; then
    "$cluster" fetch
    eval "$("$cluster" env)"
fi

unset PYTHONUNBUFFERED
PATH=$(realpath "$bin"):$project/streaming-scripts:$here/peers:$cache/venv/bin:$PATH
export LC_ALL=C TMPDIR=$spills
"${launch[@]}" "${driver[@]}" --scratch "$output" "$@"
