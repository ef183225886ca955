//! What a factory would write into each unit's flash. The testbed patches these in the ELF file.

use core::ffi::CStr;

use crate::console::halt;

macro_rules! settings {
    ($($field:ident: $symbol:ident[$size:literal] = $default:literal,)*) => {
        $(
            #[unsafe(no_mangle)]
            #[used]
            static $symbol: [u8; $size] = padded($default);
        )*

        /// Copies in RAM, since the compiler believes that it knows what the flash holds.
        pub(crate) struct Settings {
            $(pub(crate) $field: [u8; $size],)*
        }

        impl Settings {
            pub(crate) fn read() -> Self {
                Self { $($field: copy(&$symbol),)* }
            }
        }
    };
}

settings! {
    options: DEVICE_OPTIONS[256] = b"",
    id: DEVICE_ID[64] = b"device-1",
    name: DEVICE_NAME[512] = b"device-1",
    ca: DEVICE_CA[1024] = b"",
    token: DEVICE_TOKEN[512] = b"",
    entropy: DEVICE_ENTROPY[32] = b"",
}

/// The text of a setting, up to its NUL.
pub(crate) fn text<'a>(symbol: &str, setting: &'a [u8]) -> &'a str {
    let bytes = CStr::from_bytes_until_nul(setting).map_or(setting, CStr::to_bytes);
    str::from_utf8(bytes).unwrap_or_else(|_| halt(format_args!("{symbol} is not UTF-8")))
}

const fn padded<const N: usize>(text: &[u8]) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.split_at_mut(text.len()).0.copy_from_slice(text);
    bytes
}

fn copy<const N: usize>(flash: &[u8; N]) -> [u8; N] {
    // SAFETY: the pointer comes from a reference.
    core::array::from_fn(|index| unsafe { core::ptr::read_volatile(&flash[index]) })
}
