#!/usr/bin/env bash
# HDFS and YARN on this machine, from Maven jars. The cluster has no logins, so it lives in a
# network namespace that has only loopback. See docs/development-cluster.md.
set -euo pipefail

usage() {
    cat <<'END'
Usage: dev-cluster.sh COMMAND

  start            start HDFS and YARN, with an empty file system
  stop             end the cluster and delete its files
  status           exit 0 if the whole cluster is up
  run CMD...       run CMD where it can reach the cluster, with Hadoop on PATH
  env              print the exports that put hadoop, hdfs, mapred and yarn on PATH
  fetch            only install the jars and commands, for Hadoop's local runner
  stop-datanode    kill the DataNode, as a crash would
  start-datanode   bring the DataNode back, with its blocks

Everything is kept in $MRJOIN_CLUSTER_DIR (default: ~/.cache/mrjoin/dev-cluster).
END
}

sources=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/dev-cluster
state=$(realpath -m -- "${MRJOIN_CLUSTER_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/mrjoin/dev-cluster}")
# shellcheck source=streaming-scripts/dev-cluster/common.sh
source "$sources/common.sh"

readonly START_SECONDS=300

# Makes the state folder and takes its lock, on descriptor 9, until this script ends.
claim_state() {
    # YARN puts these paths, unquoted, into class paths and shell scripts.
    [[ $state =~ ^[A-Za-z0-9_./+-]+$ ]] ||
        fail "YARN cannot work in ${state@Q}: set MRJOIN_CLUSTER_DIR to a path of letters, digits and _./+-"
    mkdir -p "$state"
    [[ -O $state ]] || fail "$state belongs to another user: set MRJOIN_CLUSTER_DIR"
    [[ -e $state/control.lock || -z $(ls -A "$state") ]] ||
        fail "$state holds other files: set MRJOIN_CLUSTER_DIR to a new or empty folder"
    chmod 700 "$state"
    exec 9>>"$state/control.lock"
    flock 9
}

fetch_jars() {
    cmp -s "$sources/pom.xml" "$hadoop_home/pom.xml" && return
    command -v mvn >/dev/null || fail "mvn not found: install Maven 3.10 and JDK 25"
    echo "Fetching Hadoop's jars (90 MB)" >&2
    local share=$hadoop_home/share/hadoop
    rm -rf "$hadoop_home"
    mvn --batch-mode --quiet --file "$sources/pom.xml" dependency:copy-dependencies \
        -DincludeScope=runtime -DoutputDirectory="$share/common/lib" >&2
    mkdir -p "$share/tools/lib"
    mv "$share"/common/lib/hadoop-streaming-*.jar "$share/tools/lib"
    # Last, so that an interrupted fetch is repeated.
    cp "$sources/pom.xml" "$hadoop_home"
}

