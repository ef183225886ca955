//! The reference device as firmware for a Cortex-M3 on the MPS2 AN385 board.

#![no_std]

mod clock;
mod connection;
mod console;
mod dns;
mod ethernet;
mod network;
mod register;
mod settings;
mod sntp;
mod storage;
mod tls;

use core::cell::{Cell, RefCell};
use core::pin::{Pin, pin};
use core::task::{Context, Waker};

use grabli_device::{Config, Defect, Device, Event, Options, Transport};
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use crate::clock::Clock;
pub use crate::clock::Idle;
use crate::connection::Shell;
use crate::console::halt;
use crate::network::{Buffers, Network};
use crate::settings::{Settings, text};
use crate::tls::Tls;

pub fn run(idle: Idle) -> ! {
    console::init();
    // SAFETY: this runs once, and nothing else takes the processor's peripherals.
    let clock = Clock::start(idle, unsafe { cortex_m::Peripherals::steal() }.SYST);

    let settings = Settings::read();
    let words = text("DEVICE_OPTIONS", &settings.options).split_ascii_whitespace();
    let options = Options::parse(words).unwrap_or_else(|error| halt(error));
    let (host, port) = match options.transport {
        Transport::Http => ("api.grabli.test", if options.tls { 443 } else { 80 }),
        Transport::Mqtt => ("mqtt.grabli.test", if options.tls { 8883 } else { 1883 }),
    };
    // The board has no source of randomness. A product must seed this afresh at every boot.
    let mut random = ChaCha20Rng::from_seed(settings.entropy);
    let mut secret = [0; 16];
    random.fill_bytes(&mut secret);
    let (id, name) = (text("DEVICE_ID", &settings.id), text("DEVICE_NAME", &settings.name));
    let config = Config::new(options, id, name, host)
        .and_then(|config| config.with_compiled_token(text("DEVICE_TOKEN", &settings.token)))
        .unwrap_or_else(|error| halt(error))
        .with_secret(secret);

    // From here on, nothing repeats an earlier boot: not ports, sequence numbers or TLS keys.
    let saved = storage::load();
    random.set_stream(saved.boots().into());

    let mut buffers = Buffers::new();
    let seed = random.next_u64();
    let tls = options
        .tls
        .then(|| RefCell::new(Tls::new(text("DEVICE_CA", &settings.ca), options.defects, random)));
    let shell = Shell {
        network: RefCell::new(Network::start(&mut buffers, seed, options.defects, clock.now())),
        device: RefCell::new(Device::resume(config, saved, clock.now())),
        clock,
        host,
        port,
        address: Cell::new(None),
        keeps_address: options.defects.has(Defect::CachesDns),
        wake_at: Cell::new(None),
        calendar: Cell::new(None),
        is_closing: Cell::new(false),
    };
    main_loop(&shell, tls.as_ref())
}

fn main_loop(shell: &Shell<'_>, tls: Option<&RefCell<Tls>>) -> ! {
    let Shell { clock, network, device, .. } = shell;
    let mut connection = pin!(None);
    loop {
        network.borrow_mut().poll(clock.now());
        let next_event = || device.borrow_mut().poll(clock.now());
        while let Some(event) = next_event() {
            match event {
                Event::Note(note) => console::print(note),
                Event::Command(command) => {
                    storage::turn_lock();
                    console::print(command);
                }
                Event::Save(saved) => storage::save(&saved),
                Event::Connect { after_failure } => {
                    if after_failure {
                        shell.address.set(shell.address.get().filter(|_| shell.keeps_address));
                        shell.calendar.set(None);
                    }
                    connection.set(Some(shell.connection(tls)));
                }
                Event::Close => {
                    shell.is_closing.set(true);
                    advance(connection.as_mut());
                    shell.is_closing.set(false);
                    connection.set(None);
                    network.borrow_mut().close();
                }
                Event::Abort => {
                    connection.set(None);
                    network.borrow_mut().abort();
                }
            }
        }
        advance(connection.as_mut());
        let deadline = device.borrow().poll_timeout();
        let network_deadline = network.borrow_mut().poll_at(clock.now());
        let others = [network_deadline, shell.wake_at.take()];
        clock.wait_until(others.into_iter().flatten().fold(deadline, Ord::min));
    }
}

/// No waker is needed: whatever the connection waits for also wakes the main loop.
fn advance(mut connection: Pin<&mut Option<impl Future>>) {
    if let Some(future) = connection.as_mut().as_pin_mut()
        && future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
    {
        connection.set(None);
    }
}
