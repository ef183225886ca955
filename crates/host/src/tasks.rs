//! The threads of a process tree, as /proc shows them.

use std::fs;
use std::path::PathBuf;

use rustix::process::Pid;

/// The ids in a `children` file. Each ends with a space, so one that was cut short is left out.
pub(crate) fn parse_pids(list: &[u8]) -> impl Iterator<Item = Pid> {
    list.split_inclusive(|&byte| byte == b' ')
        .filter_map(|word| str::from_utf8(word.strip_suffix(b" ")?).ok()?.parse().ok())
        .filter_map(Pid::from_raw)
}

/// The threads of a process. None, if it has gone.
pub(crate) fn threads(process: Pid) -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

/// Every thread of `root` and its descendants, as (process, thread).
pub(crate) fn tree(root: Pid) -> Vec<(Pid, Pid)> {
    let mut found = Vec::new();
    let mut unvisited = vec![root];
    while let Some(process) = unvisited.pop() {
        for thread in threads(process) {
            let children = fs::read(format!("/proc/{process}/task/{thread}/children"));
            unvisited.extend(parse_pids(&children.unwrap_or_default()));
            found.push((process, thread));
        }
    }
    found
}

/// The link to each file that a process has open.
pub(crate) fn descriptors(process: Pid) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}
