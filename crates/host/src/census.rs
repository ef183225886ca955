//! Whether every thread of a device is asleep, by the kernel's own account.
//!
//! One look at each thread proves nothing, since a thread can wake one that was already looked at.
//! So [`Census::take`] notes how often each sleeper has had a CPU, and [`Census::still_holds`] finds
//! each still asleep with the same count. Then all of them slept all the time in between.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

use rustix::process::Pid;

use crate::syscall::{self, Wait};
use crate::tasks;

pub(crate) struct Census {
    root: Pid,
    threads: BTreeMap<i32, Thread>,
    /// The thread that was last found awake, and most likely still is.
    awake: Option<i32>,
}

pub(crate) struct Thread {
    pub(crate) process: Pid,
    pub(crate) id: Pid,
    /// What it waits for, if it has fallen asleep since this was last taken.
    pub(crate) new_wait: Option<Wait>,
    stat: File,
    schedstat: File,
    children: File,
    /// Some hosts and some programs forbid reading it.
    syscall: Option<File>,
    /// Its `schedstat` when it was last found asleep.
    turns: String,
    /// It may have started threads that are not on the list.
    has_run: bool,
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
    pub(crate) fn take(&mut self) -> io::Result<bool> {
        let suspect = self.awake.and_then(|id| self.threads.get(&id));
        if suspect.is_some_and(|thread| matches!(thread.status(), Ok((false, _)))) {
            return Ok(false);
        }
        for _ in 0..2 {
            match self.look() {
                Ok(Some(asleep)) => return Ok(asleep),
                Err(error) if !has_gone(&error) => return Err(error),
                _ => self.enrol()?,
            }
        }
        Ok(false)
    }

    pub(crate) fn still_holds(&self) -> bool {
        self.threads.values().all(|thread| thread.has_slept_on().unwrap_or(false))
    }

    /// `None` if the list of threads is out of date.
    fn look(&mut self) -> io::Result<Option<bool>> {
        for (&id, thread) in &mut self.threads {
            if !thread.look()? {
                self.awake = Some(id);
                return Ok(Some(false));
            }
        }
        self.awake = None;
        let Some(root) = self.threads.get(&self.root.as_raw_pid()) else { return Ok(None) };
        for thread in self.threads.values().filter(|it| it.has_run) {
            let known = self.threads.values().filter(|it| it.process == thread.process).count();
            if thread.status()?.1 != known {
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

impl Thread {
    fn open(process: Pid, id: Pid) -> io::Result<Self> {
        let open = |name| File::open(format!("/proc/{process}/task/{id}/{name}"));
        Ok(Self {
            process,
            id,
            new_wait: None,
            stat: open("stat")?,
            schedstat: open("schedstat")?,
            children: open("children")?,
            syscall: open("syscall").ok(),
            turns: String::new(),
            has_run: true,
        })
    }

    /// Whether it is asleep.
    fn look(&mut self) -> io::Result<bool> {
        let turns = read(&self.schedstat)?;
        if !self.status()?.0 {
            return Ok(false);
        } else if turns != self.turns {
            let Some(wait @ (Wait::Timed | Wait::Untimed)) = self.wait() else { return Ok(false) };
            (self.turns, self.has_run, self.new_wait) = (turns, true, Some(wait));
        }
        Ok(true)
    }

    /// Only `stat` shows a wake-up at once: `syscall` misses one that is on its way to another CPU.
    fn has_slept_on(&self) -> io::Result<bool> {
        Ok(self.status()?.0 && read(&self.schedstat)? == self.turns)
    }

    /// `stat` calls a thread asleep from when it prepares to sleep, though it may be preempted there
    /// and then find that it need not. `syscall` answers only once it has left the run queue.
    fn wait(&self) -> Option<Wait> {
        match self.syscall.as_ref().map(read) {
            Some(Ok(line)) => syscall::parse(&line),
            _ => Some(Wait::Untimed),
        }
    }

    /// Whether it waits for something other than a disk, and how many threads its process has.
    fn status(&self) -> io::Result<(bool, usize)> {
        let line = read(&self.stat)?;
        let mut fields = line.rsplit(')').next().unwrap_or_default().split_ascii_whitespace();
        let asleep = matches!(fields.next(), Some("S" | "T" | "Z"));
        Ok((asleep, fields.nth(16).and_then(|it| it.parse().ok()).unwrap_or(0)))
    }

    fn children(&self) -> io::Result<Vec<Pid>> {
        Ok(tasks::parse_pids(read(&self.children)?.as_bytes()).collect())
    }
}

fn read(file: &File) -> io::Result<String> {
    let (mut text, mut buffer) = (Vec::new(), [0; 1024]);
    loop {
        let length = file.read_at(&mut buffer, text.len() as u64)?;
        text.extend(&buffer[..length]);
        if length < buffer.len() {
            return Ok(String::from_utf8_lossy(&text).into_owned());
        }
    }
}

fn has_gone(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound || error.raw_os_error() == Some(libc::ESRCH)
}
