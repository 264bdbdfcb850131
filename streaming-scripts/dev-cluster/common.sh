# shellcheck shell=bash
# Shared by dev-cluster.sh, the supervisor and the Hadoop commands. They set $state first:
#   hadoop/      HADOOP_HOME
#   data/        HDFS's blocks and YARN's working folders
#   logs/        one log for each daemon
#   run/         what the supervisor says about itself; it counts only while alive.lock is held

hadoop_home=${state:?}/hadoop

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

is_alive() {
    [[ -e $state/alive.lock ]] && ! flock --shared --nonblock "$state/alive.lock" true
}

# Replaces this process, so the command keeps its process id, folder and signals.
exec_inside() {
    [[ $(readlink /proc/self/ns/net) == "$(<"$state/run/network")" ]] && exec "$@"
    local enter=(nsenter --target "$(<"$state/run/pid")" --net --uts)
    ((EUID == 0)) || enter+=(--user --preserve-credentials)
    exec "${enter[@]}" -- "$@"
}

find_java_home() {
    local java=${JAVA_HOME:+$JAVA_HOME/bin/}java
    java=$(command -v "$java") || fail "java not found: install JDK 25, or set JAVA_HOME"
    java=$(readlink -f "$java")
    echo "${java%/bin/java}"
}

# shellcheck disable=SC2034 # Used by the scripts that source this one.
{
    jars="$hadoop_home/share/hadoop/common/lib/*"
    java_options=(--add-opens=java.base/java.lang=ALL-UNNAMED -Djava.net.preferIPv4Stack=true
        -XX:+UseSerialGC -XX:-UsePerfData
        # Without these, every Hadoop command starts with eight lines of warnings.
        --enable-native-access=ALL-UNNAMED --sun-misc-unsafe-memory-access=allow)
}
