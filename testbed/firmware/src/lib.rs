//! The reference device as firmware for a Cortex-M3 on the MPS2 AN385 board.

#![no_std]

mod clock;
mod connection;
mod console;
mod ethernet;
mod network;
mod register;
mod settings;

use core::cell::{Cell, RefCell};
use core::pin::pin;
use core::task::{Context, Waker};

use grabli_device::{Config, Device, Event, Options, Transport};

use crate::clock::Clock;
pub use crate::clock::Idle;
use crate::connection::Shell;
use crate::console::halt;
use crate::network::{Network, Storage};
use crate::settings::{Settings, text};

pub fn run(idle: Idle) -> ! {
    console::init();
    // SAFETY: this runs once, and nothing else takes the processor's peripherals.
    let clock = Clock::start(idle, unsafe { cortex_m::Peripherals::steal() }.SYST);

    let settings = Settings::read();
    let words = text("DEVICE_OPTIONS", &settings.options).split_ascii_whitespace();
    let options = Options::parse(words).unwrap_or_else(|error| halt(error));
    if options.tls {
        let _ = settings.ca;
        halt("this build has no TLS");
    }
    let (host, port) = match options.transport {
        Transport::Http => ("api.grabli.test", 80),
        Transport::Mqtt => ("mqtt.grabli.test", 1883),
    };
    let (id, name) = (text("DEVICE_ID", &settings.id), text("DEVICE_NAME", &settings.name));
    let config = Config::new(options, id, name, host)
        .and_then(|config| config.with_compiled_token(text("DEVICE_TOKEN", &settings.token)))
        .unwrap_or_else(|error| halt(error))
        .with_secret(settings.entropy.as_chunks().0[0]);

    let mut storage = Storage::new();
    let seed = u64::from_le_bytes(settings.entropy.as_chunks().0[3]);
    main_loop(&Shell {
        network: RefCell::new(Network::start(&mut storage, seed, clock.now())),
        device: RefCell::new(Device::new(config, clock.now())),
        clock,
        host,
        port,
        address: Cell::new(None),
    })
}

fn main_loop(shell: &Shell<'_>) -> ! {
    let Shell { clock, network, device, .. } = shell;
    let mut connection = pin!(None);
    let mut context = Context::from_waker(Waker::noop());
    loop {
        network.borrow_mut().poll(clock.now());
        let next_event = || device.borrow_mut().poll(clock.now());
        while let Some(event) = next_event() {
            match event {
                Event::Note(note) => console::print(note),
                Event::Connect { after_failure } => {
                    if after_failure {
                        shell.address.set(None);
                    }
                    connection.set(Some(shell.connection()));
                }
                Event::Close => {
                    connection.set(None);
                    network.borrow_mut().close();
                }
                Event::Abort => {
                    connection.set(None);
                    network.borrow_mut().abort();
                }
            }
        }
        if let Some(future) = connection.as_mut().as_pin_mut()
            && future.poll(&mut context).is_ready()
        {
            connection.set(None);
        }
        let deadline = device.borrow().poll_timeout();
        let network_deadline = network.borrow_mut().poll_at(clock.now());
        clock.wait_until(network_deadline.map_or(deadline, |other| other.min(deadline)));
    }
}
