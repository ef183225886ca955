//! Whether every thread of a device is asleep, by the kernel's own account.
//!
//! One look at each thread proves nothing, since a thread can wake one that was already looked at.
//! So [`Census::take`] notes how often each sleeper has had a CPU, and [`Census::still_holds`] finds
//! each still asleep with the same count. Then all of them slept all the time in between.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};

use rustix::process::Pid;

use crate::layout::Shared;
use crate::tasks;
use crate::thread::Thread;

pub(crate) struct Census {
    root: Pid,
    threads: BTreeMap<i32, Thread>,
    /// The thread that was last found awake, and most likely still is.
    awake: Option<i32>,
}

/// Whether this kernel keeps the files that a census needs.
pub(crate) fn is_possible() -> bool {
    let turns = fs::read_to_string("/proc/thread-self/schedstat");
    turns.is_ok_and(|it| !it.ends_with(" 0\n")) && File::open("/proc/thread-self/children").is_ok()
}

impl Census {
    pub(crate) fn new(root: Pid) -> Self {
        Self { root, threads: BTreeMap::new(), awake: None }
    }

    /// Whether each thread was asleep when looked at, and no other was found.
    pub(crate) fn take(&mut self, shared: &Shared) -> io::Result<bool> {
        let suspect = self.awake.and_then(|id| self.threads.get(&id));
        if suspect.is_some_and(|thread| thread.is_awake().unwrap_or(false)) {
            return Ok(false);
        }
        for _ in 0..2 {
            match self.look(shared) {
                Ok(Some(asleep)) => return Ok(asleep),
                Err(error) if !has_gone(&error) => return Err(error),
                _ => self.enrol()?,
            }
        }
        Ok(false)
    }

    pub(crate) fn still_holds(&self) -> bool {
        self.threads.values().all(Thread::has_slept_on)
    }

    /// `None` if the list of threads is out of date.
    fn look(&mut self, shared: &Shared) -> io::Result<Option<bool>> {
        for (&id, thread) in &mut self.threads {
            if !thread.look(shared)? {
                self.awake = Some(id);
                return Ok(Some(false));
            }
        }
        self.awake = None;
        let Some(root) = self.threads.get(&self.root.as_raw_pid()) else { return Ok(None) };
        for thread in self.threads.values().filter(|it| it.has_run) {
            let known = self.threads.values().filter(|it| it.process == thread.process).count();
            if thread.process_size()? != known {
                return Ok(None);
            }
        }
        // The root comes last, as it adopts the children of a process that ends meanwhile.
        for thread in self.threads.values().filter(|it| it.id != self.root).chain([root]) {
            if thread.children()?.iter().any(|it| !self.threads.contains_key(&it.as_raw_pid())) {
                return Ok(None);
            }
        }
        self.threads.values_mut().for_each(|thread| thread.has_run = false);
        Ok(Some(true))
    }

    /// Brings the list of threads up to date.
    pub(crate) fn enrol(&mut self) -> io::Result<()> {
        let mut known = std::mem::take(&mut self.threads);
        for (process, id) in tasks::tree(self.root) {
            let thread =
                known.remove(&id.as_raw_pid()).map_or_else(|| Thread::open(process, id), Ok);
            match thread {
                Ok(thread) => drop(self.threads.insert(id.as_raw_pid(), thread)),
                Err(error) if has_gone(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub(crate) fn thread(&self, id: i32) -> Option<&Thread> {
        self.threads.get(&id)
    }

    /// The device's own processes, without their keeper.
    pub(crate) fn processes(&self) -> impl Iterator<Item = Pid> {
        let leaders = self.threads.values().filter(|it| it.id == it.process);
        leaders.map(|it| it.id).filter(|&id| id != self.root)
    }

    /// The device's own threads.
    pub(crate) fn threads_mut(&mut self) -> impl Iterator<Item = &mut Thread> {
        self.threads.values_mut().filter(|it| it.id != self.root)
    }

    /// The name of the thread that kept the last census from succeeding.
    pub(crate) fn culprit(&self) -> Option<String> {
        let name = fs::read_to_string(format!("/proc/{}/comm", self.awake?)).ok()?;
        Some(name.trim_end().replace(char::is_control, " "))
    }
}

fn has_gone(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound || error.raw_os_error() == Some(libc::ESRCH)
}
