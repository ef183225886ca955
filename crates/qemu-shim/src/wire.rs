//! What the emulator and its shim say to each other. Both compile this file.
//!
//! A message is its length, a tag and its fields, all little-endian. Times are nanoseconds since
//! power-on.

/// The most bytes that one message carries: a frame, or a piece of memory or of the console.
pub(crate) const PAYLOAD_LIMIT: usize = 32 * 1024;
/// The most that a message takes, its length included.
pub(crate) const MESSAGE_LIMIT: usize = PAYLOAD_LIMIT + 64;

/// Defines an enum with `encode` and `decode`. A `&[u8]` field takes the rest of its message.
macro_rules! messages {
    ($(#[$meta:meta])* $name:ident {
        $($(#[$doc:meta])* $tag:literal => $variant:ident { $($field:ident: $type:ty),* },)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name<'a> {
            $($(#[$doc])* $variant { $($field: $type),* },)*
        }

        impl<'a> $name<'a> {
            pub(crate) fn encode(self, out: &mut impl FnMut(&[u8])) {
                let mut length = 0;
                self.put(&mut |bytes| length += bytes.len() as u32);
                length.put(out);
                self.put(out);
            }

            fn put(self, out: &mut impl FnMut(&[u8])) {
                match self {
                    $(Self::$variant { $($field),* } => {
                        out(&[$tag]);
                        $($field.put(out);)*
                    })*
                }
            }

            /// Reads what [`split_message`] gave.
            pub(crate) fn decode(mut body: &'a [u8]) -> Option<Self> {
                match u8::take(&mut body)? {
                    $($tag => Some(Self::$variant { $($field: Field::take(&mut body)?),* }),)*
                    _ => None,
                }
            }
        }
    };
}

messages! {
    /// From the emulator to the shim.
    Request {
        0 => Write { address: u32, bytes: &'a [u8] },
        /// Answered by [`Report::Memory`].
        1 => Read { address: u32, length: u32 },
        /// Starts the firmware that has been written. `ram` is where it keeps its variables.
        2 => PowerOn { unix_seconds: u64, ram: u32, ram_length: u32 },
        /// Moves the clock, to before the last `quiet_until`.
        3 => Skip { to: u64 },
        /// Offers a frame to the NIC. After a refusal, nothing is offered or run until the next stop.
        4 => Frame { bytes: &'a [u8] },
        /// Answered by [`Report::Stopped`], which may come before `until`.
        5 => Run { until: u64 },
    }
}

messages! {
    /// From the shim to the emulator.
    Report {
        0 => Memory { bytes: &'a [u8] },
        1 => Frame { bytes: &'a [u8] },
        2 => Console { bytes: &'a [u8] },
        3 => Rebooted {},
        4 => Exited { status: i32 },
        5 => Crashed { crash: Crash },
        /// The NIC took `accepted` frames. Left alone, nothing happens before `quiet_until`.
        /// Of all the time since power-on, `idled` was skipped.
        6 => Stopped { now: u64, quiet_until: u64, accepted: u32, idled: u64 },
    }
}

/// The body of the first message in `bytes` and the length of all of it, once it is whole.
pub(crate) fn split_message(mut bytes: &[u8]) -> Option<(&[u8], usize)> {
    let length = u32::take(&mut bytes)? as usize;
    Some((bytes.get(..length)?, size_of::<u32>() + length))
}

/// A fault from which the firmware did not come back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Crash {
    pub(crate) fault: Fault,
    pub(crate) ending: Ending,
}

/// The CPU as it took a fault. The status registers are those of the ARMv7-M System Control Block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fault {
    /// 3 for HardFault to 6 for UsageFault, or 0 if no handler could be entered.
    pub(crate) exception: u32,
    pub(crate) pc: u32,
    pub(crate) lr: u32,
    pub(crate) sp: u32,
    /// The two halfwords at `pc`, the first in the low bits.
    pub(crate) instruction: u32,
    pub(crate) cfsr: u32,
    pub(crate) mmfar: u32,
    pub(crate) bfar: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    NeverReturned,
    Reset,
    Exit,
    Lockup,
}

trait Field<'a>: Sized {
    fn put(self, out: &mut impl FnMut(&[u8]));
    fn take(bytes: &mut &'a [u8]) -> Option<Self>;
}

macro_rules! integer_fields {
    ($($type:ty),*) => {$(
        impl Field<'_> for $type {
            fn put(self, out: &mut impl FnMut(&[u8])) {
                out(&self.to_le_bytes());
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                let (field, rest) = bytes.split_first_chunk()?;
                *bytes = rest;
                Some(Self::from_le_bytes(*field))
            }
        }
    )*};
}

integer_fields!(u8, u32, i32, u64);

impl<'a> Field<'a> for &'a [u8] {
    fn put(self, out: &mut impl FnMut(&[u8])) {
        out(self);
    }

    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        Some(core::mem::take(bytes))
    }
}

impl Field<'_> for Crash {
    fn put(self, out: &mut impl FnMut(&[u8])) {
        let Fault { exception, pc, lr, sp, instruction, cfsr, mmfar, bfar } = self.fault;
        for word in [exception, pc, lr, sp, instruction, cfsr, mmfar, bfar] {
            word.put(out);
        }
        (self.ending as u8).put(out);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let mut words = [0; 8];
        for word in &mut words {
            *word = u32::take(bytes)?;
        }
        let [exception, pc, lr, sp, instruction, cfsr, mmfar, bfar] = words;
        let endings = [Ending::NeverReturned, Ending::Reset, Ending::Exit, Ending::Lockup];
        Some(Self {
            fault: Fault { exception, pc, lr, sp, instruction, cfsr, mmfar, bfar },
            ending: *endings.get(usize::from(u8::take(bytes)?))?,
        })
    }
}
