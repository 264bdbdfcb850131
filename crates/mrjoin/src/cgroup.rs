//! The memory limit of this process's control group, as systemd, Slurm, YARN and containers set it.

use std::fs;
use std::path::{Path, PathBuf};

/// The lowest limit on this process's group or on any above it, under cgroup v1 or v2.
pub fn memory_limit() -> Option<u64> {
    let read = |path| fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    lowest_limit(&read("/proc/self/cgroup")?, &read("/proc/self/mountinfo")?)
}

fn lowest_limit(groups: &str, mounts: &str) -> Option<u64> {
    let mut limits = Vec::new();
    for mount in mounts.lines().filter_map(Mount::parse) {
        let Some(group) = mount.own_group(groups) else { continue };
        // A container's mount may start below the top of the hierarchy.
        let Ok(below) = Path::new(group).strip_prefix(&mount.root) else { continue };
        let read = |level: &Path, name| {
            fs::read_to_string(mount.point.join(level).join(name)).unwrap_or_default()
        };
        if mount.is_v2 {
            for level in below.ancestors() {
                // Above `memory.high` a process is not killed, but it is all but stopped.
                limits.extend([read(level, "memory.max"), read(level, "memory.high")]);
            }
        } else {
            limits.extend(below.ancestors().map(|level| read(level, "memory.limit_in_bytes")));
            // This also covers the groups above the mount's root.
            let stat = read(below, "memory.stat");
            let inherited =
                stat.lines().find_map(|it| it.strip_prefix("hierarchical_memory_limit"));
            limits.extend(inherited.map(String::from));
        }
    }
    // Where there is no limit, v2 has the word `max` and v1 a number beyond any machine's memory.
    limits.iter().filter_map(|text| text.trim().parse().ok()).min()
}

/// A mounted hierarchy that can limit memory.
struct Mount {
    /// The group that is at the top of the mount.
    root: PathBuf,
    point: PathBuf,
    is_v2: bool,
}

impl Mount {
    /// From `ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS`; see proc_pid_mountinfo(5).
    fn parse(line: &str) -> Option<Self> {
        let (mount, file_system) = line.split_once(" - ")?;
        let is_v2 = match file_system.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => true,
            ["cgroup", _, options] if lists_memory(options) => false,
            _ => return None,
        };
        let unescape = |path: &str| path.replace("\\040", " ").replace("\\134", "\\").into();
        let mut paths = mount.split(' ').skip(3).map(unescape);
        Some(Self { root: paths.next()?, point: paths.next()?, is_v2 })
    }

    /// From lines of `ID:CONTROLLERS:PATH`, in which v2 has no controllers.
    fn own_group<'a>(&self, groups: &'a str) -> Option<&'a str> {
        groups.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let is_own =
                if self.is_v2 { controllers.is_empty() } else { lists_memory(controllers) };
            is_own.then_some(path)
        })
    }
}

fn lists_memory(controllers: &str) -> bool {
    controllers.split(',').any(|name| name == "memory")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `mount` is a line of mountinfo, with `@` for the folder that holds `files`.
    fn limit(groups: &str, mount: &str, files: &[(&str, &str)]) -> Option<u64> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        let mount = mount.replace('@', folder.path().to_str().unwrap());
        lowest_limit(groups, &format!("22 1 8:1 / / rw - ext4 /dev/sda1 rw\n{mount}\n"))
    }

    #[test]
    fn v2_gives_the_lowest_limit_on_the_way_to_the_top() {
        let mount = "30 22 0:26 / @ rw shared:4 - cgroup2 cgroup2 rw,nsdelegate";
        let files = [
            ("slurm/memory.max", "9000"),
            ("slurm/job/memory.max", "5000"),
            ("slurm/job/step/memory.max", "max"),
            ("slurm/other/memory.max", "max"),
            ("slurm/other/memory.high", "100"),
            ("free/memory.max", "max"),
        ];
        assert_eq!(limit("0::/slurm/job/step\n", mount, &files), Some(5000));
        assert_eq!(limit("0::/slurm/other\n", mount, &files), Some(100));
        assert_eq!(limit("0::/free\n", mount, &files), None);
    }

    #[test]
    fn v1_follows_the_memory_controller() {
        let mount = "40 36 0:36 / @ rw - cgroup cgroup rw,memory";
        let files = [
            ("yarn/memory.limit_in_bytes", "7000"),
            ("yarn/c:1/memory.limit_in_bytes", "9223372036854771712"),
            ("cpu/memory.limit_in_bytes", "1"),
        ];
        assert_eq!(limit("5:cpu:/cpu\n4:memory:/yarn/c:1\n0::/cpu\n", mount, &files), Some(7000));
    }

    #[test]
    fn a_container_sees_its_own_group_at_the_top_of_the_mount() {
        let mount = "40 36 0:36 /docker/a1 @ ro - cgroup cgroup rw,memory";
        let files = [
            ("memory.limit_in_bytes", "8000"),
            ("inner/memory.stat", "cache 1\nhierarchical_memory_limit 6000"),
        ];
        assert_eq!(limit("4:memory:/docker/a1\n", mount, &files), Some(8000));
        assert_eq!(limit("4:memory:/docker/a1/inner\n", mount, &files), Some(6000));
    }
}
