//! What a thread waits for, from its `syscall` file: see proc_pid_syscall(5).

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    Untimed,
    Timed,
    /// glibc's resolver, the only user of a timed `poll` that the shim does not see.
    LookUp,
    /// The file may not be read.
    Hidden,
}

/// `None` for a thread that is running.
pub(crate) fn parse(line: &str) -> Option<Wait> {
    let mut words = line.split_ascii_whitespace();
    let number: libc::c_long = words.next()?.parse().ok()?;
    let mut argument = |index| {
        let digits = words.nth(index).and_then(|word| word.strip_prefix("0x"));
        digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0)
    };
    let timed = match number {
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => true,
        libc::SYS_ppoll | libc::SYS_rt_sigtimedwait => argument(2) != 0,
        libc::SYS_futex | libc::SYS_semtimedop | libc::SYS_epoll_pwait2 => argument(3) != 0,
        libc::SYS_pselect6 => argument(4) != 0,
        libc::SYS_epoll_pwait => argument(3) as i32 > 0,
        // Its timeouts are out of sight, in the ring.
        libc::SYS_io_uring_enter => true,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => argument(4) != 0,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => argument(3) as i32 > 0,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll if argument(2) as i32 > 0 => return Some(Wait::LookUp),
        _ => false,
    };
    Some(if timed { Wait::Timed } else { Wait::Untimed })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_timed_by_the_argument_that_its_call_takes_for_that() {
        let futex =
            |timeout| format!("{} 0x7ffc 0x80 0x0 {timeout} 0x1 0x1 0x7f 0x7f\n", libc::SYS_futex);
        let epoll = |millis| {
            format!("{} 0x3 0x7ffc 0x1 {millis} 0x0 0x8 0x7f 0x7f\n", libc::SYS_epoll_pwait)
        };
        assert_eq!(parse(&futex("0x7f8d")), Some(Wait::Timed));
        assert_eq!(parse(&futex("0x0")), Some(Wait::Untimed));
        assert_eq!(parse(&epoll("0x3e8")), Some(Wait::Timed));
        assert_eq!(parse(&epoll("0xffffffff")), Some(Wait::Untimed));
        assert_eq!(parse("-1 0x0 0x0\n"), Some(Wait::Untimed));
        assert_eq!(parse("running\n"), None);
    }
}
