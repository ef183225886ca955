//! Nextest starts a process for each test, and containers take longer to start than a run takes. So
//! each of nextest's slots has a keeper: a process that holds servers, and runs what tests ask for.

use std::env;
use std::io::{self, ErrorKind, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use grabli_e2e::{Proof, Prover};
use grabli_lab::Lab;
use grabli_report::ScenarioResult;
use grabli_tap::Servers;
use libtest_mimic::Failed;
use nix::sys::socket::{setsockopt, sockopt::ReceiveTimeout};
use nix::sys::time::TimeVal;

const FLAG: &str = "--keep-servers";
/// How long a keeper waits for the next test.
const PATIENCE: TimeVal = TimeVal::new(5, 0);
const HAS_ENDED: [ErrorKind; 2] = [ErrorKind::ConnectionReset, ErrorKind::BrokenPipe];

type Answer = Result<ScenarioResult, String>;

pub(crate) fn is_this_process() -> bool {
    env::args().any(|argument| argument == FLAG)
}

/// None outside nextest, and where the keeper ended without having taken the test.
pub(crate) fn ask(proof: &Proof) -> Option<Result<ScenarioResult, Failed>> {
    let [run, slot] = ["NEXTEST_RUN_ID", "NEXTEST_TEST_GLOBAL_SLOT"].map(|it| env::var(it).ok());
    let text = match exchange(&format!("grabli-{}-{}", run?, slot?), &proof.name()) {
        Ok(text) => text,
        Err(error) if HAS_ENDED.contains(&error.kind()) => return None,
        Err(error) => return Some(Err(error.into())),
    };
    let died = |_| Err(format!("the run died. `cargo xtask e2e {}` shows why", proof.scenario.id));
    Some(serde_json::from_str::<Answer>(&text).unwrap_or_else(died).map_err(Failed::from))
}

fn exchange(keeper: &str, question: &str) -> io::Result<String> {
    let address = SocketAddr::from_abstract_name(keeper)?;
    let mut keeper = UnixStream::connect_addr(&address).or_else(|_| start(&address))?;
    keeper.write_all(question.as_bytes())?;
    keeper.shutdown(Shutdown::Write)?;
    io::read_to_string(keeper)
}

/// The keeper is born with its socket, so there is nothing to wait for.
fn start(address: &SocketAddr) -> io::Result<UnixStream> {
    let listener = OwnedFd::from(UnixListener::bind_addr(address)?);
    let connection = UnixStream::connect_addr(address)?;
    let mut keeper = Command::new(env::current_exe()?);
    keeper.arg(FLAG).stdin(listener).stdout(Stdio::null()).stderr(Stdio::null());
    keeper.process_group(0).spawn().map(|_outlives_this_test| connection)
}

/// Ends when no more tests come.
pub(crate) fn serve(proofs: &[Proof]) -> Result<(), Failed> {
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    setsockopt(&listener, ReceiveTimeout, &PATIENCE)?;
    let lab = Lab::open(|_| ())?;
    let (prover, mut servers) = (Prover::new(lab.folder()), Servers::new(&lab)?);
    // Closed before the lab is, so that a late test starts a new keeper.
    let listener = listener;
    loop {
        let test = match listener.accept() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            accepted => accepted?.0,
        };
        let name = io::read_to_string(&test)?;
        let proof = proofs.iter().find(|it| it.name() == name).ok_or("no such run")?;
        let answer: Answer = prover.run(proof, &mut servers).map_err(|it| it.to_string());
        if answer.is_err() {
            servers = Servers::new(&lab)?;
        }
        (&test).write_all(&serde_json::to_vec(&answer)?)?;
    }
}
