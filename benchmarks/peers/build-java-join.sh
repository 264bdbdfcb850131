#!/usr/bin/env bash
# Usage: build-java-join.sh JAR
set -euo pipefail

classes=$(mktemp -d)
trap 'rm -rf "$classes"' EXIT
javac --release 25 -proc:none -cp "$(hadoop classpath)" -d "$classes" "$(dirname "${BASH_SOURCE[0]}")/JavaJoin.java"
jar --create --file "$1" -C "$classes" .
