use grabli_device::{Config, Device, Event, Instant, Options, Saved};
use proptest::test_runner::{self, RngSeed};

pub(crate) const CREATED: &str = "HTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\n{}";

pub(crate) fn seeded() -> test_runner::Config {
    let rng_seed = RngSeed::Fixed(7);
    test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

pub(crate) fn config<'a>(options: &str, id: &'a str, name: &'a str) -> Config<'a> {
    Config::new(Options::parse(options.split_whitespace()).unwrap(), id, name, "api.test").unwrap()
}

/// A device on a perfect network, whose server is the test.
pub(crate) struct Bench<'a> {
    pub(crate) device: Device<'a, 8>,
    /// Milliseconds since boot.
    pub(crate) now: u64,
    pub(crate) console: Vec<String>,
    pub(crate) connections: usize,
    pub(crate) is_open: bool,
    /// How many bytes the device may hand over at once.
    pub(crate) window: usize,
    pub(crate) saved: Saved,
    /// The host and port of the last connection, if it followed a redirect.
    pub(crate) redirected_to: Option<(String, u16)>,
    sent: Vec<u8>,
}

impl<'a> Bench<'a> {
    pub(crate) fn new(options: &str) -> Self {
        Self::with(config(options, "d7", "boiler"))
    }

    pub(crate) fn with(config: Config<'a>) -> Self {
        Self::resume(config, Saved::default())
    }

    pub(crate) fn resume(config: Config<'a>, saved: Saved) -> Self {
        Self {
            device: Device::resume(config, saved, Instant::ZERO),
            saved,
            redirected_to: None,
            now: 0,
            console: Vec::new(),
            connections: 0,
            is_open: false,
            window: 1024,
            sent: Vec::new(),
        }
    }

    /// Lets time pass until the device sends something.
    pub(crate) fn next_bytes(&mut self) -> Vec<u8> {
        self.settle();
        for _ in 0..100_000 {
            if !self.sent.is_empty() {
                return std::mem::take(&mut self.sent);
            }
            self.step();
        }
        panic!("the device has fallen silent");
    }

    pub(crate) fn next(&mut self) -> String {
        String::from_utf8(self.next_bytes()).unwrap()
    }

    /// Waits for a request, answers it, and returns it.
    pub(crate) fn answer(&mut self, status: u16) -> String {
        let request = self.next();
        self.send(format!("HTTP/1.1 {status} \r\nContent-Length: 0\r\n\r\n"));
        request
    }

    pub(crate) fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.device.handle_received(Instant::from_millis(self.now), bytes.as_ref());
        self.settle();
    }

    pub(crate) fn hang_up(&mut self) {
        self.device.handle_closed(Instant::from_millis(self.now));
        self.settle();
    }

    /// Jumps to the device's next deadline.
    pub(crate) fn step(&mut self) {
        let deadline = self.device.poll_timeout().as_millis();
        assert!(deadline > self.now, "the device would spin");
        self.now = deadline;
        self.settle();
    }

    pub(crate) fn wait_for_close(&mut self) {
        let limit = self.now + 3_600_000;
        while self.is_open {
            assert!(self.now < limit, "the device waits for ever");
            self.step();
        }
    }

    /// Lets time pass, and returns all that the device sent meanwhile.
    pub(crate) fn idle(&mut self, millis: u64) -> Vec<u8> {
        let end = self.now + millis;
        self.settle();
        while self.device.poll_timeout().as_millis() <= end {
            self.step();
        }
        self.now = end;
        std::mem::take(&mut self.sent)
    }

    pub(crate) fn count(&self, line: &str) -> usize {
        self.console.iter().filter(|said| *said == line).count()
    }

    pub(crate) fn said(&self, line: &str) -> bool {
        self.count(line) > 0
    }

    fn settle(&mut self) {
        let now = Instant::from_millis(self.now);
        let mut buffer = vec![0; self.window];
        loop {
            match self.device.poll(now) {
                Some(Event::Note(note)) => self.console.push(note.to_string()),
                Some(Event::Command(command)) => self.console.push(command.to_string()),
                Some(Event::Save(saved)) => self.saved = saved,
                Some(Event::Connect { .. }) => {
                    self.redirected_to =
                        self.device.redirected_to().map(|to| (to.host.to_owned(), to.port));
                    assert!(!std::mem::replace(&mut self.is_open, true), "two connections");
                    self.connections += 1;
                    self.device.handle_connected(now);
                }
                Some(Event::Close | Event::Abort) => {
                    assert!(std::mem::take(&mut self.is_open), "nothing to close");
                }
                None => match self.device.poll_transmit(&mut buffer) {
                    0 => return,
                    length => self.sent.extend_from_slice(&buffer[..length]),
                },
            }
        }
    }
}
