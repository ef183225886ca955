//! Where the server is, and where it used to be.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

/// What every name resolves to until the server moves. It is reserved for examples (RFC 5737), so
/// it is no device's own.
pub const SERVER_ADDRESS: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 10);
/// Later addresses follow it, within the reserved block.
const ADDRESSES: u8 = 240;

/// The addresses that DNS has given out, each with the number of moves before it last did.
#[derive(Default)]
pub(crate) struct Whereabouts(BTreeMap<Ipv4Addr, u8>);

impl Whereabouts {
    pub(crate) fn address_after(moves: u8) -> Ipv4Addr {
        Ipv4Addr::from_bits(SERVER_ADDRESS.to_bits() + u32::from(moves % ADDRESSES))
    }

    pub(crate) fn note_lookup(&mut self, moves: u8) {
        self.0.insert(Self::address_after(moves), moves);
    }

    /// An address that DNS never gave out is hard-coded, and so cannot be expected to change.
    pub(crate) fn has_left(&self, address: Ipv4Addr, moves: u8) -> bool {
        address != Self::address_after(moves)
            && self.0.get(&address).is_some_and(|named_after| *named_after < moves)
    }
}