# Writes each [section] of settings.ini as that file under etc/.
write_settings() {
    mkdir -p "$hadoop_home"/etc/{offline,hadoop/webapps/{hdfs,datanode,static}}
    cp "$sources/log4j.properties" "$hadoop_home/etc/hadoop"
    cp "$sources/log4j.properties" "$hadoop_home/etc/offline"
    awk -v etc="$hadoop_home/etc/" -v state="$state" -v home="$hadoop_home" '
        function finish() { if (file) print "</configuration>" > file }
        /^\[/ { finish(); file = etc substr($0, 2, length($0) - 2); print "<configuration>" > file }
        /^[a-z]/ {
            gsub(/@STATE@/, state); gsub(/@HOME@/, home); sub(/=/, "</name><value>")
            print "  <property><name>" $0 "</value></property>" > file
        }
        END { finish() }' "$sources/settings.ini"
}

install_hadoop() {
    fetch_jars
    write_settings
    # Copies, so that the cluster outlives the checkout that started it.
    install -D -t "$hadoop_home/libexec" "$sources/common.sh" "$sources/supervise.sh"
    install -D "$sources/hadoop.sh" "$hadoop_home/bin/hadoop"
    local name
    for name in hdfs mapred yarn; do ln -sf hadoop "$hadoop_home/bin/$name"; done
}

# Waits until a daemon's log holds a phrase, or gives up with the end of every log.
await_log() {
    local daemon=$1 phrase=$2 deadline=$((SECONDS + START_SECONDS))
    until grep -qs "$phrase" "$state/logs/$daemon.log"; do
        if ! is_alive || ((SECONDS > deadline)); then
            tail -n 8 "$state"/logs/*.log >&2
            halt
            fail "the $daemon did not start; the logs are in $state/logs"
        fi
        sleep 0.2
    done
}

await_datanode() { await_log datanode 'Successfully sent block report'; }

launch_supervisor() {
    local isolate=(unshare --net --uts --mount --propagation slave --pid --kill-child)
    ((EUID == 0)) || isolate+=(--user --map-current-user --keep-caps)
    "${isolate[@]}" true ||
        fail "cannot make a private network, and the cluster has no logins: run as root, or allow user namespaces"
    local java_home
    java_home=$(find_java_home)
    # The supervisor inherits this lock, and the kernel frees it however the supervisor ends.
    (
        flock 8
        cd "$state"
        umask 022
        setsid --fork env -i HOME="$HOME" LANG=C.UTF-8 JAVA_HOME="$java_home" \
            PATH="/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin" \
            "${isolate[@]}" "$hadoop_home/libexec/supervise.sh"
    ) 8>>"$state/alive.lock" 9>&- </dev/null &>"$state/logs/supervisor.log"
}

# Killing the first process of a PID namespace ends every daemon and task in it.
halt() {
    if is_alive; then
        kill -KILL "$(<"$state/run/pid")"
        flock --wait 60 "$state/alive.lock" true || fail "the cluster did not end"
    fi
    rm -rf "$state/run" "$state/data"
}

start() {
    if is_ready; then
        start_datanode
        echo "The cluster is already running" >&2
        return
    fi
    halt
    install_hadoop
    rm -rf "$state/logs"
    mkdir "$state"/{run,data,logs}
    launch_supervisor
    await_datanode
    await_log resourcemanager 'Node Transitioned from NEW to RUNNING'
    await_log historyserver 'HistoryClientService: Instantiated'
    HADOOP_CONF_DIR='' "$hadoop_home/bin/hadoop" fs -mkdir -p /tmp "/user/$(id -un)"
    touch "$state/run/ready"
    echo "The cluster is running; logs are in $state/logs" >&2
}

is_ready() { is_alive && [[ -e $state/run/ready ]]; }

require_ready() { is_ready || fail "the cluster is not running: run dev-cluster.sh start"; }

stop_datanode() {
    kill -USR1 "$(<"$state/run/pid")"
    while is_alive && [[ -e $state/run/datanode ]]; do sleep 0.05; done
}

start_datanode() {
    [[ -e $state/run/datanode ]] && return
    mv -f "$state/logs/datanode.log"{,.old}
    kill -USR2 "$(<"$state/run/pid")"
    await_datanode
}

print_exports() {
    # shellcheck disable=SC2016 # $PATH is for the shell that reads this.
    printf 'export HADOOP_HOME=%q HADOOP_CONF_DIR=%q PATH=%q:"$PATH"\n' \
        "$hadoop_home" "$hadoop_home/etc/hadoop" "$hadoop_home/bin"
}

case "${1-}:$#" in
    start:1) claim_state; start ;;
    stop:1) claim_state; halt ;;
    fetch:1) claim_state; is_alive || install_hadoop ;;
    stop-datanode:1) require_ready; claim_state; stop_datanode ;;
    start-datanode:1) require_ready; claim_state; start_datanode ;;
    env:1) print_exports ;;
    status:1)
        require_ready
        [[ -e $state/run/datanode ]] || fail "the DataNode is down: run dev-cluster.sh start-datanode"
        echo "running"
        ;;
    run:1) usage >&2; exit 2 ;;
    run:*) require_ready; eval "$(print_exports)"; exec_inside "${@:2}" ;;
    -h:1 | --help:1) usage ;;
    *) usage >&2; exit 2 ;;
esac
