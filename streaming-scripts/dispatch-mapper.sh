#!/usr/bin/env bash
# A Streaming job has one mapper command. This one runs station-mapper or record-mapper, by which
# of the job's -input paths the task's file came from:
#
#   -input STATIONS -input RECORDS -mapper 'dispatch-mapper.sh stations,records [MAPPER_FLAG...]'
#
# The first argument has one word for each input, in order: stations, records or both.
# It runs alone on cluster nodes, which may have bash 4.2.
set -eo pipefail

# Paths are quoted, so that a file's name cannot forge a `reporter:` line.
fail() {
    # shellcheck disable=SC2059 # The formats are this script's own.
    printf "dispatch-mapper.sh: $1\n" "${@:2}" >&2
    exit 1
}

# Sets $regex to the equivalent of a Hadoop glob.
translate_glob() {
    local glob=$1 char braces=0 in_set='' at
    regex=''
    for ((at = 0; at < ${#glob}; at++)); do
        char=${glob:at:1}
        if [[ $in_set ]]; then
            [[ $char == ']' ]] && in_set=''
            [[ $char == '!' && ${glob:at-1:1} == '[' ]] && char='^'
            regex+=$char
            continue
        fi
        case $char in
            '*') regex+='[^/]*'; continue ;;
            '?') regex+='[^/]'; continue ;;
            '[') regex+='[' in_set=yes; continue ;;
            '{') regex+='(' braces=$((braces + 1)); continue ;;
            '}') ((braces)) && { regex+=')' braces=$((braces - 1)); continue; } ;;
            ',') ((braces)) && { regex+='|'; continue; } ;;
            \\) at=$((at + 1)) char=${glob:at:1} ;;
        esac
        case $char in
            [\\.^\$+\(\)\|\{\[*?]) regex+=\\$char ;;
            *) regex+=$char ;;
        esac
    done
}

# Whether Hadoop lists $file for an input, which names the file or a folder above it.
is_listed_by() {
    local input=$1 path=$file depth=0 regex default=${fs_defaultFS:-}
    # Hadoop keeps hdfs:///a as hdfs:/a, and fills in the default host only as it lists the files.
    if [[ $input == "${default%%:*}":/[!/]* && $default == *://[!/]* ]]; then
        input=${default%/}${input#*:}
    fi
    translate_glob "${input%/}"
    while [[ $path == */* ]]; do
        [[ ${path##*/} == [_.]* ]] && return 1
        [[ $path =~ ^$regex$ ]] && return 0
        ((depth++ == 0)) || [[ ${mapreduce_input_fileinputformat_input_dir_recursive:-} == true ]] || return 1
        path=${path%/*}
    done
    return 1
}

# Hadoop links shipped files into the working folder. Otherwise the node must have the command.
mapper() { if [[ -x $1 ]]; then echo "./$1"; else echo "$1"; fi; }

[[ ${1-} =~ ^((stations|records|both)(,|$))+$ ]] ||
    fail 'the first argument must give each input a side, as in stations,records'
IFS=, read -ra sides <<<"$1"
shift

file=${mapreduce_map_input_file:-}
[[ $file ]] || fail 'mapreduce_map_input_file is not set: run this as the -mapper of a Streaming job'
[[ ${mapred_input_format_class:-} != *Combine* ]] ||
    fail 'a combined split mixes files, and Hadoop names only the first: remove -inputformat'

# shellcheck disable=SC2162 # Hadoop escapes a comma or backslash in this list with a backslash.
IFS=, read -d '' -a inputs < <(printf '%s\0' "${mapreduce_input_fileinputformat_inputdir:-}")
((${#inputs[@]} == ${#sides[@]})) ||
    fail 'the job has %d input paths but %d sides: name one side for each' "${#inputs[@]}" "${#sides[@]}"

found=()
for index in "${!inputs[@]}"; do
    if is_listed_by "${inputs[index]}"; then found+=("$index"); fi
done
((${#found[@]} > 0)) || fail '%q is under neither the stations nor the records' "$file"
# If two inputs list the file, two tasks get the same split, and neither can tell which side it has.
((${#found[@]} == 1)) ||
    fail 'Hadoop would read %q twice, for %q and for %q: give it once, with the side "both"' \
        "$file" "${inputs[found[0]]}" "${inputs[found[1]]}"

case ${sides[found[0]]} in
    stations) exec "$(mapper station-mapper)" "$@" ;;
    records) exec "$(mapper record-mapper)" "$@" ;;
    both)
        # The two mappers run in turn, or their lines would mix. Their copy of stdin has no name,
        # so it cannot be left behind.
        copy=$(mktemp)
        # shellcheck disable=SC2094 # It is written to the end before it is read.
        exec 3>"$copy" 4<"$copy" 5<"$copy"
        rm "$copy"
        cat >&3
        "$(mapper station-mapper)" "$@" <&4
        exec "$(mapper record-mapper)" "$@" <&5
        ;;
esac
