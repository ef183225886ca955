//! The LAN9118 Ethernet controller, as a smoltcp device.

use smoltcp::phy::{self, DeviceCapabilities, Medium};
use smoltcp::time::Instant;
use smoltcp::wire::EthernetAddress;

use crate::register::registers;

registers!(0x4020_0000:
    RX_DATA = 0x00, TX_DATA = 0x20, RX_STATUS = 0x40, TX_STATUS = 0x48,
    IRQ_CFG = 0x54, INT_STS = 0x58, INT_EN = 0x5c, TX_CFG = 0x70,
    RX_FIFO_INF = 0x7c, TX_FIFO_INF = 0x80, MAC_CSR_CMD = 0xa4, MAC_CSR_DATA = 0xa8,
);

/// Enabled, active high, push-pull.
const IRQ_ON: u32 = 0x100 | 0x10 | 0x01;
const INT_RX_STATUS: u32 = 1 << 3;
const TX_ON: u32 = 1 << 1;
const TX_FIRST_AND_LAST_SEGMENT: u32 = 0b11 << 12;
const RX_ERROR: u32 = 1 << 15;
const CSR_BUSY: u32 = 1 << 31;
const CSR_READ: u32 = 1 << 30;

const MAC_CR: u32 = 1;
const MAC_ADDRH: u32 = 2;
const MAC_ADDRL: u32 = 3;
const MAC_TX_AND_RX: u32 = 0b11 << 2;

const LONGEST_FRAME: usize = 1514;
const CRC: usize = 4;
const BUFFER: usize = (LONGEST_FRAME + CRC).next_multiple_of(4);

pub(crate) struct Ethernet {
    received: [u8; BUFFER],
    to_send: [u8; BUFFER],
}

impl Ethernet {
    pub(crate) fn start() -> Self {
        MAC_CSR_DATA.write(MAC_TX_AND_RX);
        mac_command(MAC_CR);
        TX_CFG.write(TX_ON);
        INT_EN.write(INT_RX_STATUS);
        IRQ_CFG.write(IRQ_ON);
        Self { received: [0; BUFFER], to_send: [0; BUFFER] }
    }

    pub(crate) fn address(&self) -> EthernetAddress {
        let [low, high] = [MAC_ADDRL, MAC_ADDRH].map(|index| {
            mac_command(CSR_READ | index);
            u64::from(MAC_CSR_DATA.read())
        });
        EthernetAddress::from_bytes(&((high << 32) | low).to_le_bytes()[..6])
    }

    /// Moves the next sound frame into `received`, and returns its length.
    fn next_frame(&mut self) -> Option<usize> {
        // Cleared before looking, so that a frame that comes after the look raises it again.
        INT_STS.write(INT_RX_STATUS);
        while statuses(RX_FIFO_INF.read()) > 0 {
            let status = RX_STATUS.read();
            let length = ((status >> 16) & 0x3fff) as usize;
            let mut slots = self.received.chunks_exact_mut(4);
            for _ in 0..length.div_ceil(4) {
                let word = RX_DATA.read();
                if let Some(slot) = slots.next() {
                    slot.copy_from_slice(&word.to_le_bytes());
                }
            }
            if status & RX_ERROR == 0 && (CRC..=BUFFER).contains(&length) {
                return Some(length - CRC);
            }
        }
        None
    }
}

fn mac_command(command: u32) {
    MAC_CSR_CMD.write(CSR_BUSY | command);
    while MAC_CSR_CMD.read() & CSR_BUSY != 0 {}
}

fn statuses(fifo_information: u32) -> u32 {
    (fifo_information >> 16) & 0xff
}

impl phy::Device for Ethernet {
    type RxToken<'a> = Received<'a>;
    type TxToken<'a> = Sender<'a>;

    fn receive(&mut self, _: Instant) -> Option<(Received<'_>, Sender<'_>)> {
        let length = self.next_frame()?;
        Some((Received(&self.received[..length]), Sender(&mut self.to_send)))
    }

    fn transmit(&mut self, _: Instant) -> Option<Sender<'_>> {
        Some(Sender(&mut self.to_send))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.medium = Medium::Ethernet;
        capabilities.max_transmission_unit = LONGEST_FRAME;
        capabilities
    }
}

pub(crate) struct Received<'a>(&'a [u8]);

impl phy::RxToken for Received<'_> {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(self.0)
    }
}

pub(crate) struct Sender<'a>(&'a mut [u8; BUFFER]);

impl phy::TxToken for Sender<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, write: F) -> R {
        let result = write(&mut self.0[..length]);
        // The transmitter stops when nobody collects its statuses.
        for _ in 0..statuses(TX_FIFO_INF.read()) {
            TX_STATUS.read();
        }
        let words = &self.0.as_chunks().0[..length.div_ceil(4)];
        while ((TX_FIFO_INF.read() & 0xffff) as usize) < 4 * (words.len() + 2) {}
        TX_DATA.write(TX_FIRST_AND_LAST_SEGMENT | length as u32);
        TX_DATA.write(length as u32);
        words.iter().for_each(|&word| TX_DATA.write(u32::from_le_bytes(word)));
        result
    }
}
