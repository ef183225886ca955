//! The program itself, against servers on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, date_time_ymd};
use rustls::version::{TLS12, TLS13};
use rustls::{ServerConfig, ServerConnection, StreamOwned, SupportedProtocolVersion};
use tempfile::NamedTempFile;

struct Running {
    child: Child,
    listener: TcpListener,
}

impl Running {
    fn start(options: &str, ca: Option<&NamedTempFile>) -> Self {
        Self::spawn(program(options).envs(ca.map(|ca| ("GRABLI_CA_FILE", ca.path()))))
    }

    fn spawn(program: &mut Command) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let child = program
            .env("GRABLI_HTTP_URL", format!("http://localhost:{port}"))
            .env("GRABLI_HTTPS_URL", format!("https://localhost:{port}"))
            .env("GRABLI_MQTT_HOST", "127.0.0.1")
            .env("GRABLI_MQTT_PORT", port.to_string())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { child, listener }
    }

    /// The timeouts only guard against a hang.
    fn accept(&self) -> TcpStream {
        let listener = socket2::SockRef::from(&self.listener);
        listener.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        self.listener.accept().unwrap().0
    }

    fn console(&mut self, count: usize) -> Vec<String> {
        let lines = BufReader::new(self.child.stdout.as_mut().unwrap()).lines();
        lines.take(count).map(Result::unwrap).collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn program(options: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_reference-device"));
    command.args(options.split_whitespace()).env_clear();
    command.env("GRABLI_DEVICE_ID", "d7").env("GRABLI_DEVICE_NAME", "цех");
    command
}

/// Empty if the device sent nothing.
fn request(stream: &mut impl Read) -> String {
    let mut bytes = Vec::new();
    BufReader::new(stream).read_until(b'}', &mut bytes).ok();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn a_reading_is_repeated_after_a_cut_and_then_the_next_is_sent() {
    let running = Running::start("temp=-50 interval=1s timeout=1h", None);
    let first = request(&mut running.accept());
    assert!(first.ends_with(r#"{"device":"цех","temp":-0.50,"uptime":0}"#), "{first}");
    let mut stream = running.accept();
    assert_eq!(request(&mut stream), first);
    stream.write_all(b"HTTP/1.1 204 \r\n\r\n").unwrap();
    assert!(request(&mut running.accept()).contains("Idempotency-Key: d7-2\r\n"));
}

#[test]
fn readings_go_on_while_the_server_is_silent() {
    let mut running = Running::start("interval=10ms timeout=1h", None);
    assert_eq!(running.console(3)[2], "reading 3 uptime=0");
}

#[test]
fn mqtt_goes_to_the_broker() {
    let running = Running::start("transport=mqtt timeout=1h", None);
    let mut stream = running.accept();
    stream.read_exact(&mut [0; 16]).unwrap();
    stream.write_all(&[0x20, 2, 0, 0]).unwrap();
    assert!(request(&mut stream).ends_with(r#""uptime":0,"seq":1}"#));
}

#[test]
fn numbers_survive_a_kill_and_a_damaged_file_is_named() {
    let state = tempfile::tempdir().unwrap();
    let mut program = program("interval=1h");
    program.env("GRABLI_STATE_DIR", state.path());
    for number in 1..=3 {
        let sent = request(&mut Running::spawn(&mut program).accept());
        assert!(sent.contains(&format!("Key: d7-{number}\r\n")), "{sent}");
    }
    std::fs::write(state.path().join("device.state"), "?").unwrap();
    let error = program.output().unwrap().stderr;
    assert!(String::from_utf8(error).unwrap().contains("device.state\" is damaged"));
}

#[test]
fn a_long_reading_arrives_whole_at_the_server_that_a_redirect_names() {
    let mut running = Running::start("redirects=follow padding=262144 timeout=1h", None);
    let mut stream = running.accept();
    let first = request(&mut stream);
    running.listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let elsewhere = running.listener.local_addr().unwrap();
    write!(stream, "HTTP/1.1 307 \r\nLocation: http://{elsewhere}/in\r\nContent-Length: 0\r\n\r\n")
        .unwrap();
    let second = request(&mut running.accept());
    assert!(second.starts_with(&format!("POST /in HTTP/1.1\r\nHost: {elsewhere}\r\n")));
    assert!(second.len() > 262_144 && second.lines().last() == first.lines().last());
}

#[test]
fn bad_settings_are_named() {
    for (options, cause) in [("colour=red", "colour=red"), ("", "GRABLI_HTTP_URL")] {
        let output = program(options).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr).unwrap().contains(cause));
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Leaf {
    Good,
    Untrusted,
    WrongName,
    Expired,
    NotYetValid,
    /// Good, and about 4 KB long.
    Large,
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

fn sends_data(options: &str, leaf: Leaf, version: &'static SupportedProtocolVersion) -> bool {
    let mut issuer = authority();
    let mut ca = NamedTempFile::new().unwrap();
    ca.write_all(issuer.pem().as_bytes()).unwrap();
    let name = if leaf == Leaf::WrongName { "other.test" } else { "localhost" };
    let mut parameters = CertificateParams::new([name.to_owned()]).unwrap();
    match leaf {
        Leaf::Untrusted => issuer = authority(),
        Leaf::Expired => parameters.not_after = date_time_ymd(2001, 1, 1),
        Leaf::NotYetValid => parameters.not_before = date_time_ymd(3001, 1, 1),
        Leaf::Large => {
            let more = (0..150).map(|n| format!("alias-{n}.example.test")).collect::<Vec<_>>();
            parameters
                .subject_alt_names
                .extend(CertificateParams::new(more).unwrap().subject_alt_names);
        }
        Leaf::Good | Leaf::WrongName => {}
    }
    let key = KeyPair::generate().unwrap();
    let chain = vec![parameters.signed_by(&key, &issuer).unwrap().into()];
    #[allow(deprecated, reason = "the provider that the device uses")]
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_protocol_versions(&[version])
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key.into())
            .unwrap();

    let running = Running::start(&format!("tls=yes timeout=1h {options}"), Some(&ca));
    let server = ServerConnection::new(Arc::new(config)).unwrap();
    let mut stream = StreamOwned::new(server, running.accept());
    if request(&mut stream).is_empty() {
        return false;
    }
    // Larger than a record, and than any of the device's buffers.
    let length = if options.contains("small-tls-buffer") { 1_000 } else { 40_000 };
    let reply = format!("HTTP/1.1 200 \r\nContent-Length: {length}\r\n\r\n{:length$}", "");
    stream.write_all(reply.as_bytes()).unwrap();
    stream.flush().unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0, "the device ends with close_notify");
    true
}

#[test]
fn each_defect_lets_in_its_own_bad_certificates_and_no_others() {
    use Leaf::*;
    let all = [Good, Untrusted, WrongName, Expired, NotYetValid];
    for (options, expected) in [
        ("", &[Good][..]),
        ("defect=skips-name-check", &[Good, WrongName]),
        ("defect=skips-date-check", &[Good, Expired, NotYetValid]),
        ("defect=trusts-any-cert", &all),
    ] {
        for version in [&TLS13, &TLS12] {
            let accepted: Vec<_> =
                all.into_iter().filter(|&leaf| sends_data(options, leaf, version)).collect();
            assert_eq!(accepted, expected, "{options} {version:?}");
        }
    }
}

#[test]
fn only_a_small_buffer_fails_on_a_large_certificate() {
    assert!(sends_data("", Leaf::Large, &TLS13));
    assert!(sends_data("defect=small-tls-buffer", Leaf::Good, &TLS13));
    assert!(!sends_data("defect=small-tls-buffer", Leaf::Large, &TLS13));
}
