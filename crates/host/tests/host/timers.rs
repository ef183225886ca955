use grabli_link::{Boot, Device, Halt, Timekeeping};

use crate::bench::{Bench, EPOCH_SECONDS, boot, compile, seconds};

fn check_waits(flags: &[&str]) {
    let program = compile("waits", flags);
    let mut bench = Bench::start(&[&program.path], &boot());
    bench.run(seconds(9999));
    let console = bench.console();
    assert_eq!((bench.halt(), console.len()), (Some(&Halt::Exited(0)), 17), "{console:#?}");
    for (index, line) in console.iter().enumerate() {
        assert!(line.starts_with(&format!("{}00 ", index + 1)), "{console:#?}");
    }
    assert_eq!(bench.device.timekeeping(), Timekeeping::Warped);
}

#[test]
fn every_kind_of_wait_ends_exactly_on_time() {
    check_waits(&["-O2", "-D_FORTIFY_SOURCE=2"]);
}

#[test]
fn a_program_built_with_address_sanitizer_is_warped_too() {
    check_waits(&["-fsanitize=address"]);
}

#[test]
fn the_calendar_follows_the_run_across_a_late_boot_and_a_cleared_environment() {
    let script =
        "date +%s; env -i sleep 86400; timeout 5 sleep 9; read -t 2 < <(sleep 9); date +%s";
    let mut bench = Bench::start(&["bash", "-c", script], &Boot { at: seconds(10), ..boot() });
    bench.run(seconds(99_999));
    assert_eq!(bench.console(), [10, 86_417].map(|at| format!("{at} {}", EPOCH_SECONDS + at)));
}

#[test]
fn threads_wake_each_other_without_time_passing() {
    let mut bench = Bench::python(
        "
import queue
there, back = queue.Queue(), queue.Queue()
def echo():
    while True: back.put(there.get(timeout=61))
threading.Thread(target=echo, daemon=True).start()
start = time.monotonic(), time.time()
for _ in range(300):
    time.sleep(60)
    worker = threading.Thread(target=there.put, args=[1])
    worker.start()
    back.get(timeout=0.001)
print(time.monotonic() - start[0], time.time() - start[1])",
    );
    bench.run(seconds(99_999));
    assert_eq!(bench.console(), ["18000 18000.0 18000.0"]);
}

#[test]
fn run_stops_at_until_and_includes_what_is_due_then() {
    let mut bench = Bench::shell("sleep 10; echo ten; sleep 10; echo twenty");
    for (until, lines) in [(9, 0), (10, 1), (10, 1), (19, 1)] {
        bench.run(seconds(until));
        assert_eq!((bench.now, bench.console().len()), (seconds(until), lines));
    }
}

#[test]
fn threads_that_are_due_together_do_not_race() {
    let mut bench = Bench::python(
        "
def tick(name, work):
    while True: time.sleep(1); os.urandom(work); os.write(1, name)
for worker in (b'slow\\n', 1 << 20), (b'quick\\n', 1): threading.Thread(target=tick, args=worker).start()",
    );
    bench.run(seconds(20));
    let turns = (1..=20).flat_map(|at| [format!("{at} slow"), format!("{at} quick")]);
    assert_eq!(bench.console(), turns.collect::<Vec<_>>());
}
