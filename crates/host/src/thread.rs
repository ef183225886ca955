//! One thread of a device, through its files in /proc.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustix::process::Pid;

use crate::layout::Shared;
use crate::syscall::{self, Wait};
use crate::{alarms, tasks};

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
    pub(crate) has_run: bool,
}

#[derive(PartialEq, Eq)]
enum State {
    /// Running, ready to, or waiting for a disk.
    Awake,
    Asleep,
    Ended,
}

impl Thread {
    pub(crate) fn open(process: Pid, id: Pid) -> io::Result<Self> {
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
    pub(crate) fn look(&mut self, shared: &Shared) -> io::Result<bool> {
        let turns = read(&self.schedstat)?;
        if self.is_awake()? {
            return Ok(false);
        } else if turns != self.turns {
            let wait = match self.wait() {
                None | Some(Wait::LookUp) => return Ok(false),
                // A timeout of zero is a timer too, and the kernel is about to end it.
                Some(Wait::Timed | Wait::Hidden) if self.is_timing_out(shared)? => {
                    return Ok(false);
                }
                Some(wait) => wait,
            };
            (self.turns, self.has_run, self.new_wait) = (turns, true, Some(wait));
        }
        Ok(true)
    }

    fn is_timing_out(&self, shared: &Shared) -> io::Result<bool> {
        Ok(alarms::has_expired(shared, self.id.as_raw_pid()) && self.status()?.0 != State::Ended)
    }

    /// Only `stat` shows a wake-up at once: `syscall` misses one that is on its way to another CPU.
    pub(crate) fn has_slept_on(&self) -> bool {
        matches!(self.is_awake(), Ok(false))
            && read(&self.schedstat).is_ok_and(|turns| turns == self.turns)
    }

    /// `stat` calls a thread asleep from when it prepares to sleep, though it may be preempted there
    /// and then find that it need not. `syscall` answers only once it has left the run queue.
    fn wait(&self) -> Option<Wait> {
        match self.syscall.as_ref().map(read) {
            Some(Ok(line)) => syscall::parse(&line),
            _ => Some(Wait::Hidden),
        }
    }

    pub(crate) fn is_awake(&self) -> io::Result<bool> {
        Ok(self.status()?.0 == State::Awake)
    }

    pub(crate) fn process_size(&self) -> io::Result<usize> {
        Ok(self.status()?.1)
    }

    /// Its state, and how many threads its process has.
    fn status(&self) -> io::Result<(State, usize)> {
        let line = read(&self.stat)?;
        let mut fields = line.rsplit(')').next().unwrap_or_default().split_ascii_whitespace();
        let state = match fields.next() {
            Some("S" | "T") => State::Asleep,
            Some("Z") => State::Ended,
            _ => State::Awake,
        };
        Ok((state, fields.nth(16).and_then(|it| it.parse().ok()).unwrap_or(0)))
    }

    pub(crate) fn children(&self) -> io::Result<Vec<Pid>> {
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
