#!/usr/bin/env bash
# Builds the release tarball and prints its path.
set -euo pipefail

usage() { echo "Usage: build-release.sh [FOLDER]   (default: dist in the checkout)"; }

scripts=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
# shellcheck source=streaming-scripts/common.sh
source "$scripts/common.sh"

case ${1-} in -h | --help) usage; exit ;; esac
(($# <= 1)) || bad_usage "too many arguments"
destination=$(realpath -m -- "${1:-$scripts/../dist}")
make_scratch
tree=$scratch/tree

"$scripts/build-static.sh" "$tree/bin" >/dev/null
mrjoin=$tree/bin/mrjoin
version=$("$mrjoin" --version)
name=mrjoin-${version##* }-$(uname -m)-linux

cp -R "$scripts"/../{README.md,CHANGELOG.md,CONTRIBUTING.md,LICENSE-APACHE,LICENSE-MIT} "$tree"
cp -R "$scripts"/../{docs,examples,streaming-scripts} "$tree"
# The docs link to these pages.
mkdir "$tree/benchmarks"
cp "$scripts"/../benchmarks/*.md "$tree/benchmarks"
# These need the sources.
rm "$tree"/streaming-scripts/build-{static,release}.sh

share=$tree/share
mkdir -p "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
"$mrjoin" man "$share/man/man1" >&2
"$mrjoin" completions bash >"$share/bash-completion/completions/mrjoin"
"$mrjoin" completions fish >"$share/fish/vendor_completions.d/mrjoin.fish"
# Each script covers all four commands, but a shell looks for a file of each command's own name.
for command in station-mapper record-mapper join-reducer; do
    ln -s mrjoin "$share/bash-completion/completions/$command"
    ln -s mrjoin.fish "$share/fish/vendor_completions.d/$command.fish"
done
"$mrjoin" completions zsh |
    (cd "$share/zsh/site-functions" && awk '/^#compdef / { file = "_" $2 } { print > file }')

mv "$tree" "$scratch/$name"
tar --create --gzip --file "$scratch/$name.tar.gz" --directory "$scratch" \
    --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go-w,a+rX "$name"
mkdir -p "$destination"
mv "$scratch/$name.tar.gz" "$destination"
echo "$destination/$name.tar.gz"
