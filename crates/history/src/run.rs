use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use grabli_link::{DeviceTime, Halt, Timekeeping};
use grabli_wire::mqtt::Publish;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Connection, ConnectionNo, Exchange, ExchangeNo, HubLog, PipelineLog, Reading, Segment,
};

/// Each table is in the order of time.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub setup: Setup,
    pub boots: Vec<Boot>,
    pub connections: Vec<Connection>,
    pub exchanges: Vec<Exchange>,
    /// As read back from the store.
    pub rows: Vec<Row>,
    pub faults: Vec<Fault>,
    pub recoveries: Vec<Recovery>,
    pub commands: Vec<Command>,
    pub pushes: Vec<Push>,
    pub hub: HubLog,
    pub pipeline: PipelineLog,
    pub probes: Vec<Probe>,
    pub console: Vec<Line>,
    pub names_looked_up: Vec<String>,
    /// For the pcap. It ends early in a long run.
    pub capture: Vec<Segment>,
    /// The limit that the device passed, which ended the run.
    pub flood: Option<String>,
    /// What the scenario waited for in vain, which ended the run.
    pub stall: Option<String>,
    /// TCP payload both ways, TLS included.
    pub bytes: u64,
    pub end: DeviceTime,
}

/// What the testbed could and could not give the device.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The calendar at the start.
    pub epoch: SystemTime,
    pub timekeeping: Timekeeping,
    /// Whether instances got something of their own, as real units have a chip id.
    pub units_differ: bool,
    /// Whether any of the device's memory survives a power cut.
    pub has_storage: bool,
    /// The host and port that a redirect to another origin names.
    pub elsewhere: String,
    pub image: Vec<Shipped>,
    /// How many units are in the field, for projections.
    pub fleet_size: u32,
}

/// A file that goes out with every unit.
#[derive(Clone, Debug)]
pub struct Shipped {
    pub name: String,
    pub bytes: Arc<[u8]>,
}

/// One of the run's devices, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance(pub u32);

/// One life of an instance, from power-on.
#[derive(Clone, Debug, Default)]
pub struct Boot {
    pub at: DeviceTime,
    pub instance: Instance,
    pub id: String,
    pub name: String,
    pub sensor: Sensor,
    pub halt: Option<(DeviceTime, Halt)>,
}

/// What the device's sensor is made to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Sensor {
    #[default]
    Normal,
    /// −0.50.
    Negative,
    /// The lowest 32-bit value.
    Lowest,
    /// The read fails.
    Failed,
}

#[derive(Clone, Debug)]
pub struct Row {
    /// The exchange during which it was stored.
    pub exchange: ExchangeNo,
    pub reading: Reading,
}

#[derive(Clone, Debug, Default)]
pub struct Fault {
    /// "answer 429".
    pub description: String,
    pub armed: DeviceTime,
    pub first_bite: Option<DeviceTime>,
    pub bites: u32,
    pub healed: Option<DeviceTime>,
    /// What the device meets is unusual but legal, so it should carry on as if nothing happened.
    pub benign: bool,
    /// The device gets no sign that its peer is gone.
    pub silent: bool,
    /// Why it bit less than the scenario needs.
    pub shortfall: Option<String>,
}

/// A time in which the device was left in peace, to show that it works again.
#[derive(Clone, Copy, Debug)]
pub struct Recovery {
    pub began: DeviceTime,
    pub allowed: Duration,
    pub ended: DeviceTime,
}

/// A message that the testbed published for the device.
#[derive(Clone, Debug)]
pub struct Command {
    pub at: DeviceTime,
    pub id: String,
    pub topic: String,
    pub payload: Vec<u8>,
}

/// A PUBLISH that the broker sent on to the device.
#[derive(Clone, Debug)]
pub struct Push {
    pub at: DeviceTime,
    pub connection: ConnectionNo,
    pub publish: Publish,
}

/// A request that the testbed made itself, as a user or a bystander would.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Probe {
    ReplayedToken {
        status: u16,
    },
    ForgedToken {
        status: u16,
    },
    Report {
        /// How long one service of the chain was stopped.
        outage: Option<Duration>,
        /// Of the first answer.
        status: u16,
        answered_after: Duration,
        /// When the report came, and the services that had a part in it.
        result: Option<(Duration, Vec<String>)>,
    },
}

#[derive(Clone, Debug)]
pub struct Line {
    pub at: DeviceTime,
    pub boot: BootNo,
    pub text: String,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            epoch: SystemTime::UNIX_EPOCH,
            timekeeping: Timekeeping::Warped,
            units_differ: true,
            has_storage: true,
            elsewhere: String::new(),
            image: Vec::new(),
            fleet_size: 10_000,
        }
    }
}

impl Setup {
    pub fn calendar(&self, at: DeviceTime) -> SystemTime {
        self.epoch + at.since_start()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BootNo(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FaultNo(pub u32);

macro_rules! tables {
    ($($table:ident[$number:ident]: $row:ident, $add:ident;)*) => {$(
        impl Index<$number> for History {
            type Output = $row;

            fn index(&self, number: $number) -> &$row {
                &self.$table[number.0 as usize]
            }
        }

        impl IndexMut<$number> for History {
            fn index_mut(&mut self, number: $number) -> &mut $row {
                &mut self.$table[number.0 as usize]
            }
        }

        impl History {
            pub fn $add(&mut self, row: $row) -> $number {
                self.$table.push(row);
                $number(self.$table.len() as u32 - 1)
            }

            pub fn $table(&self) -> impl DoubleEndedIterator<Item = ($number, &$row)> + Clone {
                self.$table.iter().enumerate().map(|(at, row)| ($number(at as u32), row))
            }
        }
    )*};
}

tables! {
    boots[BootNo]: Boot, add_boot;
    connections[ConnectionNo]: Connection, add_connection;
    exchanges[ExchangeNo]: Exchange, add_exchange;
    faults[FaultNo]: Fault, add_fault;
}

impl History {
    pub fn boot_of(&self, exchange: &Exchange) -> &Boot {
        &self[self[exchange.connection].boot]
    }

    pub fn instances(&self) -> usize {
        self.boots.iter().map(|boot| boot.instance.0 as usize + 1).max().unwrap_or(0)
    }

    /// When the last fault ended.
    pub fn healed(&self) -> DeviceTime {
        self.faults.iter().map(|fault| fault.healed.unwrap_or(self.end)).max().unwrap_or_default()
    }
}
