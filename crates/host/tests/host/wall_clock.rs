use std::time::Duration;

use grabli_link::{Boot, Clock, Device, DeviceTime, Halt, Timekeeping};

use crate::bench::{Bench, boot, compile};

fn reason(bench: &Bench) -> Option<String> {
    match bench.device.timekeeping() {
        Timekeeping::Real { unwarpable, .. } => unwarpable,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_program_on_the_real_clock_reaches_the_ports_and_halts_after_its_output() {
    let script = "echo hi >/dev/tcp/127.0.0.1/$PORT; echo bye; exit 3";
    let mut bench = Bench::start(&["bash", "-c", script], &Boot { clock: Clock::Real, ..boot() });
    bench.run(DeviceTime::NEVER);
    assert_eq!(bench.arrivals().map(|(_, bytes)| bytes).collect::<Vec<_>>(), [b"hi\n"]);
    assert!(bench.console()[0].ends_with(" bye"));
    assert_eq!((bench.halt(), reason(&bench)), (Some(&Halt::Exited(3)), None));
}

#[test]
fn static_and_go_programs_run_on_the_real_clock_and_say_why() {
    for (flag, why) in [("-static", "is statically linked"), ("-DLIKE_GO", "is written in Go")] {
        let program = compile("napper", &[flag]);
        let mut bench = Bench::start(&[&program.path], &boot());
        assert!(reason(&bench).unwrap().starts_with(&format!("{} {why}", program.path)));
        bench.run(DeviceTime::NEVER);
        assert_eq!(bench.halt(), Some(&Halt::Exited(0)));
        assert!(bench.now.since_start() >= Duration::from_millis(50));
    }
}

#[test]
fn a_child_out_of_the_shims_reach_puts_the_whole_device_on_the_real_clock() {
    let bypasses = "keeps time without the C library";
    for (flags, why) in [
        (&["-DFOR_EVER", "-static"][..], "is statically linked"),
        (&["-DFOR_EVER", "-DBYPASS"], bypasses),
        (&["-DFOR_EVER", "-DBYPASS", "-DTIMERFD"], bypasses),
    ] {
        let program = compile("napper", flags);
        // The last sleep is the shim's, and ends only if its clock keeps moving.
        let script = r#"read -r < <("$0"); sleep 0.05; exit 4"#;
        let mut bench = Bench::start(&["bash", "-c", script, &program.path], &boot());
        bench.run(DeviceTime::NEVER);
        assert_eq!(reason(&bench), Some(format!("{} {why}", program.path)));
        assert_eq!(bench.halt(), Some(&Halt::Exited(4)));
    }
}
