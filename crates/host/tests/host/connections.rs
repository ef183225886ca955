use grabli_link::Action;

use crate::bench::{Bench, seconds};

#[test]
fn a_reset_is_a_reset_and_comes_after_the_bytes() {
    let mut bench = Bench::python(
        "
s = dial()
print(s.recv(99))
try: s.recv(99)
except OSError as error: print(type(error).__name__)",
    );
    bench.run(seconds(7));
    bench.act(Action::Send(b"half".into()));
    bench.act(Action::Reset);
    bench.run(seconds(99));
    assert_eq!(bench.console(), ["7 b'half'", "7 ConnectionResetError"]);
}
