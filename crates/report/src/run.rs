//! The raw record of one run, for Wireshark and for reading.

use std::io::{self, Write};
use std::path::Path;

use grabli_history::History;
use grabli_judge::{Case, Redactor};

use crate::file::{self, Access};
use crate::{pcap, plain};

/// Writes `<name>.pcap`, which can hold credentials, and the console as `<name>.log`.
pub fn write_run(case: &Case<'_>, dir: &Path, name: &str) -> io::Result<()> {
    let path = |extension| dir.join(format!("{name}.{extension}"));
    file::write(&path("pcap"), Access::Private, |out| pcap::write(case.history, out))?;
    file::write(&path("log"), Access::Usual, |out| write_console(case.history, out))
}

/// With grabli's own lines for faults and halts, so that the log reads as a story.
fn write_console(history: &History, out: &mut dyn Write) -> io::Result<()> {
    if history.console.is_empty() {
        return writeln!(out, "-- no console output");
    }
    let is_one_of_many = history.instances() > 1;
    let unit = |boot: &grabli_history::Boot| match is_one_of_many {
        true => format!("#{} ", boot.instance.0 + 1),
        false => String::new(),
    };
    let mut lines = Vec::new();
    for fault in &history.faults {
        lines.push((fault.armed, format!("-- fault: {}", fault.description)));
    }
    lines.extend(history.boots.iter().map(|it| (it.at, format!("-- {}power on", unit(it)))));
    for line in &history.console {
        lines.push((line.at, format!("{}| {}", unit(&history[line.boot]), line.text)));
    }
    for fault in &history.faults {
        lines.extend(fault.healed.map(|at| (at, format!("-- healed: {}", fault.description))));
    }
    for boot in &history.boots {
        lines.extend(boot.halt.iter().map(|(at, halt)| (*at, format!("-- {}{halt}", unit(boot)))));
    }
    lines.sort_by_key(|(at, _)| *at);

    let redactor = Redactor::new(history);
    lines.iter().try_for_each(|(at, text)| writeln!(out, "{at} {}", plain(&redactor.redact(text))))
}
