# HDFS and YARN from the official image, for trying mrjoin. See docs/development-cluster.md.
#
#   docker compose run --rm example    build the binaries, start the cluster, join the example
#   docker compose down --volumes      remove it all
#
# The cluster has no logins, so its ports are published on loopback only.
name: mrjoin

# The image turns each FILE.XML_name variable into a setting in that file.
x-settings: &settings
  HADOOP_HOME: /opt/hadoop
  LANG: en_US.UTF-8
  CORE-SITE.XML_fs.defaultFS: hdfs://namenode:8020
  HDFS-SITE.XML_dfs.replication: "1"
  HDFS-SITE.XML_dfs.namenode.name.dir: &name-dir /tmp/hdfs/name
  YARN-SITE.XML_yarn.resourcemanager.hostname: resourcemanager
  YARN-SITE.XML_yarn.log-aggregation-enable: "true"
  YARN-SITE.XML_yarn.nodemanager.aux-services: mapreduce_shuffle
  YARN-SITE.XML_yarn.nodemanager.resource.memory-mb: "4096"
  YARN-SITE.XML_yarn.nodemanager.vmem-check-enabled: "false"
  MAPRED-SITE.XML_mapreduce.framework.name: yarn
  MAPRED-SITE.XML_yarn.app.mapreduce.am.env: HADOOP_MAPRED_HOME=/opt/hadoop
  MAPRED-SITE.XML_mapreduce.map.env: HADOOP_MAPRED_HOME=/opt/hadoop
  MAPRED-SITE.XML_mapreduce.reduce.env: HADOOP_MAPRED_HOME=/opt/hadoop
  CAPACITY-SCHEDULER.XML_yarn.scheduler.capacity.root.queues: default
  CAPACITY-SCHEDULER.XML_yarn.scheduler.capacity.root.default.capacity: "100"
  CAPACITY-SCHEDULER.XML_yarn.scheduler.capacity.maximum-am-resource-percent: "0.5"

x-hadoop: &hadoop
  image: apache/hadoop:3.4.1
  platform: linux/amd64
  environment: *settings

x-polling: &polling
  interval: 10s
  timeout: 30s
  retries: 30

services:
  namenode:
    <<: *hadoop
    hostname: namenode
    command: [hdfs, namenode]
    environment:
      <<: *settings
      # The image formats HDFS when this folder is missing.
      ENSURE_NAMENODE_DIR: *name-dir
    ports: ["127.0.0.1:9870:9870"]

  datanode:
    <<: *hadoop
    command: [hdfs, datanode]
    depends_on: [namenode]
    healthcheck:
      <<: *polling
      test: hdfs dfsadmin -report -live | grep -q 'Live datanodes (1)' && hdfs dfsadmin -safemode get | grep -q OFF

  resourcemanager:
    <<: *hadoop
    hostname: resourcemanager
    command: [yarn, resourcemanager]
    ports: ["127.0.0.1:8088:8088"]

  nodemanager:
    <<: *hadoop
    command: [yarn, nodemanager]
    depends_on: [resourcemanager]
    healthcheck:
      <<: *polling
      test: yarn node -list | grep -q RUNNING

  # The Hadoop image's C library is older than an ordinary build needs.
  binaries:
    image: rust:1.100
    platform: linux/amd64
    profiles: [example]
    command: [/mrjoin/streaming-scripts/build-static.sh, /build/bin]
    environment:
      CARGO_HOME: /build/cargo
      CARGO_TARGET_DIR: /build/target
    volumes: [".:/mrjoin:ro", "build:/build"]

  example:
    <<: *hadoop
    profiles: [example]
    command: [bash, -c, "PATH=/build/bin:$$PATH /mrjoin/streaming-scripts/run-example.sh"]
    volumes: [".:/mrjoin:ro", "build:/build:ro"]
    depends_on:
      binaries: { condition: service_completed_successfully }
      datanode: { condition: service_healthy }
      nodemanager: { condition: service_healthy }

volumes:
  build:
