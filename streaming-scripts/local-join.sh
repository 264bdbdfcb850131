#!/usr/bin/env bash
# The join as a shell pipe, with `sort` as the shuffle.
set -eo pipefail

usage() {
    cat <<'END'
Usage: local-join.sh STATIONS RECORDS [--pack[=N]] [--rejects FILE] [--job FILE | FLAG...]

Runs  { station-mapper < STATIONS; record-mapper < RECORDS; } | LC_ALL=C sort | join-reducer

  --pack[=N]       sort buckets of rows, not rows: much faster; in key order only on request
  --rejects FILE   both mappers append the rows that --max-bad-rows allows to this file
  --job FILE       a job file from `mrjoin job`
  FLAG...          layout and join flags, from which `mrjoin job` makes that file
END
}

scripts=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
# shellcheck source=streaming-scripts/common.sh
source "$scripts/common.sh"

case ${1-} in -h | --help) usage; exit ;; esac
(($# >= 2)) || bad_usage "give two files"
stations=$1 records=$2
shift 2

pack=() rejects=() job=() flags=()
while (($#)); do
    case $1 in
        --pack | --pack=*) pack=("$1") ;;
        --job=*) job=("$1") ;;
        --job) (($# > 1)) || bad_usage "--job needs a file"; job=("--job=$2"); shift ;;
        --rejects=*) rejects=("$1") ;;
        --rejects) (($# > 1)) || bad_usage "--rejects needs a file"; rejects=("--rejects=$2"); shift ;;
        *) flags+=("$1") ;;
    esac
    shift
done

require_commands station-mapper record-mapper join-reducer
for input in "$stations" "$records"; do
    [[ -r $input && ! -d $input ]] || fail "$(quoted "$input") is not a readable file"
    # Each mapper checks only its own input, so the first could append to the second's.
    [[ ! ${rejects[0]#--rejects=} -ef $input ]] || fail "--rejects is the input $(quoted "$input")"
done

if ((${#flags[@]})); then
    ((${#job[@]} == 0)) || bad_usage "give --job or flags, not both"
    # `mrjoin job` reads the start of each input, which a pipe would then have lost.
    [[ -f $stations && -f $records ]] || fail "flags need regular files: for a pipe, use --job"
    make_scratch
    mrjoin job "${flags[@]}" -- "$stations" "$records" >"$scratch/job.json"
    job=("--job=$scratch/job.json")
fi

map_both() {
    station-mapper "${pack[@]}" "${rejects[@]}" "${job[@]}" <"$stations" &&
        record-mapper "${pack[@]}" "${rejects[@]}" "${job[@]}" <"$records"
}

map_both | LC_ALL=C sort | join-reducer "${job[@]}" || {
    # `| head` ends the reducer quietly, and then sort by SIGPIPE. That is no failure.
    [[ ${PIPESTATUS[*]} == "0 141 0" ]]
}
